/** The JSON objects among the lines of a program's output. `damaged` says that one of them was cut short. */
export function readJsonl(text: string): { frames: Record<string, unknown>[]; damaged: boolean } {
  const frames: Record<string, unknown>[] = [];
  let damaged = false;
  for (const line of text.split("\n")) {
    if (!line.trimStart().startsWith("{")) continue;
    try {
      frames.push(JSON.parse(line));
    } catch {
      damaged = true;
    }
  }
  return { frames, damaged };
}
