import { createParser } from "eventsource-parser";
import { UserError } from "../../model/errors.ts";
import { byteLimit } from "../../providers/limit.ts";
import { clip } from "../../secrets/mask.ts";

/** A place in a stream of frames. It can be held between turns, and read on from there. */
export interface FrameCursor<Frame = unknown> {
  /** The next frame, or `null` at the end. */
  next(): Promise<Frame | null>;
  /** Lets go of the rest of the stream. */
  cancel?(): unknown;
  /** Whether the server has closed the stream with `[DONE]`. */
  readonly sawDone?: boolean;
}

/**
 * Reads server-sent events whose data is JSON. `[DONE]` ends the stream.
 *
 * @example
 * const frames = sseJsonFrames(response.body);
 * for (let frame = await frames.next(); frame !== null; frame = await frames.next()) console.log(frame);
 */
export function sseJsonFrames<Frame = unknown>(body: ReadableStream<Uint8Array> | null): FrameCursor<Frame> {
  if (!body?.getReader) {
    throw new UserError("sseJsonFrames was not given a stream.", { fix: "Call it as sseJsonFrames(response.body)." });
  }
  const reader = body.getReader();
  const decoder = new TextDecoder();
  const count = byteLimit("The stream");
  /** The data of the frames in the last chunk. */
  let pending: string[] = [];
  let taken = 0;
  let ended = false;
  const parser = createParser({ onEvent: ({ data }) => pending.push(data.trim()) });

  function cancel(): void {
    ended = true;
    pending = [];
    reader.cancel().catch(() => {});
  }

  function frameOf(data: string): Frame | null {
    try {
      return JSON.parse(data || "null");
    } catch {}
    const problem = ended ? "The stream ended in the middle of a frame" : "A frame of the stream is not JSON";
    cancel();
    throw new UserError(`${problem}: ${clip(data, 200)}`);
  }

  async function next(): Promise<Frame | null> {
    while (taken < pending.length || !ended) {
      const data = pending[taken++];
      if (data === "[DONE]") {
        cursor.sawDone = true;
        cancel();
      } else if (data !== undefined) {
        const frame = frameOf(data);
        if (frame !== null) return frame;
      } else {
        const { done, value } = await reader.read();
        try {
          if (value) count(value);
        } catch (error) {
          cancel();
          throw error;
        }
        pending = [];
        taken = 0;
        ended = done;
        // Some servers leave out the last blank line. A frame that was really cut off is then not JSON.
        parser.feed(done ? "\n\n" : decoder.decode(value, { stream: true }));
      }
    }
    return null;
  }

  const cursor = { next, cancel, sawDone: false };
  return cursor;
}
