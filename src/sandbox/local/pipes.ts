// The streams of a local sandbox's commands: named pipes, in a host folder that the sandbox sees but cannot change.
import { dlopen, type Library } from "bun:ffi";
import { closeSync, constants, openSync, rmSync } from "node:fs";
import { UserError } from "../../model/errors.ts";
import type { Output } from "../driver.ts";

/** Neither Bun nor Node can make a named pipe, and the `mkfifo` program would cost each command a process. */
const MKFIFO = { mkfifo: { args: ["ptr", "u32"], returns: "i32" } } as const;
let libc: Library<typeof MKFIFO> | undefined;

export function makePipe(path: string): void {
  libc ??= dlopen("libc.so.6", MKFIFO);
  if (libc.symbols.mkfifo(Buffer.from(`${path}\0`), 0o600) === 0) return;
  throw new UserError(`Could not make the pipe ${path}.`, {
    code: "sandbox",
    fix: "Check that its disk has room, or point TMPDIR at another.",
  });
}

/** Opened at once, so that the far end never has to wait. */
function openEnd(path: string, access: number): Disposable & { fd: number } {
  const fd = openSync(path, access | constants.O_NONBLOCK);
  return { fd, [Symbol.dispose]: () => closeSync(fd) };
}

/** Reads from when the far end has `opened` until no process holds it. */
export async function readPipe(path: string, opened: Promise<unknown>, onData: Output["onStdout"]): Promise<void> {
  using end = openEnd(path, constants.O_RDONLY);
  await opened;
  rmSync(path, { force: true });
  await drain(Bun.file(end.fd).stream(), onData);
}

export async function writePipe(
  path: string,
  opened: Promise<unknown>,
  input: AsyncIterable<Uint8Array>,
): Promise<void> {
  // A pipe opens for writing only while it has a reader.
  const standIn = openEnd(path, constants.O_RDONLY);
  using end = openEnd(path, constants.O_WRONLY);
  await opened.finally(standIn[Symbol.dispose]);
  rmSync(path, { force: true });
  await writeAndEnd(input, Bun.file(end.fd).writer());
}

export async function drain(stream: AsyncIterable<Uint8Array>, onData: Output["onStdout"]): Promise<void> {
  for await (const chunk of stream) onData(chunk);
}

/** Writes `input` and ends `sink`. A command need not read its input, so only a failure of `input` itself is thrown. */
export async function writeAndEnd(input: AsyncIterable<Uint8Array>, sink: Bun.FileSink): Promise<void> {
  const fails = async (step: () => unknown): Promise<boolean> =>
    (await Promise.allSettled([Promise.try(step)]))[0].status === "rejected";
  try {
    for await (const chunk of input) if (await fails(() => Promise.all([sink.write(chunk), sink.flush()]))) break;
  } finally {
    await fails(() => sink.end());
  }
}

/** A command's exit code, unless its input fails first. It may end while its input is still to come. */
export function exitOf(exited: Promise<number>, fed: Promise<void> | undefined): Promise<number> {
  return fed ? Promise.race([exited, fed.then(() => exited)]) : exited;
}
