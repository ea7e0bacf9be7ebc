// How a CLI gets to its model: through the gateway, or with a sign-in of its own.
import { UserError } from "../../model/errors.ts";
import type { AttemptContext } from "../../model/hooks.ts";
import { VENDORS } from "../../providers/vendors.ts";
import { loopbackAddress, reachHost } from "../../sandbox/host-port.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Cli, Prepared } from "./cli.ts";
import { type Credentials, resolveCredentials } from "./credentials.ts";
import type { LocalFiles } from "./local-files.ts";
import type { AnyOptions } from "./options.ts";

/** Recordings may answer every call, and then neither a key nor a server is needed. */
const reuses = ({ gateway }: AnyOptions): boolean => typeof gateway === "object" && gateway.reuse === true;

export function credentialsOf(
  cli: Cli,
  model: string | undefined,
  options: AnyOptions,
  { settings }: LocalFiles,
): Credentials {
  const source = cli.keySource(model);
  // Claude Code's settings win over its environment, so the gateway cannot stand in for what they set.
  const { env = {}, apiKeyHelper } = Object(settings);
  const signsIn = (name: string): boolean =>
    source.pairs.flat().includes(name) || source.otherSignIn?.test(name) === true;
  const bySettings = Boolean(apiKeyHelper) || Object.keys(env).some(signsIn);
  const credentials = resolveCredentials(
    cli.title,
    { ...source, optional: source.optional || bySettings || reuses(options) },
    options,
  );
  return bySettings ? { ...credentials, otherSignIn: true } : credentials;
}

export async function signInOf(
  cli: Cli,
  options: AnyOptions,
  files: LocalFiles,
  sandbox: Sandbox,
  { gateway, model }: AttemptContext,
): Promise<Pick<Prepared, "credentials" | "baseUrl" | "env">> {
  const { api, pairs, ownKeys } = cli.keySource(model);
  const credentials = credentialsOf(cli, model, options, files);
  const { baseUrl } = credentials;
  // The URL is given in the form that works from inside.
  const variables = Object.entries(options.env ?? {}).filter(([name]) => !pairs.some(([, url]) => url === name));
  if (!gateway || !api) {
    const inside = baseUrl ? await reach(sandbox, baseUrl) : undefined;
    if (!baseUrl && api?.defaultUrl) await reachHost(sandbox, api.defaultUrl);
    return { credentials, baseUrl: inside, env: Object.fromEntries(variables) };
  }
  if (baseUrl && !reuses(options)) await requireListening(baseUrl);
  const env = Object.fromEntries(variables.filter(([name]) => !ownKeys.test(name)));
  return { credentials: undefined, baseUrl: (await reachHost(sandbox, gateway.url)) + VENDORS[api.vendor].path, env };
}

export async function reach(sandbox: Sandbox, url: string): Promise<string> {
  await requireListening(url);
  return reachHost(sandbox, url);
}

/** A CLI would retry a local server that is not running for minutes, so that is checked here. */
async function requireListening(url: string): Promise<void> {
  const address = loopbackAddress(url);
  if (address) {
    const socket = await Bun.connect({ ...address, socket: { data() {} } }).catch((cause) => {
      throw new UserError(`Cannot reach ${url}: the connection was refused.`, {
        code: "unreachable",
        fix: "Start that server, or correct the agent's URL. niceeval does not start it for you.",
        cause,
      });
    });
    socket.end();
  }
}
