// The executor's side of a limit that the supervisor keeps across executors, such as on judge calls at once.
import type { Ask } from "../protocol/caller.ts";
import type { PlaceCalls } from "../protocol/calls/places.ts";

/** A place that is no longer in use is kept this long, so that the next call needs no round trip. */
const SPARE_MS = 100;
/** One that has been held this long goes back regardless, since another executor may be waiting for it. */
const LEASE_MS = 1000;

interface Place {
  takenAt: number;
  /** Frees it, while it is spare. */
  timer?: Timer;
}

const spare = new Map<string, Set<Place>>();
const waiting = new Map<string, number>();

/** Waits until fewer than `most` places are taken under this key, and gives the function that frees this one. */
export async function takePlace(ask: Ask<PlaceCalls>, key: string, most: number): Promise<() => void> {
  const spares = spare.getOrInsertComputed(key, () => new Set());
  const [kept] = spares;
  if (kept) {
    spares.delete(kept);
    clearTimeout(kept.timer);
  } else {
    waiting.set(key, (waiting.get(key) ?? 0) + 1);
    await ask("takePlace", { key, most });
    waiting.set(key, (waiting.get(key) ?? 0) - 1);
  }
  const place = kept ?? { takenAt: performance.now() };

  function free(): void {
    spares.delete(place);
    void ask("freePlace", key);
  }

  return () => {
    if (waiting.get(key) || performance.now() - place.takenAt > LEASE_MS) return free();
    spares.add(place);
    place.timer = setTimeout(free, SPARE_MS).unref();
  };
}
