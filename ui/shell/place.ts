// Where the reader was in each entry of the browser's history, so that Back returns there. The browser cannot do this
// itself, since lists scroll on their own and their rows come only after a document has loaded.
import type { VirtualItem } from "@tanstack/virtual-core";

export interface ListPlace {
  offset: number;
  measurements: VirtualItem[];
}

interface Place {
  scrollY: number;
  /** The address of the link that had the focus. */
  link: string | null | undefined;
  lists: Map<string, ListPlace>;
}

/** How long a page may take to load and still be put back. */
const PATIENCE_MS = 10_000;

const places = new Map<string, Place>();
/** The lists in view, by label. */
export const lists = new Map<string, () => ListPlace>();
let entry = "";
let returning: Place | undefined;

function entryNow(): string {
  if (!history.state) history.replaceState(String(Math.random()), "");
  return history.state;
}

/** Where a list was, if the reader has just come back to it. */
export const placeOfList = (label: string): ListPlace | undefined => returning?.lists.get(label);

function putBack(place: Place, deadline: number): void {
  if (returning !== place) return;
  const link = [...document.querySelectorAll<HTMLElement>("main a")].find((a) => a.getAttribute("href") === place.link);
  link?.focus({ preventScroll: true });
  scrollTo(0, place.scrollY);
  const loaded = [...place.lists.keys()].every((label) => lists.has(label));
  const arrived = loaded && Math.abs(scrollY - place.scrollY) < 1 && (link || !place.link);
  if (arrived || performance.now() > deadline) returning = undefined;
  else requestAnimationFrame(() => putBack(place, deadline));
}

/** Call it before anything else listens for a change of address, while the old page is still drawn. */
export function rememberPlaces(): void {
  history.scrollRestoration = "manual";
  entry = entryNow();
  addEventListener("hashchange", () => {
    if (entryNow() === entry) return;
    const link = document.activeElement?.closest("main a")?.getAttribute("href");
    places.set(entry, { scrollY, link, lists: new Map([...lists].map(([label, read]) => [label, read()])) });
    entry = entryNow();
    const place = places.get(entry);
    returning = place;
    if (place) requestAnimationFrame(() => putBack(place, performance.now() + PATIENCE_MS));
  });
  for (const input of ["wheel", "keydown", "pointerdown"]) addEventListener(input, () => (returning = undefined));
}
