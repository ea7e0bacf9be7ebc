// What the viewer keeps between requests, for as long as the results stay the same.
import type { Store } from "../../store/db/store.ts";
import { revisionOf } from "../../store/read/pages.ts";

/** The viewer reads a store inside one transaction, so its revision is asked for once. */
const revisions = new WeakMap<Store, string>();

/** Builds each key's value once, and again when the results have changed. It keeps the `most` latest values. */
export function remembered<Value>(
  build: (store: Store, key: string) => Promise<Value>,
  most = 1,
): (store: Store, key?: string) => Promise<Value> {
  let kept = { revision: "", values: new Map<string, Promise<Value>>() };
  return (store, key = "") => {
    const revision = revisions.getOrInsertComputed(store, () => `${store.filename} ${revisionOf(store)}`);
    if (kept.revision !== revision) kept = { revision, values: new Map() };
    const { values } = kept;
    const value = values.get(key) ?? build(store, key);
    values.delete(key);
    values.set(key, value);
    value.catch(() => values.delete(key));
    for (const old of values.keys().take(Math.max(0, values.size - most))) values.delete(old);
    return value;
  };
}
