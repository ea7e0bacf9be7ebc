import { checkedDiagnostic, NO_FLAGS, tearDownWithin } from "../attempt/hooks.ts";
import { finishSandboxes } from "../attempt/sandbox.ts";
import { messageOf, UserError } from "../model/errors.ts";
import type { GatewayAccess } from "../model/gateway.ts";
import type { HookContext } from "../model/hooks.ts";
import { aborted } from "../platform/deadline.ts";
import { notingLoads } from "../project/files.ts";
import type { LoadedExperiment } from "../project/load/modules.ts";
import { registerEnvSecrets } from "../secrets/mask.ts";
import { tell } from "./channel.ts";

/** The experiments whose setup was entered, each with its way to the gateway. */
const entered = new Map<string, GatewayAccess | undefined>();
const settingUp = new Set<AbortController>();

function contextOf({ id, definition }: LoadedExperiment, signal: AbortSignal): HookContext {
  return {
    signal,
    model: definition.model,
    flags: definition.flags ?? NO_FLAGS,
    experimentId: id,
    gateway: entered.get(id),
    log: (text) => tell({ type: "print", text: String(text) }),
    progress: ({ message }) => tell({ type: "progress", message: `${id}: ${message}` }),
    diagnostic(input) {
      const { level, code, message } = checkedDiagnostic(input);
      const text = `${id}: ${message} (${code})`;
      tell(level === "info" ? { type: "print", text } : { type: "warning", message: text });
    },
  };
}

export async function setUp(experiment: LoadedExperiment, gateway: GatewayAccess | undefined): Promise<null> {
  const controller = new AbortController();
  const { signal } = controller;
  entered.set(experiment.id, gateway);
  settingUp.add(controller);
  try {
    await Promise.race([
      notingLoads(experiment.id, () => experiment.definition.setup?.(contextOf(experiment, signal))),
      aborted(signal),
    ]);
    signal.throwIfAborted();
  } finally {
    settingUp.delete(controller);
    // It may have fetched a token, which its children can print.
    registerEnvSecrets(process.env);
  }
  return null;
}

export function cancelSetups(): void {
  for (const controller of settingUp) controller.abort(new UserError("The run was interrupted."));
}

export async function tearDown(experiment: LoadedExperiment): Promise<null> {
  await finishSandboxes(experiment.id);
  if (!entered.has(experiment.id)) return null;
  try {
    await tearDownWithin((signal) => experiment.definition.teardown?.(contextOf(experiment, signal)));
  } catch (error) {
    tell({
      type: "warning",
      message: `experiment.teardown of ${experiment.id} failed: ${messageOf(error)} (teardown-failed)`,
    });
  }
  entered.delete(experiment.id);
  return null;
}
