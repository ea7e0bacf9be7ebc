import { UserError } from "../../model/errors.ts";
import type { HookContext } from "../../model/hooks.ts";
import type { Turn } from "../../model/turn.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { quote } from "../../text/shell-quote.ts";
import type { AgentContext } from "../agent.ts";
import { fromClaudeSdkMessages } from "../streams/claude-sdk.ts";
import { fromCodexThreadEvents } from "../streams/codex.ts";
import type { FrameReducer } from "../streams/reducer.ts";
import { fromBubTape } from "./bub-tape.ts";
import { readJsonl } from "./jsonl.ts";
import { withGaps } from "./reading.ts";

export { diagnoseFailure } from "./failure.ts";

/**
 * Gives the path of `command` in the sandbox. If the sandbox lacks it, the npm package is installed on the host, once
 * for each version and without its install scripts, and shown to the sandbox read-only.
 *
 * @example
 * const program = await shared.ensureInstalled(ctx.sandbox, "qwen", "@qwen-code/qwen-code@latest", ctx);
 */
export async function ensureInstalled(
  sandbox: Sandbox,
  command: string,
  npmPackage: string,
  ctx?: Pick<HookContext, "progress">,
): Promise<string> {
  const [{ detectPlatform }, { npmCommand }, { installing }] = await Promise.all([
    import("./platform.ts"),
    import("./npm.ts"),
    import("../../sandbox/api.ts"),
  ]);
  const platform = await detectPlatform(sandbox, [command]);
  if (platform.missing.length === 0) return command;
  return installing(sandbox, npmPackage, npmCommand(sandbox, platform, command, npmPackage, ctx));
}

/**
 * For an agent with `gateway`: the variables that point a program in the sandbox at it.
 *
 * @example
 * await ctx.sandbox.runCommand("aider", args, { env: await shared.gatewayEnv(ctx) });
 */
export async function gatewayEnv({
  gateway,
  sandbox,
}: Pick<AgentContext, "gateway" | "sandbox">): Promise<Record<string, string>> {
  if (!gateway)
    throw new UserError("shared.gatewayEnv needs an agent that uses the gateway.", {
      fix: "Give the agent gateway: true.",
    });
  const { reachHost } = await import("../../sandbox/host-port.ts");
  const inside = await reachHost(sandbox, gateway.url);
  // The sandbox has proxy settings of its own.
  const variables = Object.entries(gateway.env).filter(([name]) => name.toLowerCase() !== "no_proxy");
  return Object.fromEntries(variables.map(([name, value]) => [name, value.replace(gateway.url, inside)]));
}

/** Quotes text as one word of a shell script. */
export function shellSingleQuote(text: string): string {
  return quote(text);
}

/** A path as one word of a script, in which only a leading `~/` has a meaning. */
function shellPath(path: string): string {
  if (path.startsWith("~/")) return `"$HOME"/${shellSingleQuote(path.slice(2))}`;
  return shellSingleQuote(path.startsWith("/") ? path : `./${path}`);
}

/**
 * Writes text or bytes that only the sandbox's user can read, making the folders. `~/` is the sandbox's home folder.
 *
 * @example
 * await shared.writeFile(sandbox, "~/.config/agent/auth.json", JSON.stringify({ key }));
 */
export async function writeFile(sandbox: Sandbox, path: string, content: string | Uint8Array): Promise<void> {
  const script = `file=${shellPath(path)}; umask 077; mkdir -p "$(dirname "$file")" && cat >"$file"`;
  await sandbox.runShell(script, { stdin: content, check: true });
}

/**
 * The text of the newest `.jsonl` file in or below a folder of the sandbox, if there is one.
 *
 * @example
 * const transcript = await shared.captureLatestJsonl(ctx.sandbox, "~/.claude/projects");
 */
export async function captureLatestJsonl(sandbox: Sandbox, folder: string): Promise<string | undefined> {
  const script = `find ${shellPath(folder)} -type f -name '*.jsonl' -exec ls -t {} + | head -n 1`;
  const path = (await sandbox.runShell(script, { check: false })).stdout.replace(/\n$/, "");
  return path ? sandbox.readFile(path) : undefined;
}

/** The lines of a program's output that are JSON objects, without the banners and warnings between them. */
export function extractJsonlFromStdout(stdout: string): string {
  return readJsonl(stdout)
    .frames.map((frame) => JSON.stringify(frame))
    .join("\n");
}

/**
 * The first string that a line of `jsonl` has in this top-level field.
 *
 * @example
 * ctx.session.capture(shared.firstJsonField(stdout, "session_id"));
 */
export function firstJsonField(jsonl: string | undefined, field: string): string | undefined {
  const values = readJsonl(jsonl ?? "").frames.map((frame) => frame[field]);
  return values.find((value) => typeof value === "string");
}

/** The id that `codex exec resume` takes, from the output of `codex exec --json`. */
export function codexThreadId(jsonl: string | undefined): string | undefined {
  return firstJsonField(jsonl, "thread_id");
}

/** The turn in the output of `claude -p --output-format stream-json`. After `--resume`, `usage` is a running total. */
export function parseClaudeCode(jsonl: string | undefined): Turn {
  return parseWith(fromClaudeSdkMessages(), jsonl);
}

/** The turn in the output of `codex exec --json`. After `resume`, `usage` is a running total. */
export function parseCodex(jsonl: string | undefined): Turn {
  return parseWith(fromCodexThreadEvents(), jsonl);
}

/** The entries of a bub tape, as one turn. */
export function parseBub(jsonl: string | undefined): Turn {
  return parseWith(fromBubTape(), jsonl);
}

function parseWith(reducer: FrameReducer, jsonl = ""): Turn {
  const { frames, damaged } = readJsonl(jsonl);
  const events = frames.flatMap((frame) => reducer.add(frame));
  const { finished, failed, data, usage, evidenceCoverage } = reducer;
  if (!finished) events.push({ type: "error", message: "The transcript ends before the turn does." });
  const turn: Turn = { status: finished && !failed ? "completed" : "failed", events, data, usage, evidenceCoverage };
  return finished && !damaged ? turn : withGaps(turn, "events", "actions", "messages", "usage");
}
