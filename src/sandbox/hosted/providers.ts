import * as z from "zod";
import { UserError } from "../../model/errors.ts";
import { parse, strict } from "../../model/parse.ts";
import { registerSecret } from "../../secrets/mask.ts";
import { modeOf, type NetworkSetting, type Networks, networkField } from "../network/setting.ts";
import { forEnvironment, type ProviderParts, providerOf, type SandboxProvider } from "../provider.ts";

const text = z.string().min(1).optional();
const common = {
  environments: z.record(z.string(), z.string().min(1)).optional(),
  network: networkField,
  timeoutMs: z
    .number()
    .positive()
    .default(45 * 60_000),
};

function hostedParts(
  { network: _, ...options }: VercelSandboxOptions | E2bSandboxOptions,
  own: Networks["own"],
): Pick<ProviderParts, "options" | "networks" | "cannotEnforce"> {
  const cannotEnforce = (networks: Networks): string | undefined =>
    modeOf(networks) === "host" ? "runs on another machine, so it cannot share this one's network" : undefined;
  return { options, networks: { own }, cannotEnforce };
}

function noCredentials(factory: string, what: string): UserError {
  return new UserError(`${factory} has no credentials.`, {
    code: "missing-env",
    fix: `Set ${what}, in the environment or in the project's .env file.`,
  });
}

export interface VercelSandboxOptions {
  /** Such as `vercel/sandbox/node:24`. By default, Vercel's own choice. */
  image?: string;
  /** The image for each `environment` that evals name. */
  environments?: Record<string, string>;
  /** By default the public internet. */
  network?: Exclude<NetworkSetting, "host">;
  vcpus?: number;
  /** When Vercel ends the sandbox, whatever it is doing. By default after 45 minutes. */
  timeoutMs?: number;
  /** By default `VERCEL_TOKEN`. Without one, `VERCEL_OIDC_TOKEN` is used. */
  token?: string;
  /** By default `VERCEL_TEAM_ID`. */
  teamId?: string;
  /** By default `VERCEL_PROJECT_ID`. */
  projectId?: string;
  /** Where Vercel's API is, as behind a proxy. */
  apiUrl?: string;
}

const vercelSchema = strict({
  ...common,
  image: text,
  vcpus: z.int().positive().optional(),
  token: text,
  teamId: text,
  projectId: text,
  apiUrl: z.url().optional(),
});

/**
 * Runs commands in a Vercel Sandbox.
 *
 * @example
 * export default defineExperiment({ agent, sandbox: vercelSandbox({ image: "vercel/sandbox/node:24" }) });
 */
export function vercelSandbox(options: VercelSandboxOptions = {}): SandboxProvider {
  const { environments, network, timeoutMs, vcpus, apiUrl, ...given } = parse(vercelSchema, options, "vercelSandbox");
  const image = (environment: string | undefined): string | undefined =>
    forEnvironment("vercelSandbox", environments, environment) ?? given.image;
  return providerOf({
    name: "vercel",
    ...hostedParts(options, network),
    remake: vercelSandbox,
    ingredients: async (environment) => ({
      "sandbox options": JSON.stringify({ image: image(environment), vcpus }),
    }),
    async driver() {
      const { env } = process;
      const { token = env.VERCEL_TOKEN, teamId = env.VERCEL_TEAM_ID, projectId = env.VERCEL_PROJECT_ID } = given;
      registerSecret("VERCEL_TOKEN", token);
      const credentials = token && teamId && projectId ? { token, teamId, projectId } : undefined;
      // Left to itself, the SDK would start an interactive login.
      if (!credentials && !env.VERCEL_OIDC_TOKEN) {
        throw noCredentials(
          "vercelSandbox",
          "VERCEL_TOKEN, VERCEL_TEAM_ID and VERCEL_PROJECT_ID, or VERCEL_OIDC_TOKEN",
        );
      }
      // Bun puts its own `undici` in place of the package. The SDK constructs this class as it loads, and Bun ignores it.
      require("undici").Dispatcher1Wrapper ??= class {};
      return (await import("./vercel.ts")).vercelDriver({ image, timeoutMs, vcpus, apiUrl, credentials });
    },
  });
}

export interface E2bSandboxOptions {
  /** By default `base`. */
  template?: string;
  /** The template for each `environment` that evals name. */
  environments?: Record<string, string>;
  /** By default the public internet. */
  network?: Exclude<NetworkSetting, "host">;
  /** When E2B ends the sandbox, whatever it is doing. By default after 45 minutes. */
  timeoutMs?: number;
  /** By default `E2B_API_KEY`. */
  apiKey?: string;
}

const e2bSchema = strict({ ...common, template: z.string().min(1).default("base"), apiKey: text });

/**
 * Runs commands in an E2B sandbox. The SDK's own variables, such as `E2B_DOMAIN`, are honoured.
 *
 * @example
 * export default defineExperiment({ agent, sandbox: e2bSandbox({ template: "my-template" }) });
 */
export function e2bSandbox(options: E2bSandboxOptions = {}): SandboxProvider {
  const { environments, network, timeoutMs, ...given } = parse(e2bSchema, options, "e2bSandbox");
  const template = (environment: string | undefined): string =>
    forEnvironment("e2bSandbox", environments, environment) ?? given.template;
  return providerOf({
    name: "e2b",
    ...hostedParts(options, network),
    remake: e2bSandbox,
    ingredients: async (environment) => ({
      "sandbox options": JSON.stringify({ template: template(environment) }),
    }),
    async driver() {
      const { apiKey = process.env.E2B_API_KEY } = given;
      if (!apiKey) throw noCredentials("e2bSandbox", "E2B_API_KEY");
      registerSecret("E2B_API_KEY", apiKey);
      return (await import("./e2b.ts")).e2bDriver({ template, timeoutMs, apiKey });
    },
  });
}
