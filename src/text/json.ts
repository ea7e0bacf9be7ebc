/** JSON for any value that user code can make: BigInts, cycles, maps, sets, errors and patterns become readable text. */
export function toJson(value: unknown): string {
  if (isCell(value) || isFlatRow(value)) return JSON.stringify(value);
  const ancestors: unknown[] = [];
  const originals: unknown[] = [];
  function replace(this: unknown, _key: string, item: unknown): unknown {
    if (typeof item === "bigint") return `${item}n`;
    if (typeof item === "number" && !Number.isFinite(item)) return String(item);
    if (typeof item === "function") return `[function ${item.name || "anonymous"}]`;
    if (typeof item === "symbol" || item instanceof RegExp) return item.toString();
    if (typeof item !== "object" || item === null) return item;
    while (ancestors.length > 0 && ancestors.at(-1) !== this) {
      ancestors.pop();
      originals.pop();
    }
    if (originals.includes(item)) return "[circular]";
    const plain = plainly(item);
    ancestors.push(plain);
    originals.push(item);
    return plain;
  }
  return JSON.stringify(value, replace) ?? "undefined";
}

const isCell = (value: unknown): boolean => typeof value === "string" || Number.isFinite(value);

/** A dataset's usual row, which needs no replacer and is several times quicker without one. */
function isFlatRow(value: unknown): boolean {
  return value?.constructor === Object && Object.values(value).every(isCell);
}

function plainly(item: object): unknown {
  if (item instanceof Map) return Object.fromEntries([...item].map(([key, value]) => [String(key), value]));
  if (item instanceof Set) return [...item];
  if (item instanceof Error) return { ...item, name: item.name, message: item.message };
  return item;
}

/** `JSON.stringify` where that works, since it is several times faster, and `toJson` where it throws. */
export function stringify(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    return toJson(value);
  }
}
