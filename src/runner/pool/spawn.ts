import { type ProcessGroup, processGroup } from "../../platform/process-group.ts";
import { RUNTIME_FLAGS } from "../../platform/runtime-flags.ts";
import { EXECUTOR_TUNING } from "../../platform/tuning.ts";
import { loadEnvFile } from "../../project/env-file.ts";
import { findProjectRoot } from "../../project/root.ts";
import { EXECUTOR_ARGUMENT } from "../../protocol/messages.ts";

export interface Spawned extends ProcessGroup {
  child: Bun.Subprocess<"pipe", "pipe", "pipe">;
}

/** These do nothing unless they are set before the process starts. */
const RUNTIME_ENV = {
  // Or `() => t.check(…)` loses its call site.
  BUN_JSC_useTailCalls: "0",
  // Or a spinning executor outlives a killed supervisor.
  BUN_FEATURE_FLAG_NO_ORPHANS: "1",
  // Or `fetch` stops at 256 requests at once.
  BUN_CONFIG_MAX_HTTP_REQUESTS: "65535",
  ...EXECUTOR_TUNING,
};

/** The binary has its flags built in. */
const self = Bun.isStandaloneExecutable
  ? [process.execPath]
  : [process.execPath, ...process.execArgv, ...RUNTIME_FLAGS, Bun.main];

let early: Spawned["child"] | undefined;

/** Lets the first executor start up while the supervisor does. If nothing takes it, it ends with this process. */
export function spawnEarly(): void {
  try {
    const root = findProjectRoot();
    if (!root) return;
    loadEnvFile(root);
    early = spawn(root);
    early.unref();
  } catch {
    // The command meets the same fault in a moment, and explains it.
  }
}

/** Its group is watched from now on, which is before it is given any project code. */
export function spawnExecutor(root: string): Spawned {
  const child = early ?? spawn(root);
  early = undefined;
  child.ref();
  return { child, ...processGroup(child) };
}

function spawn(root: string): Spawned["child"] {
  return Bun.spawn([...self, EXECUTOR_ARGUMENT], {
    cwd: root,
    env: { ...process.env, ...RUNTIME_ENV },
    stdio: ["pipe", "pipe", "pipe", "pipe"],
    // In a process group of its own, Ctrl-C reaches it only through the supervisor.
    detached: true,
  });
}
