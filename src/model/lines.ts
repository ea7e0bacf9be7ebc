/** Reads a stream line by line. A last line without its newline goes to `onRest`: in a message it means that the writer died half way. */
export async function readLines(
  stream: ReadableStream<Uint8Array>,
  onLine: (line: string) => void,
  afterBatch?: () => void,
  onRest?: (text: string) => void,
): Promise<void> {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of stream) {
    const lines = decoder.decode(chunk, { stream: true }).split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const line of lines) onLine(line);
    afterBatch?.();
  }
  if (rest) onRest?.(rest);
}
