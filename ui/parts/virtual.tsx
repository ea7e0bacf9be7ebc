import { elementScroll, observeElementOffset, observeElementRect, Virtualizer } from "@tanstack/virtual-core";
import type { ComponentChildren, HTMLAttributes, VNode } from "preact";
import { useEffect, useLayoutEffect, useReducer, useRef, useState } from "preact/hooks";
import { type ListPlace, lists, placeOfList } from "../shell/place.ts";

interface Props<Item> {
  items: readonly Item[];
  label: string;
  /** An item's usual height in pixels. Each is measured once it is drawn. */
  height: number;
  /** Stays at the top while the items scroll. */
  header?: ComponentChildren;
  /** The index of an item to bring into view. */
  reveal?: number;
  /** Called when the last item is drawn. */
  onEnd?: () => void;
  role?: HTMLAttributes<HTMLDivElement>["role"];
  children: (item: Item, index: number) => ComponentChildren;
}

/** A scrolling list that draws only the items in view. */
export function Virtual<Item>({ items, label, height, header, reveal, onEnd, role, children }: Props<Item>): VNode {
  const scroller = useRef<HTMLDivElement>(null);
  const [, redraw] = useReducer((count: number, _: unknown) => count + 1, 0);
  const [place] = useState(() => placeOfList(label));
  const options = {
    initialOffset: place?.offset,
    initialMeasurementsCache: place?.measurements,
    count: items.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => height,
    overscan: 10,
    initialRect: { width: 0, height: innerHeight },
    useAnimationFrameWithResizeObserver: true,
    scrollToFn: elementScroll,
    observeElementRect,
    observeElementOffset,
    onChange: redraw,
  };
  const [list] = useState(() => new Virtualizer<HTMLDivElement, HTMLDivElement>(options));
  list.setOptions(options);
  useLayoutEffect(() => list._didMount(), []);
  useLayoutEffect(() => list._willUpdate());
  useLayoutEffect(() => {
    const read = (): ListPlace => ({ offset: list.scrollOffset ?? 0, measurements: list.measurementsCache });
    lists.set(label, read);
    return () => void (lists.get(label) === read && lists.delete(label));
  }, [label]);

  // A row that scrolls out of view is removed. If it had the focus the list takes it, or the keys would stop scrolling.
  const hadFocus = scroller.current?.contains(document.activeElement);
  useLayoutEffect(() => {
    if (hadFocus && document.activeElement === document.body) scroller.current?.focus({ preventScroll: true });
  });
  useEffect(() => {
    // A row that was just clicked must not jump away from the pointer.
    const align = scroller.current?.contains(document.activeElement) ? "auto" : "center";
    if (reveal !== undefined && reveal >= 0 && placeOfList(label) === undefined) list.scrollToIndex(reveal, { align });
  }, [reveal]);

  const drawn = list.getVirtualItems();
  const atEnd = drawn.at(-1)?.index === items.length - 1;
  useEffect(() => {
    if (atEnd) onEnd?.();
  }, [atEnd]);

  return (
    // biome-ignore lint/a11y/useAriaPropsSupportedByRole: the role is one that takes a label
    <div class="virtual" ref={scroller} role={role ?? "group"} aria-label={label} tabIndex={0}>
      {header}
      <div
        class="virtual-items"
        style={{ height: `${list.getTotalSize()}px`, paddingTop: `${drawn[0]?.start ?? 0}px` }}
      >
        {drawn.map(({ index }) => (
          <div key={index} data-index={index} ref={list.measureElement}>
            {children(items[index] as Item, index)}
          </div>
        ))}
      </div>
    </div>
  );
}
