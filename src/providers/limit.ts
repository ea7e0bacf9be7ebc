import { UserError } from "../model/errors.ts";

/** The most that one frame, one response or one command's output may hold. */
export const MAX_BYTES = 64 * 2 ** 20;

export function tooLarge(what: string): UserError {
  return new UserError(`${what} is larger than the limit of 64 MiB.`, {
    code: "too-large",
    fix: "Have the agent return less, such as a path or a URL in place of a file's content.",
  });
}

/** All of a stream as text. One that never ends is refused before it fills the memory. */
export async function readText(stream: AsyncIterable<Uint8Array> | null, what: string): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of stream ?? []) {
    bytes += chunk.length;
    if (bytes > MAX_BYTES) throw tooLarge(what);
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}
