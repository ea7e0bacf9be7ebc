import { StringDecoder } from "node:string_decoder";
import { collectAfterOutput } from "../platform/tuning.ts";
import { formatCount } from "../text/format.ts";

export const OUTPUT_LIMIT: number = 16 * 2 ** 20;
/** Pages that are never written cost nothing, while each step leaves the last buffer as garbage. */
const GROWTH = 16;

export interface BoundedOutput {
  add(chunk: Uint8Array): void;
  text(): string;
  readonly truncated: boolean;
}

/** Collects a stream in fixed memory. Past `limit` bytes it keeps the head and the tail, and says what it left out. */
export function boundedOutput(limit: number = OUTPUT_LIMIT): BoundedOutput {
  const half = limit / 2;
  /** The head, and after it the tail as a ring. */
  let kept = Buffer.alloc(0);
  let total = 0;
  const next = (): number => (total < half ? total : half + (total % half));
  return {
    add(chunk) {
      collectAfterOutput(total, total + chunk.length);
      const needed = Math.min(limit, total + chunk.length);
      if (needed > kept.length) {
        const larger = Buffer.allocUnsafeSlow(Math.min(limit, needed * GROWTH));
        kept.copy(larger, 0, 0, total);
        kept = larger;
      }
      for (let from = 0; from < chunk.length; ) {
        const piece = chunk.subarray(from, from + limit - next());
        kept.set(piece, next());
        from += piece.length;
        total += piece.length;
      }
    },
    text() {
      if (total <= limit) return kept.toString("utf8", 0, total);
      const decoder = new StringDecoder();
      const tail = decoder.write(kept.subarray(next())) + decoder.end(kept.subarray(half, next()));
      return `${kept.subarray(0, half)}\n[truncated: ${formatCount(total - limit)} bytes left out]\n${tail}`;
    },
    get truncated() {
      return total > limit;
    },
  };
}

const SEPARATOR = 0x1e;
const DIGITS = 3;

/** Shell code that ends both streams with `token` and the exit code in `$code`, for `untilTrailer` to find. */
export function printTrailers(token: string): string {
  const print = `printf '\\036%s%03d' "${token}" "$code"`;
  return `${print}; ${print} >&2`;
}

/**
 * Passes a stream on up to its trailer, and drops the rest. A command is over when its trailers come, although a
 * background process may hold its streams open for much longer. Call the result with nothing if the stream just ends.
 */
export function untilTrailer(
  token: string,
  onData: (chunk: Uint8Array) => void,
  onTrailer: (code: number) => void,
): (chunk?: Uint8Array) => void {
  const marker = Buffer.from(String.fromCharCode(SEPARATOR) + token);
  let held = Buffer.alloc(0);
  let over = false;
  return (chunk) => {
    if (over) return;
    if (!chunk) {
      over = true;
      return onData(held);
    }
    const data =
      held.length > 0 ? Buffer.concat([held, chunk]) : Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
    const found = data.indexOf(marker);
    // The end of this chunk may be the start of a trailer.
    const doubtful = found >= 0 ? found : data.indexOf(SEPARATOR, Math.max(0, data.length - marker.length));
    const end = doubtful >= 0 ? doubtful : data.length;
    onData(data.subarray(0, end));
    held = Buffer.from(data.subarray(end));
    if (found < 0 || held.length < marker.length + DIGITS) return;
    over = true;
    onTrailer(Number(held.toString("latin1", marker.length, marker.length + DIGITS)));
  };
}
