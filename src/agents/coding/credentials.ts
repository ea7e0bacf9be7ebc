import { UserError } from "../../model/errors.ts";
import { registerSecret } from "../../secrets/mask.ts";
import type { CodingAgentOptions } from "./options.ts";

export interface KeySource {
  /** The host's variables for a key and for the endpoint that it belongs to, best first. */
  pairs: [key: string, baseUrl: string][];
  /** Names in the agent's `env` that sign the CLI in some other way. */
  ownSignIn: RegExp;
  /** Whether some of its providers work without a key. */
  optional?: boolean;
}

export interface Credentials {
  apiKey: string | undefined;
  baseUrl: string | undefined;
}

/** Pairs a key with an endpoint. A key from the host's environment never goes to an endpoint that is not its own. */
export function resolveCredentials(
  title: string,
  { pairs, ownSignIn, optional }: KeySource,
  { apiKey, baseUrl, env = {} }: CodingAgentOptions,
  host: Record<string, string | undefined> = process.env,
): Credentials {
  if (Object.keys(env).some((name) => ownSignIn.test(name))) return { apiKey, baseUrl };
  for (const [keyName, urlName] of pairs) {
    const [key, url] = [host[keyName] || undefined, host[urlName] || undefined];
    if ((!key && !url) || (baseUrl && baseUrl !== url) || (apiKey && key && apiKey !== key)) continue;
    registerSecret(keyName, key);
    apiKey ??= key;
    baseUrl = url;
    break;
  }
  // A local server needs no key, but the CLIs do not start without one.
  if (baseUrl) return { apiKey: apiKey ?? "none", baseUrl };
  if (apiKey || optional) return { apiKey, baseUrl };
  const [name] = pairs[0] ?? [];
  throw new UserError(`${title} needs a key, and ${name} is not set.`, {
    code: "missing-env",
    fix: `Export it, add a line ${name}=… to the .env file in the project root, or give the agent an apiKey.`,
  });
}
