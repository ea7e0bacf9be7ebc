import { basename } from "node:path";
import { UserError } from "../../model/errors.ts";
import type { Ingredients } from "../../model/hash.ts";
import type { AttemptContext } from "../../model/hooks.ts";
import { loopbackAddress, reachHost } from "../../sandbox/host-port.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { installing } from "../../sandbox/surface.ts";
import type { Agent } from "../agent.ts";
import { digest } from "../built-in/options.ts";
import type { Cli, Prepared } from "./cli.ts";
import { resolveCredentials } from "./credentials.ts";
import { type LocalFiles, readLocalFiles } from "./local-files.ts";
import { missingProgram, survey } from "./machine.ts";
import type { AnyOptions } from "./options.ts";
import { runTurn } from "./turn.ts";

export type Lifecycle = Required<Pick<Agent, "ingredients" | "setup" | "send" | "teardown">>;

/** The hooks of an agent that is a CLI in a sandbox. */
export async function lifecycle(cli: Cli, options: AnyOptions, root: string): Promise<Lifecycle> {
  const files = await readLocalFiles(options, root);
  const sandboxes = new Map<string, Promise<Prepared>>();
  const prepared = (sandbox: Sandbox, ctx: AttemptContext): Promise<Prepared> =>
    sandboxes.getOrInsertComputed(sandbox.sandboxId, () => prepare(cli, options, files, sandbox, ctx));
  return {
    ingredients: () => ({ ...settingsOf(cli, options), ...files.ingredients }),
    setup: prepared,
    send: async (input, ctx) => runTurn(cli, await prepared(ctx.sandbox, ctx), input, ctx),
    teardown: (sandbox) => sandboxes.delete(sandbox.sandboxId),
  };
}

function settingsOf(cli: Cli, options: AnyOptions): Ingredients {
  const { version, baseUrl, env, mcpServers, maxTurns, pythonPlugins } = options;
  const hostUrls = cli.keySource(undefined).pairs.map(([, name]) => process.env[name] ?? "");
  const settings = { baseUrl: baseUrl ?? (hostUrls.join("") || undefined), env, mcpServers, maxTurns, pythonPlugins };
  const given = Object.entries(settings).filter(([, value]) => value !== undefined);
  return {
    cli: `${cli.title} ${version ?? cli.testedVersion}`,
    ...Object.fromEntries(given.map(([name, value]) => [name, digest(value)])),
  };
}

async function prepare(
  cli: Cli,
  options: AnyOptions,
  files: LocalFiles,
  sandbox: Sandbox,
  ctx: AttemptContext,
): Promise<Prepared> {
  const { apiKey, baseUrl } = resolveCredentials(cli.title, cli.keySource(ctx.model), options);
  const servers = options.mcpServers ?? [];
  const commands = servers.flatMap((server) => ("command" in server ? server.command : []));
  const machine = await survey(sandbox, ["python3", ...commands]);
  // Most CLIs go on without a server that does not start, and the eval would blame the agent.
  for (const server of servers) {
    if ("command" in server && machine.missing.includes(server.command)) {
      throw missingProgram(server.command, `The MCP server ${server.name}`);
    }
  }

  const { home } = machine;
  const folder = `${home}/.niceeval`;
  const version = options.version ?? cli.testedVersion;
  const [command, plugins, mcpServers, url] = await Promise.all([
    installing(sandbox, cli.title, cli.install({ sandbox, machine, ctx, options, files, version })),
    Promise.all(
      files.plugins.map(async (plugin, index) => {
        const inside = `${folder}/plugins/${index}/${basename(plugin)}`;
        await sandbox.uploadDirectory(plugin, inside);
        return inside;
      }),
    ),
    Promise.all(
      servers.map(async (server) => ("url" in server ? { ...server, url: await reach(sandbox, server.url) } : server)),
    ),
    baseUrl && reach(sandbox, baseUrl),
    ...files.skills.map(async (skill) => {
      const inside = `${home}/${cli.skillsFolder}/${skill.name}`;
      await sandbox.uploadDirectory(skill.folder, inside);
      await sandbox.writeFiles({ [`${inside}/SKILL.md`]: skill.text });
    }),
  ]);
  return { command, home, folder, plugins, mcpServers, apiKey, baseUrl: url, options, files };
}

/** A CLI would retry a local server that is not running for minutes, so that is checked here. */
async function reach(sandbox: Sandbox, url: string): Promise<string> {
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
  return reachHost(sandbox, url);
}
