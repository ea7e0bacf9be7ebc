// A long list travels in parts, since reading megabytes of JSON at once would freeze the page. The page shares this.

const ITEMS_IN_A_PART = 500;

/** More items for a list: the document itself, or one of its fields. */
export interface Part {
  field?: string;
  items: unknown[];
}

/** An answer with only the start of each long list, and the parts that hold the rest. */
export function split<Answer extends { data?: unknown }>(answer: Answer): [head: Answer, ...parts: Part[]] {
  const parts: Part[] = [];
  function startOf(value: unknown, field?: string): unknown {
    if (!Array.isArray(value)) return value;
    for (let first = ITEMS_IN_A_PART; first < value.length; first += ITEMS_IN_A_PART) {
      parts.push({ field, items: value.slice(first, first + ITEMS_IN_A_PART) });
    }
    return value.slice(0, ITEMS_IN_A_PART);
  }
  const { data } = answer;
  if (typeof data !== "object" || data === null) return [answer];
  const start = Array.isArray(data)
    ? startOf(data)
    : Object.fromEntries(Object.entries(data).map(([field, value]) => [field, startOf(value, field)]));
  return [{ ...answer, data: start }, ...parts];
}

/** Puts a part back into the answer that it was split from. */
export function append({ data }: { data?: unknown }, { field, items }: Part): void {
  const list = field === undefined ? data : (data as Record<string, unknown>)[field];
  (list as unknown[]).push(...items);
}
