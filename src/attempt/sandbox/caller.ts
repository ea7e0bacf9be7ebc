import { AsyncLocalStorage } from "node:async_hooks";
import { basename } from "node:path";
import type { Step } from "../../model/attempt.ts";
import { UserError } from "../../model/errors.ts";
import { callSite } from "../../project/call-site.ts";
import { projectFile } from "../../project/files.ts";
import { hashPath } from "../../project/fingerprint/hash-path.ts";
import type { SandboxCaller } from "../../sandbox/api.ts";
import { clip } from "../../secrets/mask.ts";
import type { Attempt } from "../attempt.ts";
import { teardownSignal } from "../hooks.ts";
import { outputOf } from "./output.ts";
import { untimed } from "./untimed.ts";

const MAX_COMMAND_STEPS = 1000;
const STEP_OUTPUT = 2000;
const INSTALL_LIMIT_MS = 30 * 60_000;

/** Tells the agent's calls from the test's, so that they end with their send when that runs out of time. */
export const sendSignal = new AsyncLocalStorage<AbortSignal>();

export interface Activity {
  /** Whether the agent is at work, so that calls are its own. */
  readonly sending: boolean;
  /** Waits until the sandbox is fit for the next call. */
  ready(): Promise<unknown>;
  /** Told of each call that the agent makes. */
  watch(call: Promise<unknown>): void;
}

/** Ties a sandbox's calls to an attempt: its signal, its timings, its files and its rule about `await`. */
export function attemptAsCaller(current: () => Attempt, activity?: Activity): SandboxCaller {
  const inTest = (): boolean => !teardownSignal.getStore() && /^(eval\.run|assertions\.)/.test(current().phaseName);
  return {
    signal: () => teardownSignal.getStore() ?? sendSignal.getStore() ?? current().signal,
    checks: () => !inTest(),
    resolve: (path) => projectFile(path).path,
    uploaded: (path) => current().usedFile(path, hashPath(path)),
    // A fixture folder holds its eval, with the hidden tests and the solutions.
    withholds: (path) => path === current().evalFile || basename(path) === ".niceeval",
    around(name, call) {
      const at = callSite();
      const work = activity ? activity.ready().then(call) : call();
      if (sendSignal.getStore()) activity?.watch(work);
      else if (inTest() && !activity?.sending) current().track(`sandbox.${name}()`, () => at, work);
      // A promise of its own, so that a failure which nothing awaits is still an unhandled rejection.
      return work.catch((error) => {
        const isOurs =
          error instanceof UserError && !error.at && error !== (sendSignal.getStore() ?? current().signal).reason;
        throw isOurs ? Object.assign(error, { at }) : error;
      });
    },
    untimed: (what, work) => untimed(current(), what, INSTALL_LIMIT_MS, work),
    onCommand(line) {
      const { steps, clock } = current();
      const step: Step = { name: clip(line, 300), kind: "command", startMs: clock.now(), durationMs: 0 };
      if (steps.length < MAX_COMMAND_STEPS) steps.push(step);
      return (exitCode, result) => {
        step.output = (result && outputOf(result, STEP_OUTPUT)) || undefined;
        Object.assign(step, { durationMs: clock.since(step.startMs), exitCode, failed: exitCode !== 0 || undefined });
      };
    },
  };
}
