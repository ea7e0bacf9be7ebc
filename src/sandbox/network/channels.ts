import type { Duplex } from "node:stream";

export interface Channels {
  /** Starts a stream. The far end starts its own with the same `id`. */
  open(id: string): Duplex;
  send(id: string, verb: string, text?: string): void;
  /** Takes the far end's bytes, however they are cut. */
  receive(chunk: Uint8Array): void;
  close(): void;
}

/**
 * Carries many streams over one that holds only text. Each line is `id verb text`, and `onMessage` gets the verbs that are
 * not about a stream's own bytes. A writer waits once a window of its bytes is unread, so neither end grows, and a far end
 * that ignores this loses the stream.
 *
 * It also runs inside the sandbox, from its own source text, so it uses only globals and its arguments.
 */
export function channels(
  Stream: typeof Duplex,
  write: (line: string) => void,
  onMessage: (id: string, verb: string, text: string) => void,
): Channels {
  const [PIECE, WINDOW, LINE_LIMIT] = [2 ** 16, 2 ** 20, 2 ** 17];
  const open = new Map<string, (verb: string, text: string) => boolean>();
  const send = (id: string, verb: string, text = ""): void => write(`${id} ${verb} ${text}\n`);
  let partial = "";
  return {
    send,
    open(id) {
      let [credit, unacknowledged] = [WINDOW, 0];
      let resume = (): void => {};
      const stream = new Stream({
        read() {
          if (unacknowledged < WINDOW / 4) return;
          send(id, "more", String(unacknowledged));
          unacknowledged = 0;
        },
        write(chunk: Buffer, _, done) {
          let at = 0;
          const pump = (): void => {
            while (at < chunk.length && credit > 0) {
              const piece = chunk.subarray(at, at + PIECE);
              send(id, "data", piece.toString("base64"));
              at += piece.length;
              credit -= piece.length;
            }
            resume = at < chunk.length ? pump : () => {};
            if (at === chunk.length) done();
          };
          pump();
        },
        final(done) {
          send(id, "end");
          done();
        },
        destroy(error, done) {
          const whole = stream.readableEnded && stream.writableFinished;
          if (open.delete(id) && !whole) send(id, "close");
          done(error);
        },
      });
      let ended = false;
      open.set(id, (verb, text) => {
        if (verb === "data") {
          const bytes = Buffer.from(text, "base64");
          unacknowledged += bytes.length;
          if (stream.readableLength > 2 * WINDOW) stream.destroy();
          else stream.push(bytes);
        } else if (verb === "more") {
          credit = Math.min(WINDOW, credit + (Number(text) || 0));
          resume();
        } else if (verb === "end") {
          ended = true;
          stream.push(null);
        } else if (verb === "close") {
          open.delete(id);
          // What the far end wrote whole is still to be read.
          if (ended && !stream.readableEnded) stream.on("end", () => stream.destroy());
          else stream.destroy();
        } else return false;
        return true;
      });
      return stream.on("error", () => {});
    },
    receive(chunk) {
      const lines = (partial + Buffer.from(chunk).toString("latin1")).split("\n");
      partial = (lines.pop() ?? "").slice(0, LINE_LIMIT);
      for (const [id = "", verb = "", text = ""] of lines.map((line) => line.split(" ", 3))) {
        if (!open.get(id)?.(verb, text)) onMessage(id, verb, text);
      }
    },
    close() {
      for (const handle of [...open.values()]) handle("close", "");
    },
  };
}

/** Passes bytes from one stream to another, and ends the second as the first ends. It runs inside the sandbox too. */
export function flow(from: Duplex, to: Duplex): void {
  // What was read whole is still to be delivered.
  const closed = (): unknown => (from.readableEnded ? to.end(() => to.destroy()) : to.destroy());
  if (from.destroyed) closed();
  else from.on("close", closed).pipe(to);
}
