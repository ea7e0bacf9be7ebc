import { posix } from "node:path";
import type { Machine } from "../../../sandbox/driver.ts";
import { partsOf } from "../../../sandbox/provider.ts";
import { exists } from "../../../sandbox/transfer.ts";
import { copyWorkspace } from "../../../sandbox/verify/workspace.ts";
import { addHidden, type Check, type Outcome, runCheckScript, runTests } from "./run-tests.ts";

export async function runAfresh(check: Check): Promise<Outcome> {
  const { sandboxes, selection, install } = check;
  const { sends, lease, attempt } = sandboxes;
  const { sandbox, machine, killProcesses } = await sandboxes.startPrepared();
  const isUntouched = partsOf(lease.provider).setups.length === 0 && !attempt.plan.definition.prepare;
  const from = { machine: sandboxes.machine, diff: sends.diff, selection };
  await copyWorkspace(from, machine, Boolean(machine.startsEmpty && isUntouched));

  if (install) {
    const result = await runCheckScript(check, sandbox, install);
    if (result.exitCode !== 0) return { run: { script: "install", result, tests: [] }, notes: [] };
    // An install runs the agent's manifests, and nothing that they start may meet the tests.
    await killProcesses();
  }
  await addHidden(check, machine);
  await sends.writeSummary(machine);
  const run = await runTests(check, sandbox, machine);
  return { run, notes: run.result.exitCode === 0 ? [] : await missingFolders(check, machine) };
}

/** The usual reason why tests that pass in the agent's sandbox fail in a fresh one. */
async function missingFolders({ sandboxes, install }: Check, fresh: Machine): Promise<string[]> {
  if (install) return [];
  const has = (machine: Machine, name: string): Promise<boolean> => exists(machine, posix.join(machine.workdir, name));
  const names = ["node_modules", ".venv"];
  const lacking = await Promise.all(
    names.map(
      async (name) =>
        (await has(sandboxes.machine, name).catch(() => false)) && !(await has(fresh, name).catch(() => true)),
    ),
  );
  return names
    .filter((_, index) => lacking[index])
    .map(
      (name) =>
        `The agent's sandbox has a ${name}, which is never copied. Make it in \`prepare\`, or pass \`install\`.`,
    );
}
