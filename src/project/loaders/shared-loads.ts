// Thousands of eval files may load one data file, and each keeps what it was given. Past some size they must share it.

/** Each load gets a copy of its own, which it may change, until the copies of one file come to this much. */
const MOST_COPIED_BYTES = 16 * 2 ** 20;
/** A few files may each have their own copy of data of any size. */
const FEWEST_COPIES = 8;

export interface Loaded {
  hash: string;
  value: unknown;
}

interface Loads {
  count: number;
  /** By the schema that checked it. */
  shared: WeakMap<object, Promise<Loaded>>;
  /** Eval files often spell out one schema each, and still get equal values. */
  last?: unknown;
}

const NO_SCHEMA = {};
const loadsByKey = new Map<string, Loads>();

function deepFreeze(value: unknown): void {
  if (typeof value !== "object" || value === null || Object.isFrozen(value) || ArrayBuffer.isView(value)) return;
  for (const item of Object.values(Object.freeze(value))) deepFreeze(item);
}

/** `key` names the file as it is now, and how it is read. A shared value is frozen, so that no eval can change another's. */
export function sharedLoad(
  key: string,
  bytes: number,
  schema: object | undefined,
  load: () => Promise<Loaded>,
): Promise<Loaded> {
  const loads = loadsByKey.getOrInsertComputed(key, () => ({ count: 0, shared: new WeakMap() }));
  if (++loads.count <= FEWEST_COPIES || loads.count * bytes <= MOST_COPIED_BYTES) return load();
  return loads.shared.getOrInsertComputed(schema ?? NO_SCHEMA, async () => {
    const { hash, value } = await load();
    if (!Bun.deepEquals(value, loads.last, true)) {
      deepFreeze(value);
      loads.last = value;
    }
    return { hash, value: loads.last };
  });
}
