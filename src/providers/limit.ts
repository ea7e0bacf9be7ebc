// The one reader of all that an application, a model or a program sends. It refuses before the memory is full.
import { UserError } from "../model/errors.ts";

/** The most that one response, one stream or one command's output may hold. */
export const MAX_BYTES = 64 * 2 ** 20;

export function tooLarge(what: string): UserError {
  return new UserError(`${what} is larger than the limit of 64 MiB.`, {
    code: "too-large",
    outside: "stopped",
    fix: "Have the agent return less, such as a path or a URL in place of a file's content.",
  });
}

/** Gives the function to call with each chunk of one stream. It throws once they have passed the limit together. */
export function byteLimit(what: string): (chunk: Uint8Array) => void {
  let bytes = 0;
  return (chunk) => {
    bytes += chunk.length;
    if (bytes > MAX_BYTES) throw tooLarge(what);
  };
}

export async function readBytes(stream: AsyncIterable<Uint8Array> | null, what: string): Promise<Uint8Array> {
  const count = byteLimit(what);
  const chunks: Uint8Array[] = [];
  for await (const chunk of stream ?? []) {
    count(chunk);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export async function readText(stream: AsyncIterable<Uint8Array> | null, what: string): Promise<string> {
  return new TextDecoder().decode(await readBytes(stream, what));
}

export function bodyText(message: Request | Response, what: string): Promise<string> {
  const { headers } = message;
  // Reading it in one call is faster, where the size is known to be within the limit.
  const bounded = Number(headers.get("content-length") ?? Number.NaN) <= MAX_BYTES && !headers.has("content-encoding");
  return bounded ? message.text() : readText(message.body, what);
}
