/** JSON for any value that user code can make: BigInts, cycles, maps, sets, errors and patterns become readable text. */
export function toJson(value: unknown): string {
  return isPlainData(value, 0) ? JSON.stringify(value) : withReplacer(value);
}

/** It also ends the search of a value that holds itself. */
const PLAIN_DEPTH = 4;

/** Whether JSON can hold it as it is. Finding that out takes far less time than a replacer does. */
function isPlainData(value: unknown, depth: number): boolean {
  if (typeof value !== "object")
    return typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);
  if (value === null) return true;
  if (depth === PLAIN_DEPTH) return false;
  if (Array.isArray(value)) return value.every((item) => isPlainData(item, depth + 1));
  if (Object.getPrototypeOf(value) !== Object.prototype) return false;
  for (const key in value) if (!isPlainData(value[key as never], depth + 1)) return false;
  return true;
}

function withReplacer(value: unknown): string {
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

/** Whether it is an object with keys, as opposed to an array, null or a primitive. */
export function isTable(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Undefined unless the text is a JSON object. */
export function objectIn(text: string): object | undefined {
  const trimmed = text.trim();
  try {
    return trimmed.startsWith("{") ? JSON.parse(trimmed) : undefined;
  } catch {
    return undefined;
  }
}

/** Writes plain data as JSON. An iterator in it becomes an array, whose items are never all in memory at once. */
export function writeJson(value: unknown, write: (text: string) => void): void {
  if (value instanceof Iterator || Array.isArray(value)) {
    write("[");
    value.forEach((item: unknown, index: number) => {
      if (index > 0) write(",");
      if (value instanceof Iterator) write(JSON.stringify(item));
      else writeJson(item, write);
    });
    write("]");
  } else if (isTable(value)) {
    write("{");
    const entries = Object.entries(value).filter(([, item]) => item !== undefined);
    for (const [index, [key, item]] of entries.entries()) {
      write(`${index > 0 ? "," : ""}${JSON.stringify(key)}:`);
      writeJson(item, write);
    }
    write("}");
  } else write(JSON.stringify(value ?? null));
}
