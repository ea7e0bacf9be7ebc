// What the readers of the CLIs' transcripts have in common.
import type { ActionStatus, AgentEvent } from "../../model/events.ts";
import type { EvidenceCoverage, Turn, Usage } from "../../model/turn.ts";
import { addUsage } from "../../model/usage.ts";
import { priced } from "../../providers/cost.ts";
import { builtInCall } from "../../providers/formats/canonical-tools.ts";
import type { Send } from "./cli.ts";
import { followJsonl } from "./jsonl.ts";

/** Marks kinds of evidence as partial, so that the turn cannot prove that something did not happen. */
export function withGaps(turn: Turn, ...kinds: (keyof EvidenceCoverage)[]): Turn {
  turn.evidenceCoverage = { ...turn.evidenceCoverage, ...Object.fromEntries(kinds.map((kind) => [kind, "partial"])) };
  return turn;
}

export function usedSubagent({ events }: Pick<Turn, "events">): boolean {
  return events.some(({ type }) => type === "subagent.called");
}

/** The JSON lines that a script prints: how the files that a CLI keeps are read. */
export async function readJsonLines(
  { ctx }: Send,
  script: string,
  ...args: string[]
): Promise<Record<string, unknown>[]> {
  const { onStdout, end } = followJsonl();
  await ctx.sandbox.runCommand("sh", ["-c", script, "sh", ...args], { check: false, onStdout });
  return end().frames;
}

/** Keeps the items that no earlier turn of this conversation has had. */
export function unseen<T>({ ctx }: Send, items: T[], idOf: (item: T) => unknown): T[] {
  ctx.session.state.seen ??= new Set();
  const seen = ctx.session.state.seen as Set<unknown>;
  return items.filter((item) => !seen.has(idOf(item)) && seen.add(idOf(item)));
}

/** Adds up a turn's usage. The sum for several models cannot be priced later, so each is priced first. */
export async function totalUsage({ ctx }: Send, parts: Usage[]): Promise<Usage | undefined> {
  const mixed = parts.some(({ model }) => model !== parts[0]?.model);
  const terms = mixed ? await Promise.all(parts.map((part) => priced(part, ctx.model, ctx.pricing))) : parts;
  return terms.reduce<Usage | undefined>(addUsage, undefined);
}

/** A tool call, with the skill that it loads or the subagent that it starts. */
export interface CliCall {
  callId: string;
  name: string;
  input: unknown;
  skill?: unknown;
  subagent?: unknown;
}

export function callEvents({ callId, name, input, subagent }: CliCall): AgentEvent[] {
  if (typeof subagent !== "string") return [builtInCall(callId, name, input)];
  return [builtInCall(callId, name, input, "agent_task"), { type: "subagent.called", callId, name: subagent }];
}

export function resultEvents(
  { callId, skill, subagent }: CliCall,
  output: unknown,
  status: ActionStatus,
): AgentEvent[] {
  const events: AgentEvent[] = [{ type: "action.result", callId, output, status }];
  if (typeof subagent === "string") events.push({ type: "subagent.completed", callId, output, status });
  if (typeof skill === "string" && status === "completed") events.push({ type: "skill.loaded", skill });
  return events;
}

/** An MCP tool's name as Claude Code and Codex give it, `mcp__server__tool`, so that one eval fits every agent. */
export function toolName(name: string, prefix: string, servers: readonly { name: string }[]): string {
  const matching = servers.filter((server) => name.startsWith(`${prefix}${server.name}_`));
  const [server] = matching.sort((a, b) => b.name.length - a.name.length);
  return server ? `mcp__${server.name}__${name.slice(prefix.length + server.name.length + 1)}` : name;
}

/** The CLI itself puts a skill that the prompt names in front of the model, with no tool call. */
export function namedSkills({ files }: Send, named: (skill: string) => boolean): AgentEvent[] {
  return files.skills.filter(({ name }) => named(name)).map(({ name }) => ({ type: "skill.loaded", skill: name }));
}
