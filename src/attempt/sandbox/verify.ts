// `t.sandbox.verify`: runs hidden tests on the agent's changes, where the agent cannot have touched the tests or their runner.
import { existsSync } from "node:fs";
import { basename, posix } from "node:path";
import * as z from "zod";
import { messageOf, type SourceLocation, UserError } from "../../model/errors.ts";
import { parse, strict, timeoutField } from "../../model/parse.ts";
import { rewrite } from "../../sandbox/diff/contents.ts";
import { findFiles, readTree } from "../../sandbox/diff/tree.ts";
import { hasWorkspace, isFolder, isSame } from "../../sandbox/diff/versions.ts";
import type { Machine } from "../../sandbox/driver.ts";
import { sizeOf } from "../../sandbox/listing.ts";
import { partsOf } from "../../sandbox/provider.ts";
import type { CommandResult, Sandbox } from "../../sandbox/sandbox.ts";
import { Spool } from "../../sandbox/spool.ts";
import { type Entry, exists, hostEntries, upload } from "../../sandbox/transfer.ts";
import { guardFiles } from "../../sandbox/verify/guard.ts";
import { readReport } from "../../sandbox/verify/report.ts";
import { configuresRunner } from "../../sandbox/verify/runner-files.ts";
import { type DroppedChange, type Selection, selectChanges } from "../../sandbox/verify/select.ts";
import { copyWorkspace, correctInPlace } from "../../sandbox/verify/workspace.ts";
import { callName } from "../../scoring/finding.ts";
import { GATE } from "../../scoring/grading.ts";
import type { AssertionHandle } from "../assertions.ts";
import { cannotReplay } from "../replay.ts";
import { untimed } from "./untimed.ts";
import { attemptAsUser } from "./user.ts";
import { findingOf, type TestRun, type Verification, type VerifyOptions } from "./verification.ts";
import type { Workplace } from "./workplace.ts";

const DEFAULT_TIMEOUT_MS = 10 * 60_000;
/** For all but the two scripts: building an image, a provider's hooks, `prepare` and copying. */
const GROUNDWORK_LIMIT_MS = 5 * 60 * 60_000;
const REPORT_LIMIT = 64 * 2 ** 20;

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

const slip = (message: string, fix: string): UserError => new UserError(message, { fix, code: "bad-argument" });

/** One call of `verify`, with what has been worked out for it. */
interface Check extends VerifyOptions {
  workplace: Workplace;
  timeoutMs: number;
  selection: Selection;
  /** The eval's `files`, for a sandbox with this workspace. */
  hiddenIn(workdir: string): Entry[];
}

export async function verify(
  workplace: Workplace,
  given: VerifyOptions,
  at: SourceLocation | undefined,
): Promise<AssertionHandle & Verification> {
  const { attempt, assertions, sends, machine } = workplace;
  const options = parse(Options, given, "sandbox.verify", { code: "bad-argument", at });
  const { command, inPlace, only, keep, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  if (attempt.turns.length === 0 || sends.sending) {
    throw slip("sandbox.verify() has no finished turn to grade.", "Await t.send() first.");
  }
  if (inPlace && attempt.job.replay)
    throw cannotReplay("it is verified in place, in a sandbox that is gone.", attempt.job);
  if (!inPlace && !hasWorkspace(machine)) {
    throw slip(
      "sandbox.verify() cannot copy a workspace that is /.",
      "Give the sandbox a `workdir`, or pass inPlace: true.",
    );
  }

  const hiddenIn = hiddenFiles(workplace, options.files ?? {});
  const hidden = hiddenIn(machine.workdir)
    .filter(({ type }) => type !== "directory")
    .map(({ path }) => posix.relative(machine.workdir, path))
    .filter((path) => !path.startsWith("../"));
  const selection = selectChanges({
    left: sends.diff.copy.versions,
    originals: sends.diff.originals,
    hidden,
    only,
    keep,
  });
  const check: Check = { ...options, timeoutMs, workplace, selection, hiddenIn };

  attempt.progress("Verifying");
  const limit = Math.min(2 * timeoutMs + GROUNDWORK_LIMIT_MS, 2 ** 31 - 1);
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

function hiddenFiles({ attempt }: Workplace, files: Record<string, string>): Check["hiddenIn"] {
  const user = attemptAsUser(() => attempt);
  const uploads = Object.entries(files).map(([from, to]) => {
    const source = user.resolve(from);
    if (!existsSync(source)) {
      throw slip(
        `sandbox.verify: files: there is no ${source}.`,
        "A path that starts with ./ or ../ is relative to the eval file, and any other to the project root.",
      );
    }
    user.uploaded?.(source);
    const isFile = !existsSync(`${source}/.`);
    return { source, to: isFile && /(^\.|\/)$/.test(to) ? posix.join(to, basename(source)) : to };
  });
  return (workdir) =>
    uploads.flatMap(({ source, to }) => hostEntries(source, posix.resolve(workdir, to), user.withholds));
}

interface Outcome {
  run: TestRun;
  /** What may explain a miss. */
  notes: string[];
}

async function runAfresh(check: Check): Promise<Outcome> {
  const { workplace, selection, install } = check;
  const { sends, lease, attempt } = workplace;
  const { sandbox, machine, killProcesses } = await workplace.startPrepared();
  const hidden = check.hiddenIn(machine.workdir);
  const isUntouched = partsOf(lease.provider).setups.length === 0 && !attempt.plan.definition.prepare;
  const from = { machine: workplace.machine, diff: sends.diff, selection };
  await copyWorkspace(from, machine, Boolean(machine.startsEmpty && isUntouched), install ? [] : hidden);

  if (install) {
    const result = await runScript(check, sandbox, install);
    if (result.exitCode !== 0) return { run: { script: "install", result, tests: [] }, notes: [] };
    // An install runs the agent's manifests, and nothing that they start may meet the tests.
    await killProcesses();
    await upload(machine, hidden);
  }
  await sends.writeSummary(machine);
  const run = await runTests(check, sandbox, machine);
  return { run, notes: run.result.exitCode === 0 ? [] : await missingFolders(check, machine) };
}

/** The usual reason why tests that pass in the agent's sandbox fail in a fresh one. */
async function missingFolders({ workplace, install }: Check, fresh: Machine): Promise<string[]> {
  if (install) return [];
  const has = (machine: Machine, name: string): Promise<boolean> => exists(machine, posix.join(machine.workdir, name));
  const names = ["node_modules", ".venv"];
  const lacking = await Promise.all(
    names.map(
      async (name) =>
        (await has(workplace.machine, name).catch(() => false)) && !(await has(fresh, name).catch(() => true)),
    ),
  );
  return names
    .filter((_, index) => lacking[index])
    .map(
      (name) =>
        `The agent's sandbox has a ${name}, which is never copied. Make it in \`prepare\`, or pass \`install\`.`,
    );
}

async function runInPlace(check: Check): Promise<Outcome> {
  const { workplace, selection, install } = check;
  const { sandbox, machine, sends } = workplace;
  await sends.ready();
  await correctInPlace(machine, sends.diff, selection);
  await dropFromHome(check);
  if (install) {
    const result = await runScript(check, sandbox, install);
    if (result.exitCode !== 0) return { run: { script: "install", result, tests: [] }, notes: [] };
  }

  const hidden = check.hiddenIn(machine.workdir);
  const { hasProcesses } = sends.leftovers;
  await upload(machine, hidden, { root: check.root });
  const findRewritten = await guardFiles(machine, hidden, hasProcesses);
  const run = await runTests(check, sandbox, machine);
  const rewritten = (await findRewritten()) ?? (hasProcesses ? await findPlanted(check, hidden) : undefined);
  if (rewritten)
    run.fault = { gist: "the tests were changed", detail: `${rewritten} changed while the tests were there` };
  return { run, notes: [] };
}

async function dropFromHome({ workplace: { machine, sends }, selection, keep = [] }: Check): Promise<void> {
  const remove = [...sends.leftovers.homeFiles].filter((path) => configuresRunner(path) && !keep.includes(`~/${path}`));
  if (remove.length === 0) return;
  await rewrite(machine, await sends.leftovers.home(), { remove, write: new Map() });
  selection.dropped.push(...remove.map((path) => ({ path: `~/${path}`, reason: "configures a test runner" })));
}

/** A runner's file that has come into the workspace since the send ended. */
async function findPlanted(
  { workplace: { machine, sends }, selection }: Check,
  hidden: Entry[],
): Promise<string | undefined> {
  const uploaded = new Set(hidden.map(({ path }) => posix.relative(machine.workdir, path)));
  const { corrections } = selection;
  const found = (await sends.diff.update("others")).find(
    ({ path, after }) =>
      after &&
      configuresRunner(path) &&
      !uploaded.has(path) &&
      !isFolder(after) &&
      !isSame(after, corrections.get(path)),
  );
  return found?.path;
}

function runScript({ env, root, timeoutMs }: Check, sandbox: Sandbox, text: string): Promise<CommandResult> {
  return sandbox.runShell(text, { env, root, timeoutMs, check: false });
}

async function runTests(check: Check, sandbox: Sandbox, machine: Machine): Promise<TestRun> {
  const { command, report } = check;
  if (report) {
    const planted = [...(await findFiles(machine, [report])).keys()];
    await rewrite(machine, "/", { remove: planted, write: new Map() });
  }
  const result = await runScript(check, sandbox, command);
  return { script: "command", result, tests: [], ...(report && (await readReports(machine, report))) };
}

async function readReports(machine: Machine, glob: string): Promise<Partial<TestRun>> {
  const fault = (detail: string): Partial<TestRun> => ({ fault: { gist: "no test was reported", detail } });
  const files = await findFiles(machine, [glob]);
  if (files.size === 0) return fault(`The command wrote no ${glob}`);
  if (files.values().reduce((sum, stamp) => sum + sizeOf(stamp), 0) > REPORT_LIMIT)
    return fault(`${glob} is over 64 MiB`);
  const spool = new Spool();
  try {
    const contents = await readTree(machine, files, spool);
    const tests: TestRun["tests"] = [];
    for (const path of files.keys()) {
      try {
        for (const test of readReport(contents.get(path)?.read() ?? Buffer.alloc(0))) tests.push(test);
      } catch (error) {
        return fault(`${path} cannot be read. ${messageOf(error)}`);
      }
    }
    return tests.length > 0 ? { tests } : fault(`${glob} holds no test`);
  } finally {
    spool.close();
  }
}
