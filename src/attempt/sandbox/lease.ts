// One sandbox from its creation to its removal, whether one attempt uses it or many do in turn.
import { formatLocator } from "../../model/locator.ts";
import { type SandboxApi, sandboxApiOf } from "../../sandbox/api.ts";
import type { Instance } from "../../sandbox/instance.ts";
import { type SavedWorkspace, saveWorkspace } from "../../sandbox/layer.ts";
import { partsOf, type SandboxProvider } from "../../sandbox/provider.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { inBackground, takeInstance } from "../../sandbox/spares.ts";
import type { Attempt } from "../attempt.ts";
import { attemptAsCaller } from "./caller.ts";
import { untimedPhase } from "./untimed.ts";

/** It takes in the build of an image, for which a provider has a shorter limit of its own. */
const CREATE_LIMIT_MS = 3 * 60 * 60_000;

export class Lease {
  /** How `sandbox.setup` left the workspace, for `sandboxReuse`. */
  saved: SavedWorkspace | undefined;
  /** An earlier attempt has had it. */
  used = false;
  /** What `sandbox.setup` did: a hash of its calls, and the host files that it used. */
  setup: { calls: string; files: Record<string, string> } | undefined;
  /** What the provider's hooks are given, from when setup is entered. */
  #forHooks: Sandbox | undefined;

  private constructor(
    readonly provider: SandboxProvider,
    readonly instance: Instance,
    /** The latest to use it. */
    public attempt: Attempt,
  ) {}

  static async create(attempt: Attempt, provider: SandboxProvider): Promise<Lease> {
    const { job, plan, signal } = attempt;
    const request = {
      environment: plan.definition.environment,
      keepable: plan.options.keepSandbox,
      signal,
      progress: (message: string) => attempt.progress(message),
    };
    const labels = { experimentId: job.experimentId, evalId: job.evalId };
    const take = (): Promise<Instance> => takeInstance(provider, request, labels);
    return new Lease(provider, await untimedPhase(attempt, "sandbox.create", CREATE_LIMIT_MS, take), attempt);
  }

  handTo(attempt: Attempt): void {
    this.attempt = attempt;
    this.used = true;
    // Its result depends on them as much as the first attempt's does.
    if (this.setup) attempt.files = { ...attempt.files, ...this.setup.files };
    this.instance.label({ evalId: attempt.job.evalId });
  }

  async setUp({ sandbox, hashCalls }: SandboxApi): Promise<void> {
    const { attempt } = this;
    const { setups } = partsOf(this.provider);
    this.#forHooks = sandbox;
    if (setups.length === 0) return;
    const calls = await attempt.phase("sandbox.setup", () =>
      hashCalls(async () => {
        for (const hook of setups) await hook(sandbox, attempt.context());
      }),
    );
    this.setup = { calls, files: { ...attempt.files } };
  }

  /** The hooks get an object of their own, since what they start must outlive the first attempt. */
  async setUpToShare(): Promise<void> {
    const user = attemptAsCaller(() => this.attempt);
    await this.setUp(sandboxApiOf(this.instance, user));
    this.saved = await this.attempt.clock.paused(saveWorkspace(this.instance.machine));
  }

  /** Runs the teardown hooks, each whatever the one before did. Removal goes on in the background. */
  async end(keep: boolean): Promise<void> {
    const { attempt, instance } = this;
    const forHooks = this.#forHooks;
    for (const hook of forHooks ? partsOf(this.provider).teardowns.toReversed() : []) {
      await attempt.teardown("sandbox.teardown", (ctx) => hook(forHooks as Sandbox, ctx));
    }
    this.saved?.close();
    if (!keep) return inBackground(instance.remove());
    const { experimentId, evalId } = attempt.job;
    const locator = formatLocator(attempt.job.locator);
    inBackground(instance.keep({ experimentId, evalId, locator }));
    const message = `Its sandbox was kept. To look inside: niceeval sandbox enter ${locator}`;
    attempt.diagnostic({ code: "sandbox-kept", level: "info", message });
  }
}
