import { posix } from "node:path";
import { rewrite } from "../../../sandbox/diff/contents.ts";
import { isFolder, isSame } from "../../../sandbox/diff/versions.ts";
import type { Entry } from "../../../sandbox/transfer.ts";
import { guardFiles } from "../../../sandbox/verify/guard.ts";
import { configuresRunner } from "../../../sandbox/verify/runner-files.ts";
import { correctInPlace } from "../../../sandbox/verify/workspace.ts";
import { addHidden, type Check, type Outcome, runCheckScript, runTests } from "./run-tests.ts";

export async function runInPlace(check: Check): Promise<Outcome> {
  const { sandboxes, selection, install } = check;
  const { sandbox, machine, sends } = sandboxes;
  await sends.ready();
  await correctInPlace(machine, sends.diff, selection);
  await dropFromHome(check);
  if (install) {
    const result = await runCheckScript(check, sandbox, install);
    if (result.exitCode !== 0) return { run: { script: "install", result, tests: [] }, notes: [] };
  }

  const hidden = await addHidden(check, machine);
  const { hasProcesses } = sends.leftovers;
  const findRewritten = await guardFiles(machine, hidden, hasProcesses);
  const run = await runTests(check, sandbox, machine);
  const rewritten = (await findRewritten()) ?? (hasProcesses ? await findPlanted(check, hidden) : undefined);
  if (rewritten)
    run.fault = { gist: "the tests were changed", detail: `${rewritten} changed while the tests were there` };
  return { run, notes: [] };
}

async function dropFromHome({ sandboxes: { machine, sends }, selection, keep = [] }: Check): Promise<void> {
  const remove = [...sends.leftovers.homeFiles].filter((path) => configuresRunner(path) && !keep.includes(`~/${path}`));
  if (remove.length === 0) return;
  await rewrite(machine, await sends.leftovers.home(), { remove, write: new Map() });
  selection.dropped.push(...remove.map((path) => ({ path: `~/${path}`, reason: "configures a test runner" })));
}

/** A runner's file that has come into the workspace since the send ended. */
async function findPlanted(
  { sandboxes: { machine, sends }, selection }: Check,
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
