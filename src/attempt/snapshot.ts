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
export function snapshot<T>(value: T): T {
  return isPlain(value) ? (copyOf(value, [], []) as T) : value;
}

/** `outer` holds the values that this one lies in, and `outerCopies` their copies, so that a cycle stays a cycle. */
function copyOf(value: Plain, outer: Plain[], outerCopies: Plain[]): Plain {
  const cycle = outer.indexOf(value);
  if (cycle >= 0) return outerCopies[cycle] as Plain;
  const copy = (Array.isArray(value) ? value.slice() : { ...value }) as Plain;
  outer.push(value);
  outerCopies.push(copy);
  if (Array.isArray(copy)) {
    for (let index = 0; index < copy.length; index++)
      if (isPlain(copy[index])) copy[index] = copyOf(copy[index], outer, outerCopies);
  } else {
    for (const key in copy) {
      const item = copy[key];
      if (isPlain(item)) copy[key] = copyOf(item, outer, outerCopies);
    }
  }
  outer.pop();
  outerCopies.pop();
  return copy;
}

/** Freezes a snapshot as a test is handed it. That waits until then because a frozen array is many times slower. */
export function frozen<T>(value: T): T {
  if (isPlain(value) && !Object.isFrozen(value)) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}
