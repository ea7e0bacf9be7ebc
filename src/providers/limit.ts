// The one reader of all that an application, a model or a program sends. It refuses before the memory is full.
import { UserError } from "../model/errors.ts";

/** The most that one response, one stream or one command's output may hold. */
export const MAX_BYTES = 64 * 2 ** 20;

const utf8 = new TextDecoder();

function tooLarge(what: string): UserError {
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

async function readBytes(stream: AsyncIterable<Uint8Array> | null, what: string): Promise<Uint8Array> {
  const count = byteLimit(what);
  const chunks: Uint8Array[] = [];
  for await (const chunk of stream ?? []) {
    count(chunk);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export async function readText(stream: AsyncIterable<Uint8Array> | null, what: string): Promise<string> {
  return utf8.decode(await readBytes(stream, what));
}

export async function bodyBytes(message: Request | Response, what: string): Promise<Uint8Array> {
  const length = Number(message.headers.get("content-length") ?? Number.NaN);
  // A response is unpacked as it is read, so its length says nothing then.
  if (Number.isNaN(length) || (message instanceof Response && message.headers.has("content-encoding")))
    return readBytes(message.body, what);
  if (length <= MAX_BYTES) return message.bytes();
  message.body?.cancel().catch(() => {});
  throw tooLarge(what);
}

export async function bodyText(message: Request | Response, what: string): Promise<string> {
  return utf8.decode(await bodyBytes(message, what));
}
