// A grid of a hundred experiments has too many cells in each row to draw them all.
import { useEffect, useState } from "preact/hooks";

/** A table of no more columns than this is drawn whole. */
const FEW = 30;
/** Cells are drawn this many pixels beyond each side of the window. */
const MARGIN = 600;
/** They are chosen again each time the table has scrolled this far. */
const STEP = MARGIN / 2;

/** The first column, which never scrolls away, and those in or near the window. The table must report its scrolling. */
export function useColumnsInView<Column extends { width: number }>(
  columns: Column[],
): [drawn: [index: number, column: Column][], onScroll: (event: Event) => void] {
  const [scrolled, setScrolled] = useState(0);
  const [windowWidth, setWindowWidth] = useState(innerWidth);
  useEffect(() => {
    const update = (): void => setWindowWidth(innerWidth);
    addEventListener("resize", update);
    return () => removeEventListener("resize", update);
  }, []);

  let right = 0;
  const drawn = [...columns.entries()].filter(([index, { width }]) => {
    right += width;
    return (
      columns.length <= FEW ||
      index === 0 ||
      (right > scrolled - MARGIN && right - width < scrolled + windowWidth + MARGIN)
    );
  });
  return [drawn, ({ target }) => setScrolled(Math.round((target as HTMLElement).scrollLeft / STEP) * STEP)];
}
