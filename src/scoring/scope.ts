import type { TurnRecord } from "../model/attempt.ts";
import { type SourceLocation, UserError } from "../model/errors.ts";
import type { AgentEvent } from "../model/events.ts";
import { type ToolCall, toolCallsOfTurns } from "../model/tool-calls.ts";
import type { Coverage, EvidenceCoverage, TurnInput, Usage } from "../model/turn.ts";
import { addUsage } from "../model/usage.ts";
import { type Finding, unavailable } from "./finding.ts";

/** A finished turn, as assertions see it. */
export interface SeenTurn {
  readonly record: TurnRecord;
  /** The user's message, then the adapter's events. */
  readonly events: readonly AgentEvent[];
  /** What was sent with the message. */
  readonly files?: TurnInput["files"];
  /** The turn before it in its session. */
  readonly previous: SeenTurn | undefined;
  /** The test asserted on its status, or read it. */
  statusChecked: boolean;
  /** The line that sent it. */
  at(): SourceLocation | undefined;
}

/** The turns that an assertion looks at, in order: one turn, one session, or the whole attempt. */
export type Scope = readonly SeenTurn[];

export function eventsOf(scope: Scope): AgentEvent[] {
  return scope.flatMap((turn) => turn.events);
}

/** Without the user's message that opens each turn, which would meet any claim that a message came. */
export function agentEventsOf(scope: Scope): AgentEvent[] {
  return scope.flatMap((turn) => turn.record.events);
}

export function assistantMessages(events: readonly AgentEvent[]): string[] {
  return events.flatMap((event) => (event.type === "message" && event.role === "assistant" ? [event.text] : []));
}

export function lastMessage({ events }: SeenTurn): string | undefined {
  const last = events.findLast((event) => event.type === "message" && event.role === "assistant");
  return last?.type === "message" ? last.text : undefined;
}

/** The reply as a test reads it. Where messages are never reported, an empty one would pass every `excludes`. */
export function replyOf(turn: SeenTurn): string {
  const reply = lastMessage(turn);
  if (reply !== undefined || coverageOf(turn, "messages") !== "unavailable") return reply ?? "";
  throw new UserError("The reply was read, but the adapter does not report messages.", {
    code: "no-value",
    fix: "Check the turn's `data` or its tool calls, or have the adapter report messages.",
  });
}

/** What a failed turn says went wrong. */
export function failureOf({ events }: SeenTurn): string {
  return events.flatMap((event) => (event.type === "error" ? [event.message] : [])).join("; ") || "no reason given";
}

/** Undefined unless every turn reported its usage: a partial sum would pass for the whole. */
export function usageOf(records: readonly TurnRecord[]): Usage | undefined {
  let sum: Usage | undefined;
  for (const { usage } of records) {
    if (!usage) return undefined;
    sum = addUsage(sum, usage);
  }
  return sum;
}

export interface ScopeCalls {
  /** Made within the scope. */
  made: ToolCall[];
  /** Made before the scope and ended within it, as after an approval. */
  resumed: ToolCall[];
}

/** The latest answer for the scopes that start with a turn. When a test ends, many assertions read the same scope. */
const latestCalls = new WeakMap<SeenTurn, { length: number; last: SeenTurn | undefined; calls: ScopeCalls }>();

export function callsOf(scope: Scope): ScopeCalls {
  const [first, last, length] = [scope[0], scope.at(-1), scope.length];
  if (!first || length === 1) return pairCalls(scope);
  const known = latestCalls.get(first);
  if (known?.length === length && known.last === last) return known.calls;
  const calls = pairCalls(scope);
  latestCalls.set(first, { length, last, calls });
  return calls;
}

function pairCalls(scope: Scope): ScopeCalls {
  const pair = (turns: Scope): ToolCall[] => toolCallsOfTurns(turns.map(({ record }) => record));
  const ended = (calls: ToolCall[]): number => calls.filter(({ status }) => status !== "pending").length;
  const made = pair(scope);
  const unpaired = eventsOf(scope).filter(({ type }) => type === "action.result").length - ended(made);

  // Earlier turns are read only as far back as the calls that those results belong to.
  let resumed: ToolCall[] = [];
  const earlier: SeenTurn[] = [];
  for (let turn = scope[0]?.previous; turn && resumed.length < unpaired; ) {
    for (const reach = earlier.length * 2 + 1; turn && earlier.length < reach; turn = turn.previous) earlier.push(turn);
    const before = pair(earlier.toReversed());
    resumed = pair([...earlier.toReversed(), ...scope]).filter(
      (call, i) => i < before.length && call.status !== before[i]?.status,
    );
  }
  return { made, resumed };
}

export type EvidenceKind = keyof EvidenceCoverage;

function coverageOf({ record }: SeenTurn, kind: EvidenceKind): Coverage {
  if (kind === "usage" && !record.usage) return "unavailable";
  return record.coverage?.[kind] ?? (kind === "actions" || kind === "events" ? "partial" : "complete");
}

const NOUNS: Record<EvidenceKind, string> = {
  events: "events",
  actions: "tool calls",
  messages: "messages",
  usage: "token usage",
  status: "turn status",
  data: "structured data",
};

function notCollected(kind: EvidenceKind, how: string): Finding {
  const remedy =
    kind === "usage"
      ? "Return `usage` with every turn"
      : `If it reports all, declare evidenceCoverage: { ${kind}: "complete" }`;
  return unavailable(`The adapter ${how} ${NOUNS[kind]}. ${remedy}, or mark the assertion .optional().`);
}

/** For a claim that something happened: a miss means nothing where that kind of evidence is never reported. */
export function presence(scope: Scope, kind: EvidenceKind, finding: Finding): Finding {
  if (finding.score === 1 || !scope.some((turn) => coverageOf(turn, kind) === "unavailable")) return finding;
  return { ...notCollected(kind, "does not report"), expected: finding.expected };
}

/** For a claim that no tool call failed. OpenAI's message formats give a failed call's result like any other. */
export function absenceOfFailure(scope: Scope, finding: Finding): Finding {
  if (finding.score !== 1 || !scope.some(({ record }) => record.hidesFailures))
    return absence(scope, "actions", finding);
  const reason =
    "These tool results came in a format that does not say whether a call failed. " +
    "Check their output instead, as in notCalledTool(name, { output: /error/i }), or mark the assertion .optional().";
  return { ...unavailable(reason), expected: finding.expected };
}

/** For a claim that something did not happen: a pass means something only where the evidence is complete. */
export function absence(scope: Scope, kind: EvidenceKind, finding: Finding): Finding {
  if (finding.score !== 1 || scope.every((turn) => coverageOf(turn, kind) === "complete")) return finding;
  return { ...notCollected(kind, "is not known to report all"), expected: finding.expected };
}
