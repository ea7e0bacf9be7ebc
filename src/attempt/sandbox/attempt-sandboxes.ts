import type { Verdict } from "../../model/attempt.ts";
import { type SandboxApi, sandboxApiOf } from "../../sandbox/api.ts";
import type { NetworkedMachine } from "../../sandbox/instance.ts";
import type { SandboxProvider } from "../../sandbox/provider.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Assertions } from "../assertions.ts";
import type { Attempt } from "../attempt.ts";
import { Artifacts } from "./artifacts.ts";
import { attemptAsCaller } from "./caller.ts";
import { Lease } from "./lease.ts";
import { prepare } from "./prepare.ts";
import type { Sends } from "./sends.ts";

/** A sandbox that the agent has never been in. */
export interface FreshSandbox extends SandboxApi {
  machine: NetworkedMachine;
}

/** The sandboxes of one attempt: the agent's own, and those that are started to grade its work. */
export class AttemptSandboxes {
  readonly attempt: Attempt;
  readonly artifacts: Artifacts;
  readonly #fresh: Lease[] = [];

  constructor(
    readonly assertions: Assertions,
    readonly lease: Lease,
    readonly sends: Sends,
    readonly sandbox: Sandbox,
  ) {
    this.attempt = assertions.attempt;
    this.artifacts = new Artifacts(this.attempt);
    bySandbox.set(sandbox, this);
  }

  get machine(): NetworkedMachine {
    return this.lease.instance.machine;
  }

  /** Starts a sandbox and runs its provider's hooks. It ends with the attempt. */
  async start(provider: SandboxProvider): Promise<FreshSandbox & { lease: Lease }> {
    const lease = await Lease.create(this.attempt, provider);
    this.#fresh.push(lease);
    const api = sandboxApiOf(
      lease.instance,
      attemptAsCaller(() => this.attempt),
    );
    await lease.setUp(api);
    return { ...api, machine: lease.instance.machine, lease };
  }

  /** Starts one like the agent's, as the eval's `prepare` leaves it. */
  async startPrepared(): Promise<FreshSandbox> {
    const fresh = await this.start(this.lease.provider);
    // The same hooks ran there, so the same snapshot serves it.
    fresh.lease.setup = this.lease.setup;
    if (this.attempt.plan.definition.prepare) await prepare(this.attempt, fresh.lease);
    return fresh;
  }

  /** Stores the eval's artifacts and the refused connections, and ends all sandboxes but the agent's. It never rejects. */
  async close(verdict: Verdict): Promise<void> {
    const { artifacts } = this.attempt.plan.definition;
    if (artifacts?.length && !this.attempt.cancelled) {
      await this.attempt.teardown("sandbox.artifacts", async () => {
        for (const { instance } of [this.lease, ...this.#fresh])
          await this.artifacts.collect(instance.machine, artifacts);
      });
    }
    for (const { instance } of [this.lease, ...this.#fresh]) {
      const { network } = instance.machine;
      // Many programs probe the network and do well without it, so that is reported only where it may explain a miss.
      const unrouted = verdict === "passed" || this.attempt.cancelled ? [] : await network.takeUnrouted();
      for (const note of [...network.takeRefusals(), ...unrouted]) this.attempt.diagnostic(note);
    }
    for (const lease of this.#fresh.splice(0)) await lease.end(false);
  }
}

const bySandbox = new WeakMap<Sandbox, AttemptSandboxes>();

/** What lies behind the sandbox that an attempt's hooks and test are given. */
export function sandboxesOf(sandbox: Sandbox): AttemptSandboxes {
  const sandboxes = bySandbox.get(sandbox);
  if (!sandboxes) throw new TypeError("Expected the sandbox of an attempt.");
  return sandboxes;
}
