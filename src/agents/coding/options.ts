import * as z from "zod";
import type { GatewayOptions } from "../../model/gateway.ts";
import { strict } from "../../model/parse.ts";
import { HeaderMap } from "../built-in/endpoint.ts";

/** An MCP server that the CLI starts inside the sandbox, or one that it reaches over HTTP. */
export type McpServer =
  | { name: string; command: string; args?: string[]; env?: Record<string, string> }
  | { name: string; url: string; headers?: Record<string, string>; transport?: "http" | "sse" };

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
  /** More arguments for the CLI. */
  args?: string[];
  /** Standing instructions, as text. The agent reads them as its user's own, outside the workspace. */
  instructions?: string;
  /** With `false`, the CLI calls its model directly, and can read the key. */
  gateway?: boolean | Pick<GatewayOptions, "reuse">;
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
    headers: HeaderMap.optional(),
    transport: z.enum(["http", "sse"]).optional(),
  }).refine(
    ({ command, args, env, url, headers, transport }) =>
      url ? !command && !args && !env : command && !headers && !transport,
    "expected { name, command, args?, env? } or { name, url, headers?, transport? }",
  );
  const all = {
    name: text,
    apiKey: text,
    baseUrl: url,
    version: z.string().regex(/^\w[\w.+-]*$/, 'expected a release such as "1.2.3", or "latest"'),
    executable: path,
    env,
    args: z.array(z.string()),
    instructions: text,
    gateway: z.union([z.boolean(), strict({ reuse: z.boolean().optional() })], "expected true, false or { reuse }"),
    skills: z.array(path),
    mcpServers: z
      .array(mcpServer)
      .refine((servers) => new Set(servers.map(({ name }) => name)).size === servers.length, "two have the same name"),
    maxTurns: z.int().positive(),
    plugins: z.array(path),
    settingsFile: path,
    pythonPlugins: z.array(z.string().regex(/^[^-\s]/, "expected a package, such as bub-web-search==0.1.1")),
  };
  const keys = [
    "name",
    "apiKey",
    "baseUrl",
    "version",
    "executable",
    "env",
    "args",
    "instructions",
    "gateway",
    ...more,
  ] as const;
  return strict(Object.fromEntries(keys.map((key) => [key, all[key].optional()])));
}

export function isExactVersion(version: string | undefined): version is string {
  return /^\d+\.\d+\.\d+/.test(version ?? "");
}
