// What a test has started and not waited for. The runtime keeps no list of it, so the usual ways to start work are
// watched: an async `forEach` callback, a timer, a sleep and a `fetch`. Work that starts any other way and then asserts,
// sends or throws still overturns a pass.
import { AsyncLocalStorage } from "node:async_hooks";
import { syncBuiltinESMExports } from "node:module";
import timers from "node:timers/promises";
import type { SourceLocation } from "../model/errors.ts";
import { callerFrames } from "../project/call-site.ts";

export const ASYNC_FOR_EACH = "an async forEach()";

export interface Work {
  what: string;
  at: SourceLocation;
  /** By `performance.now()`, it cannot end before this. */
  dueAt: number;
  isPending(): boolean;
}

export class PendingWork {
  private started: Work[] = [];
  private pruneAt = 64;

  add(work: Work): void {
    if (this.started.push(work) >= this.pruneAt) this.pruneAt = 2 * this.list().length + 64;
  }

  list(): Work[] {
    if (this.started.length > 0) this.started = this.started.filter((work) => work.isPending());
    return this.started;
  }
}

/** Set while a test's own code runs. It is not set for an agent or a hook, whose timers are the application's. */
export const testWork = new AsyncLocalStorage<PendingWork | undefined>();

/** A library's or niceeval's own timer has no line of the project behind it, and is not the test's. */
function note(entry: CallableFunction, what: string, isPending: () => boolean, delay: unknown = 0): void {
  const pending = testWork.getStore();
  const [at] = pending ? callerFrames(entry) : [];
  if (at) pending?.add({ what, at, isPending, dueAt: performance.now() + (typeof delay === "number" ? delay : 0) });
}

/** It looks without attaching a handler, which would hide a rejection that the test leaves unhandled. */
const unsettled = (promise: Promise<unknown>) => (): boolean => Bun.peek.status(promise) === "pending";

type Native = (...args: never[]) => unknown;

function watched<Start extends Native>(
  start: Start,
  onStart: (entry: CallableFunction, result: ReturnType<Start>, args: unknown[]) => void,
): Start {
  const watcher = (...args: never[]): unknown => {
    const result = start(...args) as ReturnType<Start>;
    if (testWork.getStore()) onStart(watcher, result, args);
    return result;
  };
  return Object.defineProperties(watcher, Object.getOwnPropertyDescriptors(start)) as Start;
}

/** Call it once, before any project code loads. */
export function watchPendingWork(): void {
  globalThis.setTimeout = watched(setTimeout, (entry, started, [, delay]) => {
    const timer = started as Timer & { _destroyed?: boolean };
    note(entry, "a timer", () => !timer._destroyed && timer.hasRef(), delay);
  });
  timers.setTimeout = watched(timers.setTimeout, (entry, sleep, [delay, , options]) => {
    if ((options as { ref?: boolean } | undefined)?.ref !== false) note(entry, "a timer", unsettled(sleep), delay);
  });
  syncBuiltinESMExports();
  Object.assign(Bun, {
    sleep: watched(Bun.sleep, (entry, sleep, [delay]) => note(entry, "a timer", unsettled(sleep), delay)),
  });
  globalThis.fetch = watched(fetch, (entry, response) => note(entry, "a fetch()", unsettled(response)));

  const nativeForEach = Array.prototype.forEach;
  Array.prototype.forEach = function forEach(this: unknown[], callback, thisArgument) {
    if (!testWork.getStore() || typeof callback !== "function") return nativeForEach.call(this, callback, thisArgument);
    const dropped: Promise<unknown>[] = [];
    nativeForEach.call(this, (item, index, all) => {
      const result: unknown = callback.call(thisArgument, item, index, all);
      if (result instanceof Promise) dropped.push(result);
    });
    if (dropped.length > 0) note(forEach, ASYNC_FOR_EACH, () => dropped.some((work) => unsettled(work)()));
  };
}
