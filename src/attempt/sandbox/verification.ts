// What `t.sandbox.verify` takes and gives, and how a run of the tests is graded.
import type { TestLine } from "../../model/attempt.ts";
import type { CommandOptions, CommandResult } from "../../sandbox/sandbox.ts";
import type { DroppedChange } from "../../sandbox/verify/select.ts";
import type { Finding } from "../../scoring/finding.ts";
import { clip } from "../../secrets/mask.ts";
import { formatDuration, plural } from "../../text/format.ts";
import { outputOf } from "./output.ts";

export interface VerifyOptions extends Pick<CommandOptions, "env" | "root"> {
  /** A shell script that runs the tests. It must exit with 0. */
  command: string;
  /** Host files or folders, and where each goes in the sandbox: `{ "./tests": "tests" }`. They go in last. */
  files?: Record<string, string>;
  /** For `command`, and again for `install`. Running out of it is a miss. Default 10 minutes. */
  timeoutMs?: number;
  /** The JUnit or CTRF file that `command` writes, or a glob of them. Every test in it must pass. */
  report?: string;
  /** A shell script that restores dependencies. It runs after the agent's changes are in, and before `files`. */
  install?: string;
  /** Globs of the only paths whose changes are taken. */
  only?: readonly string[];
  /** Globs of paths whose changes are taken although they are tests, or configure or shadow a test runner. */
  keep?: readonly string[];
  /** Run in the agent's own sandbox, for a task about system state. Such an attempt cannot be replayed. */
  inPlace?: boolean;
}

/** How the tests went. The exit code and the output are those of `install` if that failed. */
export interface Verification extends CommandResult {
  passed: boolean;
  /** Empty without a `report`. */
  tests: TestLine[];
  /** The agent's changes that the tests did not see. */
  dropped: DroppedChange[];
}

export interface TestRun {
  /** The script that ran last. */
  script: "install" | "command";
  result: CommandResult;
  tests: TestLine[];
  /** Why its result cannot be believed: a missing report, or tests that were rewritten. */
  fault?: { gist: string; detail: string };
}

/** `notes` are sentences that may explain a miss. */
export function findingOf({ script, result, tests, fault }: TestRun, timeoutMs: number, notes: string[]): Finding {
  const missed = tests.filter(({ status }) => status !== "passed");
  const common = { kind: "tests", tests } as const;
  const miss = (score: number, gist: string, summary: string): Finding => ({
    ...common,
    score,
    gist,
    expected: "the tests to pass",
    received: [summary, outputOf(result)].filter(Boolean).join("\n"),
    reason: notes.join(" ") || undefined,
  });
  const who = script === "install" ? "install " : "";
  if (result.timedOut) return miss(0, `${who}timed out`, `${who}timed out after ${formatDuration(timeoutMs)}`);
  const exit = `${who}exit code ${result.exitCode}`;
  if (fault) return miss(0, fault.gist, `${fault.detail} (${exit})`);
  const [first] = missed;
  if (first) {
    const gist = `${clip(first.name, 120)} ${first.status === "skipped" ? "was skipped" : "failed"}`;
    return miss(
      1 - missed.length / tests.length,
      gist,
      `${missed.length} of ${plural(tests.length, "test")} did not pass`,
    );
  }
  if (result.exitCode !== 0) return miss(0, exit, exit);
  return { ...common, score: 1, received: tests.length > 0 ? `${plural(tests.length, "test")} passed` : exit };
}
