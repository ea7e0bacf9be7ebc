import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const PIECE = 2 ** 20;

/** Bytes kept on the host's disk rather than in memory. The file has no name, so no sandbox finds it and no crash leaves it. */
export class Spool {
  size = 0;
  #fd: number | undefined;

  append(chunk: Uint8Array): void {
    if (this.#fd === undefined) {
      const path = join(tmpdir(), `niceeval-${crypto.randomUUID()}`);
      this.#fd = openSync(path, "wx+", 0o600);
      unlinkSync(path);
    }
    writeFileSync(this.#fd, chunk);
    this.size += chunk.length;
  }

  read(offset: number, length: number): Buffer {
    if (this.#fd === undefined) throw new Error("The sandbox has ended.");
    const bytes = Buffer.allocUnsafe(length);
    return bytes.subarray(0, readSync(this.#fd, bytes, 0, length, offset));
  }

  async *stream(from = 0): AsyncGenerator<Buffer> {
    for (let at = from; at < this.size; at += PIECE) yield this.read(at, Math.min(PIECE, this.size - at));
  }

  [Symbol.dispose](): void {
    this.close();
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
  }
}
