// Keeps evidence from being changed. Objects of a class are left as they are, since a copy would lose it.
type Plain = Record<string, unknown>;

function isPlain(value: unknown): value is Plain {
  return (
    typeof value === "object" &&
    value !== null &&
    (Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype)
  );
}

/** A deep copy, which the adapter can no longer reach. */
export function snapshot<T>(value: T, copies?: Map<unknown, Plain>): T {
  if (!isPlain(value)) return value;
  const known = copies?.get(value);
  if (known) return known as T;
  const copy = (Array.isArray(value) ? [...value] : { ...value }) as Plain;
  for (const key of Object.keys(copy)) {
    if (!isPlain(copy[key])) continue;
    copies = (copies ?? new Map()).set(value, copy);
    copy[key] = snapshot(copy[key], copies);
  }
  return copy as T;
}

/** Freezes a snapshot as a test is handed it. That waits until then because a frozen array is many times slower. */
export function frozen<T>(value: T): T {
  if (isPlain(value) && !Object.isFrozen(value)) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}
