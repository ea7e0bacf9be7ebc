import type { Verdict } from "../model/attempt.ts";
import { UserError } from "../model/errors.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Finding } from "../scoring/finding.ts";
import type { AssertionHandle, Assertions } from "./assertions.ts";
import type { Attempt } from "./attempt.ts";
import type { Verification, VerifyOptions } from "./sandbox/verification.ts";

/** What the agent changed while a `send` was running. Paths are relative to the workspace. */
export interface SandboxDiff {
  /** A changed file's text as the agent left it. Undefined if it did not change the file, or deleted it. */
  get(path: string): string | undefined;
  isEmpty(): boolean;
  /** Whether a line that the agent added, or the path of a file that it changed, matches. */
  matches(pattern: string | RegExp): boolean;
}

/**
 * `t.sandbox`: the attempt's sandbox, with what the agent did to it.
 *
 * @example
 * await t.send("Fix the bug in sum.js.");
 * t.sandbox.fileChanged("sum.js");
 * await t.sandbox.verify({ files: { "./tests": "tests" }, command: "node --test tests/" });
 */
export interface TestSandbox extends Sandbox {
  readonly diff: SandboxDiff;
  /** A file for `t.check` or a judge's `on`. It is read when the assertion is evaluated. */
  file(path: string): SandboxFile;
  /** The agent added or modified this file. */
  fileChanged(path: string): AssertionHandle;
  fileDeleted(path: string): AssertionHandle;
  /** No line that the agent added, and no path that it changed, matches. */
  notInDiff(pattern: string | RegExp): AssertionHandle;
  /** None of the agent's shell tool calls failed. */
  noFailedShellCommands(): AssertionHandle;
  /**
   * Asserts that hidden tests pass. They run in a fresh sandbox that holds the prepared workspace, the agent's changes to
   * it and then `files`, so nothing else that the agent did can reach them.
   *
   * @example
   * await t.sandbox.verify({ files: { "./tests": "tests" }, command: "pytest --junitxml=report.xml", report: "report.xml" });
   */
  verify(options: VerifyOptions): Promise<AssertionHandle & Verification>;
}

function unlessMissing(error: unknown): undefined {
  if (error instanceof UserError && error.code === "no-file") return undefined;
  throw error;
}

/** What `t.sandbox.file(path)` gives. */
export class SandboxFile {
  readonly #sandbox: Sandbox;

  /** @internal */
  constructor(
    sandbox: Sandbox,
    readonly path: string,
  ) {
    this.#sandbox = sandbox;
  }

  /** @internal Undefined when there is no such file. */
  read(): Promise<string | undefined> {
    return this.#sandbox.readFile(this.path).catch(unlessMissing);
  }

  /** @internal Undefined when there is no such file. */
  bytes(): Promise<Uint8Array | undefined> {
    return this.#sandbox.downloadFile(this.path).catch(unlessMissing);
  }

  /** @internal Inside another value, it would be graded as its path. */
  toJSON(): never {
    throw new UserError(`sandbox.file(${JSON.stringify(this.path)}) was put inside another value.`, {
      fix: "Pass the file by itself, or read it with: await t.sandbox.readFile(path)",
    });
  }

  /** @internal What a matcher finds in a file that is not there. */
  missing(): Finding {
    return { score: 0, received: "no such file", reason: `There is no file ${this.path} in the sandbox.` };
  }
}

/** @internal */
export interface Send {
  /** Its place among the attempt's sends. */
  index: number;
  /** Aborted when it runs out of its own time, and with its attempt. */
  signal: AbortSignal;
}

/** @internal */
export interface AttemptSandbox {
  readonly forTest: TestSandbox;
  readonly forHooks: Sandbox;
  readonly forAgent: Sandbox;
  /** Wraps the agent's work. When `send` settles, the turn is complete in `attempt.turnRecords`. */
  duringSend(work: () => Promise<void>, send: Send): Promise<void>;
  /** In place of the agent's work: changes the workspace as the recorded send at `place` did. */
  replaySend(place: number): Promise<void>;
  /** Never rejects. */
  close(verdict: Verdict): Promise<void>;
}

/** Stands in where none is declared. It can key a `WeakMap`, and any use of it says what to write. */
class NoSandbox {}

const MEMBERS =
  "workdir sandboxId runCommand runShell readFile fileExists writeFiles uploadFile uploadDirectory downloadFile " +
  "checkout diff file fileChanged fileDeleted notInDiff noFailedShellCommands verify";

for (const name of MEMBERS.split(" ")) {
  const refuse = (): never => {
    throw new UserError(`sandbox.${name} was used, but neither this eval nor its experiment declares a sandbox.`, {
      code: "no-sandbox",
      fix: 'Add `sandbox: localSandbox()` or `sandbox: dockerSandbox()`, from "niceeval/sandbox", to one of them.',
    });
  };
  const isValue = name === "workdir" || name === "sandboxId" || name === "diff";
  Object.defineProperty(NoSandbox.prototype, name, isValue ? { get: refuse } : { value: refuse });
}

const justSend: AttemptSandbox["duringSend"] = (send) => send();
const doNothing = async (): Promise<void> => {};

/** @internal */
export function noSandbox(): AttemptSandbox {
  const sandbox = new NoSandbox() as TestSandbox;
  return {
    forTest: sandbox,
    forHooks: sandbox,
    forAgent: sandbox,
    duringSend: justSend,
    replaySend: doNothing,
    close: doNothing,
  };
}

let live: Promise<typeof import("./sandbox/open.ts")> | undefined;

/** @internal Runs the phases up to `eval.prepare`. If it throws, it has cleaned up. */
export async function openSandbox(attempt: Attempt, assertions: Assertions): Promise<AttemptSandbox> {
  live ??= import("./sandbox/open.ts");
  return (await live).open(attempt, assertions, (sandbox, path) => new SandboxFile(sandbox, path));
}

/** @internal Ends the sandboxes that an experiment's attempts shared, or all that are left, and waits for their removal. */
export async function finishSandboxes(experimentId?: string): Promise<void> {
  await (await live)?.finish(experimentId);
}
