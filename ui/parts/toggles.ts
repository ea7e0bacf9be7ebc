import { useState } from "preact/hooks";

/** Which rows are switched on. A list keeps this itself, because a row that scrolls out of view loses its own state. */
export function useToggles<Key>(): [isOn: (key: Key) => boolean, toggle: (key: Key) => void] {
  const [on, setOn] = useState(new Set<Key>());
  return [(key) => on.has(key), (key) => setOn(on.symmetricDifference(new Set([key])))];
}
