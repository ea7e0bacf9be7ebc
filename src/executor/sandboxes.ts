import { UserError } from "../model/errors.ts";
import { importWithin } from "../project/load/modules.ts";
import { loadProject } from "../project/load/project.ts";
import type { Handlers } from "../protocol/caller.ts";
import type { SandboxCalls } from "../protocol/calls/sandbox.ts";
import { mergeSandboxes } from "../sandbox/merge.ts";
import { partsOf } from "../sandbox/provider.ts";

export const sandboxCalls: Handlers<SandboxCalls> = {
  async destroySandbox({ experimentId, evalId, provider: name, sandboxId }) {
    const project = await loadProject(
      { experiments: [experimentId], evals: [evalId], tags: [] },
      { import: importWithin(60_000, () => {}), careful: false, fatal: {} },
    );
    const provider = mergeSandboxes(
      project.evals.find(({ id }) => id === evalId)?.definition?.sandbox,
      project.experiments.find(({ id }) => id === experimentId)?.definition.sandbox,
    );
    if (provider?.name !== name)
      throw new UserError(`Neither ${evalId} nor ${experimentId} has the sandbox "${name}" any more.`);
    await (await partsOf(provider).driver()).destroy?.(sandboxId);
    return null;
  },
};
