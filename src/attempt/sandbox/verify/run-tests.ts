import { messageOf } from "../../../model/errors.ts";
import { rewrite } from "../../../sandbox/diff/contents.ts";
import { findFiles, readTree } from "../../../sandbox/diff/tree.ts";
import type { Machine } from "../../../sandbox/driver.ts";
import { matcher } from "../../../sandbox/globs.ts";
import { sizeOf } from "../../../sandbox/listing.ts";
import type { CommandResult, Sandbox } from "../../../sandbox/sandbox.ts";
import { Spool } from "../../../sandbox/spool.ts";
import type { Entry } from "../../../sandbox/transfer.ts";
import { removeLinksTo, uploadHidden } from "../../../sandbox/verify/hidden.ts";
import { readReport } from "../../../sandbox/verify/report.ts";
import type { Selection } from "../../../sandbox/verify/select.ts";
import type { AttemptSandboxes } from "../attempt-sandboxes.ts";
import type { TestRun, VerifyOptions } from "../verification.ts";

const REPORT_LIMIT = 64 * 2 ** 20;

/** One call of `verify`, with what has been worked out for it. */
export interface Check extends VerifyOptions {
  sandboxes: AttemptSandboxes;
  timeoutMs: number;
  selection: Selection;
  /** The eval's `files`, for a sandbox with this workspace. */
  hiddenIn(workdir: string): Entry[];
}

export interface Outcome {
  run: TestRun;
  /** What may explain a miss. */
  notes: string[];
}

/** Uploads the eval's `files`, and gives them. */
export async function addHidden(
  { sandboxes, selection, hiddenIn, keep = [], root }: Check,
  machine: Machine,
): Promise<Entry[]> {
  const hidden = hiddenIn(machine.workdir);
  await uploadHidden(machine, hidden, root);
  const { copy, originals } = sandboxes.sends.diff;
  const isKept = matcher(keep);
  const links = [...originals.keys()].filter(
    (path) => copy.versions.get(path)?.content?.type === "symlink" && !selection.corrections.has(path) && !isKept(path),
  );
  for (const path of await removeLinksTo(machine, hidden, links)) {
    selection.dropped.push({ path, reason: "is a link to the eval's files" });
  }
  return hidden;
}

export function runCheckScript(
  { env, root, timeoutMs }: Check,
  sandbox: Sandbox,
  text: string,
): Promise<CommandResult> {
  return sandbox.runShell(text, { env, root, timeoutMs, check: false });
}

export async function runTests(check: Check, sandbox: Sandbox, machine: Machine): Promise<TestRun> {
  const { command, report } = check;
  if (report) {
    const planted = [...(await findFiles(machine, [report])).keys()];
    await rewrite(machine, "/", { remove: planted, write: new Map() });
  }
  const result = await runCheckScript(check, sandbox, command);
  return { script: "command", result, tests: [], ...(report && (await readReports(machine, report))) };
}

async function readReports(machine: Machine, glob: string): Promise<Partial<TestRun>> {
  const fault = (detail: string): Partial<TestRun> => ({ fault: { gist: "no test was reported", detail } });
  const files = await findFiles(machine, [glob]);
  if (files.size === 0) return fault(`The command wrote no ${glob}`);
  if (files.values().reduce((sum, stamp) => sum + sizeOf(stamp), 0) > REPORT_LIMIT)
    return fault(`${glob} is over 64 MiB`);
  using spool = new Spool();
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
}
