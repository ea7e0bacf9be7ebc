import { noteEnvironmentPassedOn } from "../../platform/inherited-environment.ts";

/** `structuredClone` refuses a proxy, so it gets a second try with a plain copy in the place of `process.env`. */
export function allowCloningOfEnvironment(): void {
  const clone = structuredClone;
  globalThis.structuredClone = <Value>(value: Value, options?: Parameters<typeof clone>[1]): Value => {
    try {
      return clone(value, options);
    } catch {
      return clone(withPlainEnvironment(value, new Map()) as Value, options);
    }
  };
}

function withPlainEnvironment(value: unknown, copies: Map<unknown, object>): unknown {
  if (value === process.env) {
    noteEnvironmentPassedOn();
    return { ...process.env };
  }
  if (!Array.isArray(value) && Object.prototype.toString.call(value) !== "[object Object]") return value;
  if (copies.has(value)) return copies.get(value);
  const copy = copies.getOrInsert(value, Array.isArray(value) ? [] : {}) as Record<string, unknown>;
  for (const [key, item] of Object.entries(value as object)) copy[key] = withPlainEnvironment(item, copies);
  return copy;
}
