// A Chat Completions stream tells its usage only when asked to, and most frameworks do not ask a custom base URL. So
// the gateway asks, and takes out the one frame that this adds.
import type { RequestBody } from "../model/packed-request.ts";
import { parseToRewrite } from "../text/long-integers.ts";

/** The request's text with usage asked for, or undefined where it is not a stream or already asks. */
export function askingForUsage(text: string, body: RequestBody): string | undefined {
  if (body.stream !== true || Object(body.stream_options).include_usage === true) return undefined;
  // In `body`, a 64-bit `seed` has become a string.
  const exact = parseToRewrite(text) as RequestBody;
  return JSON.stringify({ ...exact, stream_options: { ...Object(exact.stream_options), include_usage: true } });
}

const FRAME = /.*?(?:\r?\n){2}/sy;
const USAGE_ONLY = /^(?=.*"choices"\s*:\s*\[\s*\])(?=.*"usage"\s*:\s*\{)/s;

/** Gives a function that passes on each frame as soon as it is whole, but the usage frame. Call it with nothing at the end. */
export function usageFrameFilter(): (chunk?: Buffer) => Buffer {
  // Latin-1 keeps every byte as it is, wherever a chunk cuts a character.
  let rest = "";
  return (chunk) => {
    if (!chunk) return Buffer.from(rest, "latin1");
    const piece = chunk.toString("latin1");
    rest += piece;
    let kept = "";
    let taken = 0;
    FRAME.lastIndex = 0;
    for (let frame = piece.includes("\n") && FRAME.exec(rest); frame; frame = FRAME.exec(rest)) {
      if (!USAGE_ONLY.test(frame[0])) kept += frame[0];
      taken += frame[0].length;
    }
    rest = rest.slice(taken);
    return Buffer.from(kept, "latin1");
  };
}
