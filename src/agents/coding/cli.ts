import type { AttemptContext } from "../../model/hooks.ts";
import type { Turn } from "../../model/turn.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { AgentContext } from "../agent.ts";
import type { FrameReducer } from "../streams/reducer.ts";
import type { Credentials, KeySource } from "./credentials.ts";
import type { LocalFiles } from "./local-files.ts";
import type { AnyOptions, McpServer } from "./options.ts";
import type { Platform } from "./platform.ts";

/** All that differs between one coding agent's CLI and another's. */
export interface Cli {
  title: string;
  /** The release that these formats were checked against, installed when the options name none. */
  testedVersion: string;
  /** Where it looks for the user's skills, from the home folder. */
  skillsFolder?: string;
  /** Where it looks for the user's standing instructions, from the home folder. */
  instructionsFile: string;
  /** The file that `launch` writes its settings to, from the home folder. */
  configFile?: { path: string; parse(text: string): unknown };
  /** The kinds of MCP server that it can use. */
  mcpTransports: readonly ("stdio" | "http" | "sse")[];
  takesReasoningEffort: boolean;
  /** Without a model, all the variables that it might use. */
  keySource(model: string | undefined): KeySource;
  /** Makes it available in the sandbox, and gives the words that start it. */
  install(place: InstallContext): Promise<string[]>;
  launch(send: Send): Launch | Promise<Launch>;
  /** The fault that this line of its output shows, if going on would only waste minutes or money. */
  fatalError?(frame: unknown, send: Send): Error | undefined;
  /** The MCP server that it went on without, for a CLI that says so only in passing. */
  deadServer?(stderr: string, send: Send): string | undefined | Promise<string | undefined>;
  /** Reads what it prints, as it prints it. */
  reducer(send: Send): FrameReducer;
  /** Makes the turn from the JSON lines that it printed, and from the files that it keeps. */
  read(frames: unknown[], send: Send): Promise<Turn>;
}

/** Where a CLI is being installed. */
export interface InstallContext {
  sandbox: Sandbox;
  platform: Platform;
  ctx: AttemptContext;
  options: AnyOptions;
  files: LocalFiles;
  version: string;
}

/** A sandbox that is ready for a CLI. Its URLs work from inside. */
export interface Prepared {
  /** The CLI's own sign-in, where the gateway does not carry it. */
  credentials: Credentials | undefined;
  baseUrl: string | undefined;
  /** The agent's `env`, without the key and the URL that the gateway stands in for. */
  env: Record<string, string>;
  command: string[];
  home: string;
  /** A folder for configuration, outside the workspace. */
  folder: string;
  /** Paths inside the sandbox. */
  plugins: string[];
  mcpServers: McpServer[];
  /** What the CLI's `configFile` held before the first turn. */
  existingConfig: unknown;
  options: AnyOptions;
  files: LocalFiles;
}

export interface Send extends Prepared {
  /** The gateway's token for this turn, or else the real key. */
  apiKey: string | undefined;
  prompt: string;
  ctx: AgentContext;
}

export interface Launch {
  args: string[];
  env: Record<string, string | undefined>;
  /** Written before it starts. */
  files?: Record<string, string>;
  stdin?: string;
}

/** `--name=value`, which no value can turn into another flag. Nothing, without a value. */
export function flag(name: string, value: string | number | undefined): string[] {
  return value === undefined ? [] : [`--${name}=${value}`];
}

/** The servers by name, each in the shape that a CLI's configuration wants. */
export function byName(servers: McpServer[], shape: (server: Unnamed<McpServer>) => object): object {
  return Object.fromEntries(servers.map(({ name, ...server }) => [name, shape(server)]));
}

type Unnamed<Server> = Server extends unknown ? Omit<Server, "name"> : never;
