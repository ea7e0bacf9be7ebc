import type { Verdict } from "../../model/attempt.ts";
import { type SandboxApi, sandboxApiOf } from "../../sandbox/api.ts";
import type { SandboxProvider } from "../../sandbox/provider.ts";
import { awaitBackground } from "../../sandbox/spares.ts";
import type { Assertions } from "../assertions.ts";
import type { Attempt } from "../attempt.ts";
import type { AttemptSandbox, Send } from "../sandbox.ts";
import { AttemptSandboxes } from "./attempt-sandboxes.ts";
import { attemptAsCaller } from "./caller.ts";
import { Lease } from "./lease.ts";
import { prepare } from "./prepare.ts";
import { Sends } from "./sends.ts";
import { endShared, queueForShared, type SharedSandbox } from "./shared.ts";
import { type MakeFile, testMembers } from "./test-members.ts";

export async function open(attempt: Attempt, assertions: Assertions, makeFile: MakeFile): Promise<AttemptSandbox> {
  const { definition, experiment, options } = attempt.plan;
  const provider = attempt.plan.sandbox as SandboxProvider;
  const line = experiment.sandboxReuse ? queueForShared(attempt, provider) : undefined;
  let shared: SharedSandbox | undefined;
  let lease: Lease | undefined;
  let sends: Sends | undefined;
  let api: SandboxApi | undefined;
  let sandboxes: AttemptSandboxes | undefined;

  async function close(verdict: Verdict): Promise<void> {
    const keep = options.keepSandbox && options.mode === "run" && !attempt.cancelled && /failed|errored/.test(verdict);
    if (keep || attempt.signal.aborted) await sends?.ready().catch(() => {});
    await sandboxes?.close(verdict);
    // What an aborted attempt had under way could still land in the next one's workspace.
    const reusable = lease?.saved && !keep && !attempt.signal.aborted;
    const handOn = reusable && (await succeeds(api?.killProcesses()));
    if (shared) shared.lease = handOn ? lease : undefined;
    if (!handOn) await lease?.end(keep);
    sends?.diff.close();
    line?.leave();
  }

  try {
    if (line) shared = await attempt.clock.paused(attempt.phase("sandbox.wait", () => line.turn));
    lease = (await reclaim(attempt, shared?.lease)) ?? (await Lease.create(attempt, provider));
    const activity = new Sends(attempt, lease.instance.machine);
    const caller = attemptAsCaller(() => attempt, activity);
    sends = activity;
    api = sandboxApiOf(lease.instance, caller);
    sandboxes = new AttemptSandboxes(assertions, lease, activity, api.sandbox);
    const sandbox = Object.assign(api.sandbox, testMembers(sandboxes, makeFile));
    if (!lease.used) await (shared ? lease.setUpToShare() : lease.setUp(api));
    if (definition.prepare) await prepare(attempt, lease);
    const latest = (): Send => ({ index: attempt.turnRecords.length - 1, signal: attempt.signal });
    return {
      forTest: sandbox,
      forHooks: sandbox,
      forAgent: sandbox,
      duringSend: (work, send) => activity.during(work, send),
      replaySend: (place) => activity.replay(place, latest()),
      close,
    };
  } catch (error) {
    await close("errored");
    throw error;
  }
}

/** Resets a shared sandbox for its next attempt. One that the last attempt broke is given up. */
async function reclaim(attempt: Attempt, lease: Lease | undefined): Promise<Lease | undefined> {
  if (!lease) return undefined;
  lease.handTo(attempt);
  const reset = attempt.phase("sandbox.reset", () => succeeds(lease.saved?.restore()));
  if (await attempt.clock.paused(reset).catch(() => false)) return lease;
  await lease.end(false);
  return undefined;
}

export async function finish(experimentId: string | undefined): Promise<void> {
  await endShared(experimentId);
  await awaitBackground(experimentId === undefined);
}

async function succeeds(work: Promise<unknown> | undefined): Promise<boolean> {
  const [outcome] = await Promise.allSettled([work]);
  return outcome.status === "fulfilled";
}
