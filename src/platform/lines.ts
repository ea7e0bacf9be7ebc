interface LineOptions {
  afterBatch?(): void;
  /** Takes a last line that has no newline. In a message it means that the writer died half way. */
  onRest?(text: string): void;
  /** A line is no longer gathered once it has this many characters. */
  enough?: number;
}

/** When `onLine` gives a promise, the next line waits for it. */
export async function readLines(
  stream: AsyncIterable<Uint8Array>,
  onLine: (line: string) => unknown,
  { afterBatch, onRest, enough = Number.POSITIVE_INFINITY }: LineOptions = {},
): Promise<void> {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of stream) {
    const lines = decoder.decode(chunk, { stream: true }).split("\n");
    lines[0] = rest.length < enough ? rest + lines[0] : rest;
    rest = lines.pop() ?? "";
    for (const line of lines) {
      const handling = onLine(line);
      if (handling instanceof Promise) await handling;
    }
    afterBatch?.();
  }
  if (rest) onRest?.(rest);
}
