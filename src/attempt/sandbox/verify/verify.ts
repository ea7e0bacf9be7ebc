// `t.sandbox.verify`: runs hidden tests on the agent's changes, where the agent cannot have touched the tests or their runner.

import { existsSync } from "node:fs";
import { basename, posix } from "node:path";
import * as z from "zod";
import { type SourceLocation, UserError } from "../../../model/errors.ts";
import { parse, strict, timeoutField } from "../../../model/parse.ts";
import { hasWorkspace } from "../../../sandbox/diff/versions.ts";
import { hostEntries } from "../../../sandbox/transfer.ts";
import { type DroppedChange, selectChanges } from "../../../sandbox/verify/select.ts";
import { callName } from "../../../scoring/finding.ts";
import { GATE } from "../../../scoring/grading.ts";
import { PATH_RULE } from "../../../text/path-rule.ts";
import type { AssertionHandle } from "../../assertions.ts";
import { cannotReplay } from "../../replay.ts";
import type { AttemptSandboxes } from "../attempt-sandboxes.ts";
import { attemptAsCaller } from "../caller.ts";
import { untimed } from "../untimed.ts";
import { findingOf, type Verification, type VerifyOptions } from "../verification.ts";
import { runAfresh } from "./afresh.ts";
import { runInPlace } from "./in-place.ts";
import type { Check } from "./run-tests.ts";

const DEFAULT_TIMEOUT_MS = 10 * 60_000;
/** For all but the two scripts: building an image, a provider's hooks, `prepare` and copying. */
const SETUP_LIMIT_MS = 5 * 60 * 60_000;

const script = z.string("expected a shell script").trim().min(1, "expected a shell script");
const globs = z.array(z.string().min(1));
const Options = strict({
  command: script,
  files: z
    .record(z.string().min(1), z.string().min(1), 'expected host paths and their places, as in { "./tests": "tests" }')
    .optional(),
  timeoutMs: timeoutField,
  report: z.string().min(1).optional(),
  install: script.optional(),
  only: globs.min(1).optional(),
  keep: globs.optional(),
  inPlace: z.boolean().optional(),
  env: z.union([z.record(z.string(), z.string().optional()), z.array(z.string())]).optional(),
  root: z.boolean().optional(),
});

const badArgument = (message: string, fix: string): UserError => new UserError(message, { fix, code: "bad-argument" });

export async function verify(
  sandboxes: AttemptSandboxes,
  given: VerifyOptions,
  at: SourceLocation | undefined,
): Promise<AssertionHandle & Verification> {
  const { attempt, assertions, sends, machine } = sandboxes;
  const options = parse(Options, given, "sandbox.verify", { code: "bad-argument", at });
  const { command, inPlace, only, keep, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  if (attempt.turns.length === 0 || sends.sending) {
    throw badArgument("sandbox.verify() has no finished turn to grade.", "Await t.send() first.");
  }
  if (inPlace && attempt.job.replay)
    throw cannotReplay("it is verified in place, in a sandbox that is gone.", attempt.job);
  if (!inPlace && !hasWorkspace(machine)) {
    throw badArgument(
      "sandbox.verify() cannot copy a workspace that is /.",
      "Give the sandbox a `workdir`, or pass inPlace: true.",
    );
  }

  const hiddenIn = hiddenFiles(sandboxes, options.files ?? {});
  const hidden = hiddenIn(machine.workdir)
    .filter(({ type }) => type !== "directory")
    .map(({ path }) => posix.relative(machine.workdir, path))
    .filter((path) => !path.startsWith("../"));
  const selection = selectChanges({
    left: sends.diff.copy.versions,
    originals: sends.diff.originals,
    hidden,
    invocation: [command, ...Object.values(options.env ?? {})].join(" ").replaceAll(`${machine.workdir}/`, ""),
    only,
    keep,
  });
  const check: Check = { ...options, timeoutMs, sandboxes, selection, hiddenIn };

  attempt.progress("Verifying");
  const limit = Math.min(2 * timeoutMs + SETUP_LIMIT_MS, 2 ** 31 - 1);
  const { run, notes } = await untimed(attempt, "Verifying", limit, inPlace ? runInPlace(check) : runAfresh(check));

  const { dropped } = selection;
  if (dropped.length > 0) {
    const message = describeDropped(dropped);
    notes.push(message);
    attempt.diagnostic({ code: "changes-dropped", level: "info", message, data: dropped.slice(0, 1000) });
  }
  const finding = findingOf(run, timeoutMs, notes);
  const handle = assertions.now(callName("verify", command), () => finding, GATE, at);
  return Object.assign(handle, run.result, { passed: finding.score === 1, tests: run.tests, dropped });
}

function describeDropped(dropped: readonly DroppedChange[]): string {
  const listed = dropped.slice(0, 10).map(({ path, reason }) => `${path} ${reason}`);
  const more = dropped.length > listed.length ? `; and ${dropped.length - listed.length} more` : "";
  return `The tests did not see some of the agent's changes: ${listed.join("; ")}${more}.`;
}

function hiddenFiles({ attempt }: AttemptSandboxes, files: Record<string, string>): Check["hiddenIn"] {
  const user = attemptAsCaller(() => attempt);
  const uploads = Object.entries(files).map(([from, to]) => {
    const source = user.resolve(from);
    if (!existsSync(source)) {
      throw badArgument(`sandbox.verify: files: there is no ${source}.`, PATH_RULE);
    }
    user.uploaded?.(source);
    const isFile = !existsSync(`${source}/.`);
    return { source, to: isFile && /(^\.|\/)$/.test(to) ? posix.join(to, basename(source)) : to };
  });
  return (workdir) =>
    uploads.flatMap(({ source, to }) => hostEntries(source, posix.resolve(workdir, to), user.withholds));
}
