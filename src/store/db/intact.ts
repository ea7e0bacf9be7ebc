// Records are parsed with their schemas on the way in, so a reader needs only to know that the text has not changed since.

export function checksumOf(json: string): number {
  return Bun.hash.crc32(json);
}

/** Throws when the text is not what was stored with this checksum. */
export function intact(json: string, checksum: number | null): string {
  if (checksumOf(json) !== checksum) throw new Error("the checksum does not match");
  return json;
}

/** Undefined when there is no text, or when it cannot be read or is not JSON. */
export function parseIfSound<T>(read: () => string | null | undefined): T | undefined {
  try {
    return JSON.parse(read() ?? "null") ?? undefined;
  } catch {
    return undefined;
  }
}
