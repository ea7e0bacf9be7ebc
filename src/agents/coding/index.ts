import { parse } from "../../model/parse.ts";
import {
  registerEmbeddedSecrets,
  registerEnvSecrets,
  registerHeaderSecrets,
  registerSecret,
} from "../../secrets/mask.ts";
import type { Agent } from "../agent.ts";
import type { Cli } from "./cli.ts";
import type { Lifecycle } from "./lifecycle.ts";
import {
  type AnyOptions,
  type BubOptions,
  type ClaudeCodeOptions,
  isExactVersion,
  optionsSchema,
  type SkilledAgentOptions,
} from "./options.ts";

export type { BubOptions, ClaudeCodeOptions, CodingAgentOptions, McpServer, SkilledAgentOptions } from "./options.ts";
export * as shared from "./shared.ts";

/**
 * Claude Code, run unattended in the sandbox.
 *
 * @example
 * defineExperiment({ agent: claudeCodeAgent({ skills: ["skills/dates"] }), sandbox: localSandbox() });
 */
export function claudeCodeAgent(options: ClaudeCodeOptions = {}): Agent {
  const more = ["skills", "mcpServers", "maxTurns", "plugins", "settingsFile"] as const;
  return codingAgent("claudeCodeAgent", "claude-code", options, more, () => import("./claude-code.ts"));
}

/**
 * The Codex CLI, run unattended in the sandbox.
 *
 * @example
 * defineExperiment({ agent: codexAgent(), model: "gpt-5.5", sandbox: dockerSandbox() });
 */
export function codexAgent(options: SkilledAgentOptions = {}): Agent {
  const agent = codingAgent("codexAgent", "codex", options, ["skills", "mcpServers"], () => import("./codex.ts"));
  return { ...agent, spanMapper: dropInternals };
}

/**
 * OpenCode, run unattended in the sandbox. The experiment's `model` is `provider/model`.
 *
 * @example
 * defineExperiment({ agent: openCodeAgent(), model: "anthropic/claude-sonnet-4-5", sandbox: localSandbox() });
 */
export function openCodeAgent(options: SkilledAgentOptions = {}): Agent {
  const more = ["skills", "mcpServers"] as const;
  const agent = codingAgent("openCodeAgent", "opencode", options, more, () => import("./opencode.ts"));
  return { ...agent, spanMapper: dropInternals };
}

/**
 * Gemini CLI, run unattended in a sandbox that has Node.js.
 *
 * @example
 * defineExperiment({ agent: geminiAgent(), model: "gemini-2.5-pro", sandbox: dockerSandbox() });
 */
export function geminiAgent(options: SkilledAgentOptions = {}): Agent {
  return codingAgent("geminiAgent", "gemini", options, ["skills", "mcpServers"], () => import("./gemini.ts"));
}

/**
 * bub, run unattended in a sandbox that has Python 3.12 and pip. The experiment's `model` is `provider:model`.
 *
 * @example
 * const sandbox = dockerSandbox({ source: { type: "image", image: "python:3.13-slim" } });
 * defineExperiment({ agent: bubAgent(), model: "openai:gpt-5.5", sandbox });
 */
export function bubAgent(options: BubOptions = {}): Agent {
  return codingAgent("bubAgent", "bub", options, ["pythonPlugins"], () => import("./bub.ts"));
}

/** Codex and OpenCode trace their own functions, in hundreds of spans a turn. */
const dropInternals: Agent["spanMapper"] = ({ operation }) => (operation ? undefined : null);

function codingAgent(
  factory: string,
  name: string,
  options: AnyOptions,
  more: readonly (keyof AnyOptions)[],
  load: () => Promise<{ cli: Cli }>,
): Agent {
  parse(optionsSchema(more), options, factory);
  registerSecret(`${name}.apiKey`, options.apiKey);
  registerEnvSecrets({ ...options.env, baseUrl: options.baseUrl });
  for (const server of options.mcpServers ?? []) {
    if ("url" in server) {
      registerEmbeddedSecrets(server.name, server.url);
      registerHeaderSecrets(server.headers ?? {});
    } else for (const [variable, value] of Object.entries(server.env ?? {})) registerSecret(variable, value);
  }

  const root = process.cwd();
  let loaded: Promise<Lifecycle> | undefined;
  const body = (): Promise<Lifecycle> => {
    loaded ??= Promise.all([import("./lifecycle.ts"), load()]).then(([{ lifecycle }, { cli }]) =>
      lifecycle(cli, options, root),
    );
    return loaded;
  };
  return {
    kind: "sandbox-agent",
    name: options.name ?? name,
    version: isExactVersion(options.version) ? options.version : undefined,
    tracing: true,
    gateway: options.gateway ?? true,
    upstreams: async (model) => (await body()).upstreams(model),
    ingredients: async () => (await body()).ingredients(),
    setup: async (sandbox, ctx) => (await body()).setup(sandbox, ctx),
    send: async (input, ctx) => (await body()).send(input, ctx),
    teardown: async (sandbox, ctx) => (await body()).teardown(sandbox, ctx),
  };
}
