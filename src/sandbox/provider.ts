import { UserError } from "../model/errors.ts";
import type { Ingredients } from "../model/hash.ts";
import type { HookContext } from "../model/hooks.ts";
import { callable, parse } from "../model/parse.ts";
import type { Driver } from "./driver.ts";
import type { Networks } from "./network/setting.ts";
import type { Sandbox } from "./sandbox.ts";

export type SandboxHook = (sandbox: Sandbox, ctx: HookContext) => unknown;

/** What goes in an eval's or an experiment's `sandbox`. */
export interface SandboxProvider {
  readonly name: string;
  /**
   * @internal What a result depends on, such as the image's digest. It builds nothing. Unless `dry`, it pulls an image
   * that it cannot identify otherwise, and tells `progress` if so.
   */
  ingredients(
    environment: string | undefined,
    progress?: (message: string) => void,
    options?: { dry?: boolean },
  ): Promise<Ingredients>;
  /**
   * Gives a provider that also runs `hook` in each new sandbox.
   *
   * @example
   * dockerSandbox().setup((sandbox) => sandbox.runShell("apt-get update && apt-get install -y git", { root: true }));
   */
  setup(hook: SandboxHook): SandboxProvider;
  /** Gives a provider that also runs `hook` before each sandbox is removed. The last one added runs first. */
  teardown(hook: SandboxHook): SandboxProvider;
}

export interface ProviderParts {
  name: string;
  /** The options that the user gave, other than `network`. */
  options: Record<string, unknown>;
  /** A provider of the same kind with other options. A custom one has none. */
  remake?(options: Record<string, unknown>): SandboxProvider;
  networks: Networks;
  /** Why it cannot keep to this, as the rest of a sentence that starts with its name. */
  cannotEnforce?(networks: Networks): string | undefined;
  ingredients: SandboxProvider["ingredients"];
  /** Loaded on first use, since most runs have no sandbox. */
  driver(): Promise<Driver>;
  setups: readonly SandboxHook[];
  teardowns: readonly SandboxHook[];
}

const partsByProvider = new WeakMap<object, ProviderParts>();

export function providerOf(given: Omit<ProviderParts, "setups" | "teardowns">): SandboxProvider {
  let driver: Promise<Driver> | undefined;
  const parts: ProviderParts = { setups: [], teardowns: [], ...given, driver: () => (driver ??= given.driver()) };
  const obstacle = parts.cannotEnforce?.(parts.networks);
  if (obstacle) {
    throw new UserError(`The ${parts.name} sandbox ${obstacle}.`, {
      fix: "Leave `network` out, or use localSandbox() or dockerSandbox(), which can keep to any.",
    });
  }
  const hasNetwork = Object.values(parts.networks).some((setting) => setting !== undefined);
  const adding = (list: "setups" | "teardowns", hook: SandboxHook): SandboxProvider => {
    parse(callable, hook, `The ${parts.name} sandbox's ${list.slice(0, -1)}`);
    return providerOf({ ...parts, [list]: [...parts[list], hook] });
  };
  const provider: SandboxProvider = {
    name: parts.name,
    ingredients: async (...asked) => ({
      sandbox: parts.name,
      ...(hasNetwork && { "sandbox network": JSON.stringify(parts.networks) }),
      ...(await parts.ingredients(...asked)),
    }),
    setup: (hook) => adding("setups", hook),
    teardown: (hook) => adding("teardowns", hook),
  };
  partsByProvider.set(provider, parts);
  return provider;
}

export function isSandboxProvider(value: unknown): value is SandboxProvider {
  return partsByProvider.has(value as object);
}

export function partsOf(provider: SandboxProvider): ProviderParts {
  const parts = partsByProvider.get(provider);
  if (!parts) throw new TypeError("Expected a sandbox provider, such as localSandbox().");
  return parts;
}

/** What a provider's `environments` holds for an eval's profile. Running it on some other image would be a wrong result. */
export function forEnvironment<T>(
  factory: string,
  environments: Record<string, T> = {},
  environment: string | undefined,
): T | undefined {
  if (environment === undefined) return undefined;
  if (Object.hasOwn(environments, environment)) return environments[environment];
  const known = Object.keys(environments).join(", ") || "none";
  throw new UserError(`${factory} has no environment "${environment}". It has: ${known}.`, {
    fix: `Add it: ${factory}({ environments: { ${JSON.stringify(environment)}: … } })`,
  });
}
