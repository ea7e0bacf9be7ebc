import * as z from "zod";
import { Asked } from "./asked.ts";
import { AgentEvent } from "./events.ts";
import { OUTSIDE, type OutsideCause } from "./outside.ts";
import { EvidenceCoverage, TurnStatus, Usage } from "./turn.ts";

// Times inside an attempt are milliseconds since its `startedAt`. Paths are relative to the project root.
const span = { startMs: z.number(), durationMs: z.number() };
const place = { file: z.string().optional(), line: z.number().optional() };

export const Verdict = z.enum(["passed", "failed", "errored", "skipped"]);
export type Verdict = z.infer<typeof Verdict>;

const outsideCause = z.enum(Object.keys(OUTSIDE) as OutsideCause[]);

/** One test of a verifier's report. */
export const TestLine = z.object({
  name: z.string(),
  status: z.enum(["passed", "failed", "skipped"]),
  message: z.string().optional(),
});
export type TestLine = z.infer<typeof TestLine>;

export const AssertionRecord = z.object({
  /** The `.label()`, else how it was written: `calledTool("refund")`. */
  name: z.string(),
  /** Nested groups are joined by ` › `. */
  group: z.string().optional(),
  severity: z.enum(["gate", "soft"]),
  outcome: z.enum(["passed", "failed", "unavailable"]),
  /** From 0 to 1; null when unavailable. */
  score: z.number().nullable(),
  /** Null when the score is only recorded. */
  threshold: z.number().nullable(),
  optional: z.boolean().optional(),
  /** In a score eval: it earns `points × score`. */
  points: z.number().optional(),
  expected: z.string().optional(),
  received: z.string().optional(),
  reason: z.string().optional(),
  tests: z.array(TestLine).optional(),
  /** The place, among the attempt's judge calls, of the one that decided it. */
  judgeCall: z.number().optional(),
  /** It ran the task's tests, or looked at what the agent did. `--validate` tells the two apart. */
  kind: z.enum(["tests", "activity"]).optional(),
  ...place,
});
export type AssertionRecord = z.infer<typeof AssertionRecord>;

export const AttemptError = z.object({
  /** Such as `eval.load`, `agent.setup` or `eval.run`. */
  phase: z.string(),
  /** Such as `timeout`, `crash`, `unreachable` or `no-assertions`. */
  code: z.string().optional(),
  message: z.string(),
  fix: z.string().optional(),
  /** The project's own frames, for an error that its code threw. */
  stack: z.string().optional(),
  /** Set where whoever raised it knew that the agent is not its cause. `unknownCause` has the whole rule. */
  outside: outsideCause.optional(),
  ...place,
});
export type AttemptError = z.infer<typeof AttemptError>;

export const Diagnostic = z.object({
  code: z.string(),
  level: z.enum(["info", "warning", "error"]),
  message: z.string(),
  data: z.unknown().optional(),
});
export type Diagnostic = z.infer<typeof Diagnostic>;

export const TurnRecord = z.object({
  /** 0 for `t`'s own conversation, then one for each `newSession()`. */
  session: z.number(),
  sessionId: z.string().optional(),
  input: z.object({
    text: z.string(),
    data: z.unknown().optional(),
    /** A file past the size limit is kept by its hash alone. */
    files: z
      .array(
        z.object({ filename: z.string(), mimeType: z.string(), hash: z.string(), dataBase64: z.string().optional() }),
      )
      .optional(),
    /** On a session's first send: the messages that it was started with. */
    history: z.array(z.object({ role: z.enum(["user", "assistant"]), text: z.string() })).optional(),
    responses: z
      .array(z.object({ requestId: z.string(), optionId: z.string().optional(), text: z.string().optional() }))
      .optional(),
  }),
  /** `unfinished` when the send threw or was cut off, so that there is no answer. */
  status: z.enum([...TurnStatus.options, "unfinished"]),
  /** The adapter's events. The user's message is `input.text`. */
  events: z.array(AgentEvent),
  data: z.unknown().optional(),
  /** Its `costUSD` is filled in wherever the model has a price. */
  usage: Usage.optional(),
  /** As declared by the turn or its agent; absent kinds have their defaults. */
  coverage: EvidenceCoverage.optional(),
  traceId: z.string().optional(),
  retries: z.number().optional(),
  /** The agent was stopped at its `agentTimeoutMs`. The turn is `failed`, and holds what it had done by then. */
  timedOut: z.literal(true).optional(),
  /** It came from a log, through `t.recorded`. It cost the attempt nothing, and its duration is not known. */
  logged: z.literal(true).optional(),
  /** Its tool results came in a format that cannot say that a call failed, so `completed` proves nothing. */
  hidesFailures: z.literal(true).optional(),
  /** How much of `durationMs` may have been another attempt's, which held the process. */
  doubtMs: z.number().optional(),
  /** How many of its model calls the gateway answered from a recording. With any, its duration says nothing. */
  reusedCalls: z.number().optional(),
  /** Why an unfinished send has no answer, so that a replay ends as the attempt did. */
  error: AttemptError.optional(),
  ...span,
});
export type TurnRecord = z.infer<typeof TurnRecord>;

/** A timed step. Steps nest by time: a command lies inside the phase or turn that ran it. */
export const Step = z.object({
  /** A phase such as `eval.setup`, or a command line. */
  name: z.string(),
  /** Absent for a phase. */
  kind: z.literal("command").optional(),
  failed: z.boolean().optional(),
  exitCode: z.number().optional(),
  /** The end of what a command printed. */
  output: z.string().optional(),
  ...span,
});
export type Step = z.infer<typeof Step>;

export const LogLine = z.object({ stream: z.enum(["log", "stdout", "stderr"]), text: z.string(), atMs: z.number() });
export type LogLine = z.infer<typeof LogLine>;

/** One request to the judge model, for an assertion or as the simulated user. */
export const JudgeCall = z.object({
  /** `closedQA`, `rubric`, `simulateUser` and so on. */
  name: z.string(),
  model: z.string(),
  usage: Usage.optional(),
  /** The question and its material. Absent for the simulated user. */
  asked: Asked.optional(),
  /** A hash of the whole request. A later attempt that would send the same one is given `answer` instead. */
  request: z.string().optional(),
  /** Kept only if it could be read. */
  answer: z.string().optional(),
  /** The answer came from an earlier attempt, at no cost. */
  reused: z.literal(true).optional(),
  /** The simulated user's answer and its session, kept for `--replay`. */
  line: z.object({ session: z.number(), answer: z.string() }).optional(),
  ...span,
});
export type JudgeCall = z.infer<typeof JudgeCall>;

export const FileChange = z.object({
  path: z.string(),
  change: z.enum(["added", "modified", "deleted"]),
  additions: z.number(),
  deletions: z.number(),
  /** A unified patch. Absent for a binary or very large file. */
  patch: z.string().optional(),
});
export type FileChange = z.infer<typeof FileChange>;

/** A span in the terms of the GenAI semantic conventions. Its times are milliseconds since the epoch. */
export const Span = z.object({
  traceId: z.string(),
  spanId: z.string(),
  parentSpanId: z.string().optional(),
  name: z.string(),
  startTime: z.number(),
  endTime: z.number(),
  /** The index of its turn in the attempt. */
  turn: z.number(),
  /** Placed by its time alone, because the application dropped `traceparent`. */
  inferred: z.boolean().optional(),
  /** The status message of a span that failed. */
  error: z.string().optional(),
  /** `gen_ai.operation.name`: `chat`, `execute_tool`, `invoke_agent` and so on. */
  operation: z.string().optional(),
  model: z.string().optional(),
  inputTokens: z.number().optional(),
  outputTokens: z.number().optional(),
  toolName: z.string().optional(),
  toolCallId: z.string().optional(),
  service: z.string().optional(),
  attributes: z.record(z.string(), z.unknown()),
});
export type Span = z.infer<typeof Span>;

/** Each piece is stored and read by itself, so one that is damaged spoils no other. */
export const Evidence = z.object({
  outcome: z.object({
    assertions: z.array(AssertionRecord),
    error: AttemptError.optional(),
    diagnostics: z.array(Diagnostic).optional(),
    skipReason: z.string().optional(),
    /** The test recorded a metric, so it needs no assertion. */
    measured: z.literal(true).optional(),
  }),
  turns: z.array(TurnRecord),
  steps: z.array(Step),
  logs: z.array(LogLine),
  judge: z.array(JudgeCall),
  diff: z.array(FileChange),
});
export type Evidence = z.infer<typeof Evidence>;
export type EvidenceKind = keyof Evidence;

export const Metric = z.object({
  /** The mean, where a test records one name more than once. */
  value: z.number(),
  better: z.enum(["lower", "higher"]),
  unit: z.string().optional(),
});
export type Metric = z.infer<typeof Metric>;

/** `got` is null where the agent gave no class. */
export const Classification = z.object({ got: z.string().nullable(), want: z.string() });
export type Classification = z.infer<typeof Classification>;

/** What an executor says of a finished attempt, apart from its evidence. An absent number is unknown, never 0. */
export const AttemptResult = z.object({
  verdict: Verdict,
  /** Why it says nothing of the agent. An errored attempt without it is a miss. */
  unknown: outsideCause.optional(),
  /** It passed, in a pass/fail eval, but none of its assertions could have failed it. It is no part of a pass rate. */
  ungated: z.literal(true).optional(),
  /** How many soft assertions scored below their threshold, in a pass/fail eval. */
  softMisses: z.number().optional(),
  /** Its test left work running past the grace, so it is never carried. */
  pendingWork: z.literal(true).optional(),
  /** A replay in which a check that had missed passed on another value, so it is never carried. */
  unconfirmed: z.literal(true).optional(),
  /** Milliseconds since the epoch. */
  startedAt: z.number(),
  durationMs: z.number(),
  /** The time spent inside `send`. */
  agentMs: z.number(),
  /** The agent's cost. Absent unless every turn's is known. */
  costUSD: z.number().optional(),
  /** What this attempt itself paid for its agent, where `costUSD` is more than that or absent. Null is not known. */
  paidUSD: z.number().nullable().optional(),
  /** Where what it paid a payee is not known: the part of that which is. */
  knownUSD: z.object({ agent: z.number().optional(), judge: z.number().optional() }).optional(),
  /** Absent without judge calls; null when one of them has no known cost. */
  judgeCostUSD: z.number().nullable().optional(),
  usage: Usage.optional(),
  /** Scores of soft and labelled assertions by name; the mean, where a name repeats. */
  scores: z.record(z.string(), z.number()).optional(),
  points: z.object({ earned: z.number(), outOf: z.number() }).optional(),
  /** From `t.metric`, by name. */
  metrics: z.record(z.string(), Metric).optional(),
  /** From `t.classify`, by name: one for each call. */
  classes: z.record(z.string(), z.array(Classification)).optional(),
  /** Why it did not pass, in one line that is the same for attempts that failed alike. */
  cause: z.string().optional(),
  /** It timed out while its agent was working, which counts as not passed. */
  agentTimedOut: z.boolean().optional(),
  /** The attempt's own timeout, where that ended it. */
  timedOutAfterMs: z.number().optional(),
  /** What differs with `--strict` the other way, where anything does. `strict` is that other way. */
  otherwise: z
    .object({
      strict: z.boolean(),
      verdict: Verdict,
      cause: z.string().optional(),
      unknown: outsideCause.optional(),
      ungated: z.literal(true).optional(),
    })
    .optional(),
  /** Of a pinned agent: its version as the attempt ended, and the variables that were read. */
  seen: z.record(z.string(), z.string()).optional(),
  /** Files that it sent, uploaded or loaded, with their hashes. */
  files: z.record(z.string(), z.string()).optional(),
  /** How many of its model calls the gateway answered from a recording. Its costs are those of the original calls. */
  reused: z.enum(["some", "all"]).optional(),
  /** The locator of the attempt whose turns it graded again. */
  replayOf: z.string().optional(),
});
export type AttemptResult = z.infer<typeof AttemptResult>;
