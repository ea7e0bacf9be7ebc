const LONG_INTEGER = /(?:^|[\s:,[])-?\d{16,}\s*(?:[,\]}]|$)/;

/** Whether this is an integer that a number cannot hold exactly. */
export function losesDigits(source: string): boolean {
  return /^-?\d{2,}$/.test(source) && String(Number(source)) !== source;
}

/** `JSON.parse`, except that an integer which would be rounded, such as a long id, becomes a string of its digits. */
export function parseKeepingDigits(source: string): unknown {
  if (!LONG_INTEGER.test(source)) return JSON.parse(source);
  return JSON.parse(source, (_key, value, context?: { source?: string }) =>
    typeof value === "number" && losesDigits(context?.source ?? "") ? context?.source : value,
  );
}
