// Keeps what project code does to the whole process inside the attempt that did it.

import type { Console as NodeConsole } from "node:console";
import { Stopped } from "../attempt/attempt.ts";
import { describeError, UserError } from "../model/errors.ts";
import { faultOf } from "../project/fault.ts";
import { attemptScope } from "../project/scope.ts";
import { errorFrom } from "../protocol/caller.ts";
import { MOST_PRINTED } from "../protocol/messages.ts";
import { clip } from "../secrets/mask.ts";
import { tell } from "./channel.ts";

const STREAMS = ["stdout", "stderr"] as const;
type Stream = (typeof STREAMS)[number];

const unended = { stdout: "", stderr: "" };

function print(stream: Stream, text: string): void {
  const attempt = attemptScope.getStore();
  if (attempt) return void attempt.print(stream, text.replace(/\n$/, ""));
  // A secret that is written in pieces is only recognised whole.
  const all = unended[stream] + text;
  const end = all.length > 2 * MOST_PRINTED ? all.length : all.lastIndexOf("\n");
  unended[stream] = all.slice(end + 1);
  if (end >= 0) tell({ type: "print", text: clip(all.slice(0, end), MOST_PRINTED) });
}

/** Sends what was printed outside any attempt and still lacks its newline. */
export function endPrintedLines(): void {
  for (const stream of STREAMS) if (unended[stream]) tell({ type: "print", text: clip(unended[stream], MOST_PRINTED) });
  Object.assign(unended, { stdout: "", stderr: "" });
}

const CONSOLE_METHODS = [
  ...["log", "info", "debug", "warn", "error", "trace", "assert", "dir", "dirxml", "table"],
  ...["group", "groupCollapsed", "groupEnd", "count", "countReset", "time", "timeLog", "timeEnd"],
] as (keyof NodeConsole)[];

/** Each attempt has a console of its own, since groups, counts and timers have state. */
function captureConsole(): void {
  const consoles = new WeakMap<object, NodeConsole>();
  const sink = (stream: Stream) =>
    ({ write: (text: string) => print(stream, text) }) as unknown as NodeJS.WritableStream;
  const make = (): NodeConsole =>
    new console.Console({ stdout: sink("stdout"), stderr: sink("stderr"), colorMode: false, ignoreErrors: false });
  for (const method of CONSOLE_METHODS) {
    const captured = (...values: unknown[]): void => {
      const own = consoles.getOrInsertComputed(attemptScope.getStore() ?? globalThis, make);
      Reflect.apply(own[method] as CallableFunction, own, values);
    };
    Object.assign(console, { [method]: captured });
  }
}

/** A stream takes milliseconds to make, so that waits until something asks for it. */
function captureStream(name: Stream): void {
  let patched: NodeJS.WriteStream | undefined;
  const make = (): NodeJS.WriteStream => {
    const { Writable } = require("node:stream") as typeof import("node:stream");
    const stream = new Writable({
      write: (chunk, _, done) => done(void print(name, String(chunk))),
    });
    return Object.assign(stream, { fd: name === "stdout" ? 1 : 2, isTTY: false }) as unknown as NodeJS.WriteStream;
  };
  const stream = (): NodeJS.WriteStream => {
    patched ??= make();
    return patched;
  };
  // Defining a getter would first build the real stream, which assigning does not.
  (process as Record<Stream, object>)[name] = new Proxy(
    {},
    {
      get: (_, key) => Reflect.get(stream(), key),
      set: (_, key, value) => Reflect.set(stream(), key, value),
      has: (_, key) => key in stream(),
      getPrototypeOf: () => Object.getPrototypeOf(stream()),
    },
  );
}

function blame(what: string, error: unknown): void {
  const attempt = attemptScope.getStore();
  // What a test leaves running is aborted when it ends, and rejects with this.
  if (
    error instanceof Stopped ||
    (attempt?.signal.aborted && (error === attempt.signal.reason || (error as Error)?.name === "AbortError"))
  )
    return;
  const fault = faultOf(error);
  const stray =
    error instanceof UserError
      ? error
      : errorFrom({ ...fault, code: "unhandled", message: `${what}: ${fault.message}` });
  if (attempt?.fault(stray)) return;
  const whose = attempt ? "from a teardown, after its attempt had ended" : "outside any attempt";
  tell({ type: "warning", message: `An error came ${whose}. ${describeError(stray)}` });
}

export function contain(): void {
  captureConsole();
  STREAMS.forEach(captureStream);
  process.on("unhandledRejection", (reason) => blame("Unhandled rejection", reason));
  process.on("uncaughtException", (error) => blame("Uncaught error", error));
  process.exit = (code) => {
    const error = new UserError(`process.exit(${code ?? ""}) was called.`, {
      code: "exit",
      fix: "Throw an error or call t.skip() instead. Run a program that exits as a child process.",
    });
    attemptScope.getStore()?.fault(error);
    throw error;
  };

  // `fetch` gives up after 300 quiet seconds whatever its signal says, and the attempt's own timeout is the one that counts.
  const nativeFetch = fetch;
  const patientFetch = (input: string, init?: RequestInit): Promise<Response> =>
    nativeFetch(input, init instanceof Request ? init : ({ timeout: false, ...init } as RequestInit));
  globalThis.fetch = Object.assign(patientFetch as typeof fetch, nativeFetch);
}
