// A running container of a task, for its agent or for its tests.
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Attempt } from "../attempt/attempt.ts";
import { outputOf } from "../attempt/sandbox/output.ts";
import { UserError } from "../model/errors.ts";
import type { NetworkedMachine } from "../sandbox/instance.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { expectSuccess, runAsRoot } from "../sandbox/script.ts";
import { hostEntries, upload } from "../sandbox/transfer.ts";
import { formatCount } from "../text/format.ts";
import { type Healthcheck, type NetworkKeys, unsupported } from "./config.ts";
import { networkOf } from "./provider.ts";
import { ARTIFACTS_FOLDER, type Environment, hasBuild } from "./task.ts";

export const VERIFIER_LOGS = "/logs/verifier";
export const OUTPUT_FILE = "test-stdout.txt";
const LOG_FOLDERS = `${VERIFIER_LOGS} /logs/agent ${ARTIFACTS_FOLDER}`;

export interface Container {
  sandbox: Sandbox;
  machine: NetworkedMachine;
  /** Who runs a command for which the task names nobody. */
  imageUser: string;
  /** The image came with a /tests. */
  hasOwnTests: boolean;
}

/** Gives a new sandbox the folders and files that every task expects. */
export async function setUpContainer(
  attempt: Attempt,
  { sandbox, machine }: Pick<Container, "sandbox" | "machine">,
  { config, folder, holdsTests }: Environment,
): Promise<Container> {
  if (!machine.users)
    throw unsupported(
      "A Harbor task needs Docker.",
      "Remove `sandbox` from the experiment, or make it dockerSandbox().",
    );
  const script = `set -e; mkdir -p ${LOG_FOLDERS}; chmod 777 ${LOG_FOLDERS}; [ ! -e /tests ] || echo has tests; df -Pm / || :`;
  const said = expectSuccess(await runAsRoot(machine, script), "make /logs").stdout.toString();

  // Docker cannot limit a container's disk on most machines, so `storage_mb` is read as the room that a task needs.
  const needed = config.storage_mb ?? config.storage ?? 0;
  const free = Number(/(\d+)\s+\d+%/.exec(said)?.[1]);
  if (free < needed) {
    const message = `The task asks for ${formatCount(needed)} MB of storage, and its sandbox has ${formatCount(free)} MB free.`;
    attempt.diagnostic({ code: "low-storage", level: "warning", message });
  }
  // With a ready image and nothing to build, the folder holds the files that the agent starts with.
  if (!holdsTests && existsSync(folder) && !hasBuild(folder)) {
    await upload(machine, hostEntries(folder, machine.workdir), { root: true });
  }
  return { sandbox, machine, imageUser: machine.users.current, hasOwnTests: said.startsWith("has tests") };
}

/** Runs `work` under a phase's own network policy, if it has one. */
export async function withNetwork<T>({ machine }: Container, keys: NetworkKeys, work: () => Promise<T>): Promise<T> {
  const network = networkOf(keys);
  if (network === undefined) return work();
  await machine.network.set(network);
  try {
    return await work();
  } finally {
    await machine.network.set(undefined);
  }
}

/** Repeats the check until it passes. Failures during its start period are not counted. */
export async function awaitHealth({ sandbox }: Container, check: Healthcheck, signal: AbortSignal): Promise<void> {
  const startedUntil = performance.now() + check.start_period_sec * 1000;
  for (let failures = 0; ; ) {
    const isStarting = performance.now() < startedUntil;
    const result = await sandbox.runShell(check.command, { timeoutMs: check.timeout_sec * 1000, check: false });
    if (result.exitCode === 0) return;
    if (!isStarting && ++failures >= check.retries) {
      throw new UserError(
        `The task's healthcheck \`${check.command}\` exited with code ${result.exitCode}.\n${outputOf(result)}`.trim(),
        {
          code: "command-failed",
        },
      );
    }
    await sleep((isStarting ? check.start_interval_sec : check.interval_sec) * 1000, undefined, { signal });
  }
}
