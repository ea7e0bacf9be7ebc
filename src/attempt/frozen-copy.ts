/**
 * A deep, frozen copy of arrays and plain objects, so that neither the adapter nor the test can change evidence later.
 * Other objects are kept as they are, since a copy would lose their class.
 */
export function frozenCopy<T>(value: T, ancestors: unknown[] = [], copies: unknown[] = []): T {
  if (typeof value !== "object" || value === null) return value;
  const isArray = Array.isArray(value);
  if (!isArray && Object.getPrototypeOf(value) !== Object.prototype) return value;
  const depth = ancestors.indexOf(value);
  if (depth >= 0) return copies[depth] as T;

  const copy = (isArray ? [...value] : { ...value }) as Record<string, unknown>;
  ancestors.push(value);
  copies.push(copy);
  for (const key in copy) {
    if (typeof copy[key] === "object") copy[key] = frozenCopy(copy[key], ancestors, copies);
  }
  ancestors.pop();
  copies.pop();
  return Object.freeze(copy) as T;
}
