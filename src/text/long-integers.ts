const LONG_INTEGER = /(?:^|[\s:,[])-?\d{16,}\s*(?:[,\]}]|$)/;

/** Whether this is an integer that a number cannot hold exactly. */
export function losesDigits(source: string): boolean {
  return /^-?\d{2,}$/.test(source) && String(Number(source)) !== source;
}

/** `JSON.parse`, except that an integer which would be rounded, such as a long id, becomes a string of its digits. */
export function parseKeepingDigits(source: string): unknown {
  return parseWithLongIntegers(source, (digits) => digits);
}

/** `JSON.parse` for a value that will be written again: `JSON.stringify` gives a long integer back digit for digit. */
export function parseToRewrite(source: string): unknown {
  return parseWithLongIntegers(source, (JSON as JSON & { rawJSON(text: string): unknown }).rawJSON);
}

function parseWithLongIntegers(source: string, convert: (digits: string) => unknown): unknown {
  if (!LONG_INTEGER.test(source)) return JSON.parse(source);
  return JSON.parse(source, (_key, value, context?: { source?: string }) =>
    typeof value === "number" && context?.source && losesDigits(context.source) ? convert(context.source) : value,
  );
}
