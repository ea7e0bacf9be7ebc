import { UserError } from "../model/errors.ts";
import type { Ingredients } from "../model/hash.ts";
import type { HookContext } from "../model/hooks.ts";
import { callable, parse } from "../model/parse.ts";
import type { Driver } from "./driver.ts";
import type { Sandbox } from "./sandbox.ts";

export type SandboxHook = (sandbox: Sandbox, ctx: HookContext) => unknown;

/** What goes in an eval's or an experiment's `sandbox`. */
export interface SandboxProvider {
  readonly name: string;
  /** @internal What a result depends on, such as the image's id. It may pull that image, and tells `progress` if so. */
  ingredients(environment: string | undefined, progress?: (message: string) => void): Promise<Ingredients>;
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
  ingredients(environment: string | undefined, progress?: (message: string) => void): Promise<Ingredients>;
  /** Loaded on first use, since most runs have no sandbox. */
  driver(): Promise<Driver>;
  setups: readonly SandboxHook[];
  teardowns: readonly SandboxHook[];
}

const partsByProvider = new WeakMap<object, ProviderParts>();

export function providerOf(given: Omit<ProviderParts, "setups" | "teardowns">): SandboxProvider {
  const parts: ProviderParts = { setups: [], teardowns: [], ...given };
  const adding = (list: "setups" | "teardowns", hook: SandboxHook): SandboxProvider => {
    parse(callable, hook, `The ${parts.name} sandbox's ${list.slice(0, -1)}`);
    return providerOf({ ...parts, [list]: [...parts[list], hook] });
  };
  const provider: SandboxProvider = {
    name: parts.name,
    ingredients: async (environment, progress) => ({
      sandbox: parts.name,
      ...(await parts.ingredients(environment, progress)),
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
