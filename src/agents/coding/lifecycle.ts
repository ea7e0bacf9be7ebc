import { basename } from "node:path";
import { UserError } from "../../model/errors.ts";
import type { Ingredients } from "../../model/hash.ts";
import type { AttemptContext } from "../../model/hooks.ts";
import { installing } from "../../sandbox/api.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Agent } from "../agent.ts";
import { digest } from "../built-in/options.ts";
import { type TaskEquipment, taskEquipment } from "../equipment.ts";
import type { Cli, Prepared } from "./cli.ts";
import { upstreamsOf } from "./credentials.ts";
import { readExistingConfig } from "./existing-config.ts";
import { type LocalFiles, readLocalFiles } from "./local-files.ts";
import type { AnyOptions, McpServer } from "./options.ts";
import { detectPlatform, missingProgram } from "./platform.ts";
import { credentialsOf, reach, signInOf } from "./sign-in.ts";
import { runTurn } from "./turn.ts";

export type Lifecycle = Required<Pick<Agent, "ingredients" | "upstreams" | "setup" | "send" | "teardown">>;

/** The hooks of an agent that is a CLI in a sandbox. */
export async function lifecycle(cli: Cli, options: AnyOptions, root: string): Promise<Lifecycle> {
  const files = await readLocalFiles(options, root);
  const sandboxes = new Map<string, Promise<Prepared>>();
  const prepared = (sandbox: Sandbox, ctx: AttemptContext): Promise<Prepared> =>
    sandboxes.getOrInsertComputed(sandbox.sandboxId, () => prepare(cli, options, files, sandbox, ctx));
  return {
    ingredients: () => ({ ...settingsOf(cli, options), ...files.ingredients }),
    async upstreams(model) {
      const source = cli.keySource(model);
      return upstreamsOf(cli.title, source, credentialsOf(cli, model, options, files), options.env);
    },
    setup: prepared,
    send: async (input, ctx) => runTurn(cli, await prepared(ctx.sandbox, ctx), input, ctx),
    teardown: (sandbox) => sandboxes.delete(sandbox.sandboxId),
  };
}

function settingsOf(cli: Cli, options: AnyOptions): Ingredients {
  const { version, baseUrl, env, mcpServers, maxTurns, pythonPlugins, args, instructions } = options;
  const hostUrls = [...new Set(cli.keySource(undefined).pairs.map(([, name]) => name))].map(
    (name) => process.env[name] ?? "",
  );
  const settings = {
    baseUrl: baseUrl ?? (hostUrls.join("") || undefined),
    env,
    mcpServers,
    maxTurns,
    pythonPlugins,
    args,
    instructions,
  };
  const given = Object.entries(settings).filter(([, value]) => value !== undefined);
  return {
    cli: `${cli.title} ${version ?? cli.testedVersion}`,
    ...Object.fromEntries(given.map(([name, value]) => [name, digest(value)])),
  };
}

/** The task's own servers, less those whose name the agent has too. */
function taskServers(cli: Cli, { mcpServers, skillsDir }: TaskEquipment, own: McpServer[]): McpServer[] {
  const added = mcpServers.filter(({ name }) => !own.some((server) => server.name === name));
  const transportOf = (server: McpServer): Cli["mcpTransports"][number] =>
    "url" in server ? (server.transport ?? "http") : "stdio";
  const unusable = [...own, ...added].find((server) => !cli.mcpTransports.includes(transportOf(server)));
  const what = unusable
    ? `the MCP server ${unusable.name}, which speaks ${transportOf(unusable)}`
    : skillsDir && !cli.skillsFolder && "the task's skills";
  if (what)
    throw new UserError(`${cli.title} cannot use ${what}.`, {
      code: "unsupported-task",
      fix: "Use another agent for it.",
    });
  return added;
}

async function prepare(
  cli: Cli,
  options: AnyOptions,
  files: LocalFiles,
  sandbox: Sandbox,
  ctx: AttemptContext,
): Promise<Prepared> {
  const equipment = taskEquipment(sandbox);
  const own = options.mcpServers ?? [];
  const servers = [...own, ...taskServers(cli, equipment, own)];
  const commands = servers.flatMap((server) => ("command" in server ? server.command : []));
  const platform = await detectPlatform(sandbox, ["python3", ...commands]);
  // Most CLIs go on without a server that does not start, and the eval would blame the agent.
  for (const server of servers) {
    if ("command" in server && platform.missing.includes(server.command)) {
      throw missingProgram(server.command, `The MCP server ${server.name}`);
    }
  }

  const { home } = platform;
  const folder = `${home}/.niceeval`;
  const version = options.version ?? cli.testedVersion;
  const [command, plugins, mcpServers, signIn, existingConfig] = await Promise.all([
    installing(sandbox, cli.title, cli.install({ sandbox, platform, ctx, options, files, version })),
    Promise.all(
      files.plugins.map(async (plugin, index) => {
        const inside = `${folder}/plugins/${index}/${basename(plugin)}`;
        await sandbox.uploadDirectory(plugin, inside);
        return inside;
      }),
    ),
    Promise.all(
      servers.map(async (server) =>
        "url" in server && own.includes(server) ? { ...server, url: await reach(sandbox, server.url) } : server,
      ),
    ),
    signInOf(cli, options, files, sandbox, ctx),
    readExistingConfig(cli, sandbox, home),
    options.instructions && sandbox.writeFiles({ [`${home}/${cli.instructionsFile}`]: options.instructions }),
    equipment.skillsDir &&
      sandbox.runCommand(
        "sh",
        [
          "-c",
          COPY_SKILLS,
          "sh",
          equipment.skillsDir,
          `${home}/${cli.skillsFolder}`,
          ...files.skills.map(({ name }) => name),
        ],
        { check: true },
      ),
    ...files.skills.map(async (skill) => {
      const inside = `${home}/${cli.skillsFolder}/${skill.name}`;
      await sandbox.uploadDirectory(skill.folder, inside);
      await sandbox.writeFiles({ [`${inside}/SKILL.md`]: skill.text });
    }),
  ]);
  return { command, home, folder, plugins, mcpServers, existingConfig, options, files, ...signIn };
}

/** The agent's own skills, whose names follow the two folders, win over the task's. */
const COPY_SKILLS = `from=$1 to=$2; shift 2; mkdir -p "$to"; cd "$from" || exit
for skill in */; do case " $* " in *" \${skill%/} "*) ;; *) [ ! -d "$skill" ] || cp -R "./\${skill%/}" "$to" || exit ;; esac; done`;
