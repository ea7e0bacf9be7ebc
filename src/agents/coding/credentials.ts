import { UserError } from "../../model/errors.ts";
import type { Route, Vendor } from "../../protocol/calls/gateway.ts";
import { VENDORS } from "../../providers/vendors.ts";
import { registerSecret } from "../../secrets/mask.ts";
import type { CodingAgentOptions } from "./options.ts";

export interface KeySource {
  /** The variables for a key and for the endpoint that it belongs to, best first. */
  pairs: [key: string, baseUrl: string][];
  /** Names in the agent's `env` that hold its key. Any other key there is for the task's own programs. */
  ownKeys: RegExp;
  /** Names in the agent's `env` that sign the CLI in some way that the gateway cannot carry. */
  otherSignIn?: RegExp;
  /** Whether some of its providers work without a key. */
  optional?: boolean;
  /** Absent for a provider whose protocol the gateway does not speak. */
  api?: ProviderApi;
}

export interface ProviderApi {
  vendor: Vendor;
  /** Absent for a provider that is known only by the `baseUrl` it is given. */
  defaultUrl?: string;
}

export interface Credentials {
  apiKey: string | undefined;
  baseUrl: string | undefined;
  /** The variable that held the key. */
  keyEnv?: string;
  /** The agent's `env` signs it in, and the host's key is not used. */
  otherSignIn?: boolean;
}

const OPENAI_COMPATIBLE: Record<string, string> = {
  openrouter: "https://openrouter.ai/api/v1",
  groq: "https://api.groq.com/openai/v1",
  cerebras: "https://api.cerebras.ai/v1",
  deepseek: "https://api.deepseek.com",
};

/** These have protocols or sign-ins of their own, whatever their base URL. */
const NOT_CARRIED = /azure|bedrock|vertex|copilot|cohere|sagemaker|watsonx/;

/** The API of a provider, by the name that OpenCode or bub gives it. */
export function providerApi(provider: string): ProviderApi | undefined {
  const vendor = provider === "google" ? "gemini" : provider;
  if (Object.hasOwn(VENDORS, vendor))
    return { vendor: vendor as Vendor, defaultUrl: VENDORS[vendor as Vendor].defaultUrl };
  return NOT_CARRIED.test(provider) ? undefined : { vendor: "openai", defaultUrl: OPENAI_COMPATIBLE[provider] };
}

/** Pairs a key with an endpoint. A key from the host's environment never goes to an endpoint that is not its own. */
export function resolveCredentials(
  title: string,
  { pairs, ownKeys, otherSignIn, optional }: KeySource,
  { apiKey, baseUrl, env = {} }: CodingAgentOptions,
  host: Record<string, string | undefined> = process.env,
): Credentials {
  const names = Object.keys(env);
  baseUrl = pairs.map(([, name]) => env[name]).find(Boolean) ?? baseUrl;
  // What is given in `env` is for the server that the CLI would use on the host.
  const usualUrl = (): string | undefined => baseUrl ?? (host[pairs[0]?.[1] ?? ""] || undefined);
  if (names.some((name) => otherSignIn?.test(name))) return { apiKey, baseUrl: usualUrl(), otherSignIn: true };
  const own = names.find((name) => ownKeys.test(name));
  if (own) return { apiKey: env[own], baseUrl: usualUrl(), keyEnv: own };

  let keyEnv: string | undefined;
  for (const [keyName, urlName] of pairs) {
    const [key, url] = [host[keyName] || undefined, host[urlName] || undefined];
    const hasOtherKey = !key && pairs.some(([other, itsUrl]) => itsUrl === urlName && host[other]);
    if ((!key && !url) || hasOtherKey || (baseUrl && baseUrl !== url) || (apiKey && key && apiKey !== key)) continue;
    registerSecret(keyName, key);
    keyEnv = key && keyName;
    apiKey ??= key;
    baseUrl = url;
    break;
  }
  if (apiKey || baseUrl || optional) return { apiKey, baseUrl, keyEnv };
  const [name] = pairs.find(([key]) => key.endsWith("_KEY")) ?? [];
  throw new UserError(`${title} needs a key, and ${name} is not set.`, {
    code: "missing-env",
    fix: `Export it, add a line ${name}=… to the .env file in the project root, or give the agent an apiKey.`,
  });
}

/** Where the gateway sends the CLI's calls. Undefined where the CLI must sign in by itself, with what is in its `env`. */
export function upstreamsOf(
  title: string,
  source: KeySource,
  { apiKey: key, baseUrl: given, keyEnv, otherSignIn }: Credentials,
  env: CodingAgentOptions["env"] = {},
): Route["upstreams"] | undefined {
  const { api, pairs } = source;
  const baseUrl = given ?? api?.defaultUrl;
  if (api && baseUrl && !otherSignIn) {
    const bearer = keyEnv === "ANTHROPIC_AUTH_TOKEN";
    return {
      [api.vendor]: {
        baseUrl,
        key: key?.trim(),
        keyEnv: keyEnv ?? (key ? undefined : pairs.at(-1)?.[0]),
        bearer,
        needsKey: !given,
      },
    };
  }
  if (otherSignIn || !key || Object.hasOwn(env, keyEnv ?? "")) return undefined;
  throw new UserError(
    `The gateway does not know this provider of ${title}, so its key would have to go into the sandbox.`,
    {
      code: "missing-prerequisite",
      fix: "If it speaks OpenAI's protocol, give the agent its baseUrl and apiKey. To let the agent read the key, set gateway: false.",
    },
  );
}
