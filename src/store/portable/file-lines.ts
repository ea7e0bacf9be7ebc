import { closeSync, openSync, readSync } from "node:fs";

export interface FileLine {
  number: number;
  /** Valid until the next line is read. Undefined for a line longer than the limit, which is also the last given. */
  bytes: Buffer | undefined;
  /** False for a last line with no line break after it. */
  ended: boolean;
}

const CHUNK_BYTES = 2 ** 20;
const LINE_FEED = 10;

/** A file's lines, with no more than one in memory. It is synchronous so that it can run inside a transaction. */
export function* fileLines(path: string, limitOf: (line: number) => number): Generator<FileLine> {
  const file = openSync(path, "r");
  try {
    let parts: Buffer[] = [];
    let length = 0;
    const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
    for (let number = 1; ; ) {
      let rest = buffer.subarray(0, readSync(file, buffer));
      if (rest.length === 0) return length > 0 && (yield { number, bytes: Buffer.concat(parts), ended: false });
      while (rest.length > 0) {
        const end = rest.indexOf(LINE_FEED) + 1 || rest.length;
        const ended = rest[end - 1] === LINE_FEED;
        parts.push(ended ? rest.subarray(0, end) : Buffer.from(rest));
        rest = rest.subarray(end);
        length += end;
        if (length - Number(ended) > limitOf(number)) return yield { number, bytes: undefined, ended };
        if (!ended) break;
        yield { number: number++, bytes: parts.length === 1 ? parts[0] : Buffer.concat(parts), ended };
        parts = [];
        length = 0;
      }
    }
  } finally {
    closeSync(file);
  }
}
