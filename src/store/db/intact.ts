// Whether stored JSON is still whole. It was parsed with its schema on the way in, and loading the schemas again would
// double the time that `show @locator` takes, so this looks only for the fields that readers cannot do without.
import type {
  AssertionRecord,
  AttemptError,
  AttemptResult,
  Evidence,
  EvidenceKind,
  Span,
} from "../../model/attempt.ts";
import type { AgentEvent, EventType, InputRequest } from "../../model/events.ts";
import type { Usage } from "../../model/turn.ts";

export type Check = (value: unknown) => boolean;

/** The compiler asks for a check of every required field. */
type Checks<T> = { [Field in keyof T]: Check };

const text: Check = (value) => typeof value === "string";
const number: Check = (value) => typeof value === "number";
const numberOrNull: Check = (value) => value === null || typeof value === "number";

function oneOf(...allowed: unknown[]): Check {
  return (value) => allowed.includes(value);
}

function optional(check: Check): Check {
  return (value) => value === undefined || check(value);
}

function listOf(check: Check): Check {
  return (value) => Array.isArray(value) && value.every(check);
}

function fields<T>(checks: Checks<T>): Check {
  const entries = Object.entries<Check>(checks);
  return (value) =>
    typeof value === "object" &&
    value !== null &&
    entries.every((entry) => entry[1]((value as Record<string, unknown>)[entry[0]]));
}

const timed = { startMs: number, durationMs: number };
const usage = optional(fields<Usage>({ inputTokens: number, outputTokens: number }));

const EVENTS: { [Type in EventType]: Checks<Omit<Extract<AgentEvent, { type: Type }>, "type">> } = {
  message: { role: text, text },
  thinking: { text },
  "action.called": { callId: text, name: text },
  "action.result": { callId: text, status: text },
  "subagent.called": { callId: text, name: text },
  "subagent.completed": { callId: text, status: text },
  "input.requested": { request: fields<InputRequest>({ id: text }) },
  "skill.loaded": { skill: text },
  compaction: {},
  error: { message: text },
};
const events = new Map<unknown, Check>(Object.entries(EVENTS).map(([type, checks]) => [type, fields<object>(checks)]));
const event: Check = (value) => events.get((value as AgentEvent | null)?.type)?.(value) ?? false;

const assertion = fields<AssertionRecord>({
  name: text,
  severity: oneOf("gate", "soft"),
  outcome: oneOf("passed", "failed", "unavailable"),
  score: numberOrNull,
  threshold: numberOrNull,
});

type Item<Kind extends Exclude<EvidenceKind, "outcome">> = Evidence[Kind][number];

export const INTACT: Record<EvidenceKind | "spans" | "result" | "ingredients", Check> = {
  result: fields<AttemptResult>({
    verdict: oneOf("passed", "failed", "errored", "skipped"),
    startedAt: number,
    durationMs: number,
    agentMs: number,
    usage,
    points: optional(fields({ earned: number, outOf: number })),
  }),
  outcome: fields<Evidence["outcome"]>({
    assertions: listOf(assertion),
    error: optional(fields<AttemptError>({ phase: text, message: text })),
    diagnostics: optional(listOf(fields({ code: text, level: text, message: text }))),
  }),
  turns: listOf(
    fields<Item<"turns">>({
      session: number,
      input: fields({ text }),
      status: text,
      events: listOf(event),
      usage,
      ...timed,
    }),
  ),
  steps: listOf(fields<Item<"steps">>({ name: text, ...timed })),
  logs: listOf(fields<Item<"logs">>({ stream: text, text, atMs: number })),
  judge: listOf(fields<Item<"judge">>({ name: text, model: text, usage, ...timed })),
  diff: listOf(fields<Item<"diff">>({ path: text, change: text, additions: number, deletions: number })),
  spans: listOf(
    fields<Span>({
      traceId: text,
      spanId: text,
      name: text,
      startTime: number,
      endTime: number,
      turn: number,
      attributes: fields({}),
    }),
  ),
  ingredients: (value) => fields({})(value) && Object.values(value as object).every(text),
};

/** Throws when the text is damaged. */
export function parseIntact<T>(json: string, check: Check): T {
  const value = JSON.parse(json);
  if (!check(value)) throw new Error("a field is missing, or of the wrong type");
  return value;
}

/** Undefined when there is no text, or when it cannot be read or is not JSON. */
export function parseIfSound<T>(read: () => string | null | undefined): T | undefined {
  try {
    return JSON.parse(read() ?? "null") ?? undefined;
  } catch {
    return undefined;
  }
}
