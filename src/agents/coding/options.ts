import * as z from "zod";
import { strict } from "../../model/parse.ts";

/** An MCP server that the CLI starts inside the sandbox, or one that it reaches over HTTP. */
export type McpServer =
  { name: string; command: string; args?: string[]; env?: Record<string, string> } | { name: string; url: string };

/** What every coding agent takes. A path starts at the project root, and a file URL works too. */
export interface CodingAgentOptions {
  /** The agent's name in reports. */
  name?: string;
  /** By default, the CLI's usual environment variable. */
  apiKey?: string;
  /** Where the model is served. A URL on the host's loopback works from inside the sandbox. */
  baseUrl?: string;
  /** The release to install. An exact one pins the agent, so that its results are carried into later runs. */
  version?: string;
  /** A copy of the CLI on the host, to use instead of installing one. */
  executable?: string | URL;
  /** More variables for the CLI. */
  env?: Record<string, string>;
}

export interface SkilledAgentOptions extends CodingAgentOptions {
  /** Folders that each hold a SKILL.md. */
  skills?: (string | URL)[];
  mcpServers?: McpServer[];
}

export interface ClaudeCodeOptions extends SkilledAgentOptions {
  /** The most model requests in one send. A send that needs more is a failed turn. */
  maxTurns?: number;
  /** Folders that each hold a Claude Code plugin. */
  plugins?: (string | URL)[];
  /** A settings.json, for hooks and anything else that it can set. */
  settingsFile?: string | URL;
}

export interface BubOptions extends CodingAgentOptions {
  /** Packages to install beside bub, written as pip takes them. */
  pythonPlugins?: string[];
}

export type AnyOptions = ClaudeCodeOptions & BubOptions;

/** The schema of the common options and of those in `more`. */
export function optionsSchema(more: readonly (keyof AnyOptions)[]): z.ZodType {
  const text = z.string().min(1);
  const path = z.union([text, z.instanceof(URL)], "expected a path or a file URL");
  const url = z.url({ protocol: /^https?$/, error: "expected a full URL, such as http://127.0.0.1:4000" });
  const env = z.record(z.string().regex(/^[A-Za-z_]\w*$/), z.string());
  const mcpServer = strict({
    name: z.string().regex(/^[\w-]+$/, "use only letters, digits, - and _"),
    command: text.optional(),
    args: z.array(z.string()).optional(),
    env: env.optional(),
    url: url.optional(),
  }).refine(
    ({ command, args, env, url }) => (url ? !command && !args && !env : command),
    "expected { name, command, args?, env? } or { name, url }",
  );
  const all = {
    name: text,
    apiKey: text,
    baseUrl: url,
    version: z.string().regex(/^\w[\w.+-]*$/, 'expected a release such as "1.2.3", or "latest"'),
    executable: path,
    env,
    skills: z.array(path),
    mcpServers: z
      .array(mcpServer)
      .refine((servers) => new Set(servers.map(({ name }) => name)).size === servers.length, "two have the same name"),
    maxTurns: z.int().positive(),
    plugins: z.array(path),
    settingsFile: path,
    pythonPlugins: z.array(z.string().regex(/^[^-\s]/, "expected a package, such as bub-web-search==0.1.1")),
  };
  const keys = ["name", "apiKey", "baseUrl", "version", "executable", "env", ...more] as const;
  return strict(Object.fromEntries(keys.map((key) => [key, all[key].optional()])));
}

export function isExactVersion(version: string | undefined): version is string {
  return /^\d+\.\d+\.\d+/.test(version ?? "");
}
