// The lines of an exported file. Each comes after those that it refers to.
import * as z from "zod";
import { AssertionRecord, AttemptResult, Evidence, JudgeCall, Span, TurnRecord } from "../../model/attempt.ts";
import { ALPHABET } from "../../model/locator.ts";
import { ModelCall } from "../../model/model-call.ts";
import { Completion, EvalEntry, GitState, Origin, RunHeader } from "../../model/run.ts";
import { Artifact, Leftover, TurnChanges } from "../../model/workspace.ts";

export const EXPORT_FORMAT = "niceeval.results";
export const EXPORT_VERSION = 2;
export const MAX_LINE_BYTES = 512 * 2 ** 20;

/** A run's key is its start in microseconds, which must be an exact number. */
const isTime = (ms: number): boolean => ms >= 0 && ms * 1000 < Number.MAX_SAFE_INTEGER;

const Locator = z.string().regex(new RegExp(`^@?[${ALPHABET}]{8}$`, "i"), "expected a locator");
const Time = z.iso.datetime({ offset: true }).refine((text) => isTime(Date.parse(text)), "the time is out of range");
const Index = z.int().min(0);

export const FirstLine = z.object({
  schemaVersion: z.int().min(1),
  producer: z.object({ version: z.string() }).optional(),
});

export const Pieces = Evidence.extend({ spans: z.array(Span) });
export const PIECE_KINDS = Pieces.keyof().options;

/** The events that something reads. One of any other type travels as it is. */
export const EVENT_SCHEMAS = new Map<string, z.ZodType>([
  ["turn", z.object({ index: Index, turn: TurnRecord })],
  ["judge-answer", z.object({ index: Index, call: JudgeCall })],
  [
    "judging",
    AttemptResult.pick({ metrics: true, seen: true, files: true }).extend({
      turns: Index,
      found: z.array(AssertionRecord.pick({ outcome: true, score: true, received: true }).partial()),
    }),
  ],
  ["spend", z.object({ payee: z.enum(["agent", "judge"]), usd: z.number().nullable() })],
  ["model-call", z.object({ call: ModelCall })],
  ["changes", z.object({ changes: TurnChanges })],
  ["leftovers", z.object({ leftovers: z.array(Leftover) })],
  ["artifact", z.object({ artifact: Artifact })],
]);

const anyAttempt = {
  locator: Locator,
  runId: z.string(),
  experimentId: z.string(),
  evalId: z.string(),
  attempt: Index,
  tags: z.array(z.string()),
  fingerprint: z.string(),
  evidence: Pieces.partial(),
  /** Evidence that was damaged in the store that it came from. */
  invalid: z.array(Pieces.keyof()).optional(),
};

export const Lines = {
  /** A source file, a list of what a fingerprint covers, or a plan of shards. */
  text: z.object({ hash: z.string(), text: z.string() }),
  attempt: z.object({
    ...anyAttempt,
    /** Null when the record was damaged in the store that it came from. */
    result: AttemptResult.refine(({ startedAt }) => isTime(startedAt), "startedAt is out of range").nullable(),
    /** The fingerprints for which a person vouched for it, with `accept`. */
    acceptances: z
      .array(z.object({ fingerprint: z.string(), files: z.record(z.string(), z.string()), by: z.string(), at: Time }))
      .optional(),
  }),
  /** An attempt that was running or had been cut off. Its turns and judge answers follow as events. */
  unfinished: z.object({
    ...anyAttempt,
    startedAt: z.number().refine(isTime, "the time is out of range"),
    restartedAs: Locator.optional(),
  }),
  /** It belongs to the attempt before it. One that was damaged where it came from has only its type. */
  event: z.object({ event: z.looseObject({ type: z.string() }), invalid: z.literal(true).optional() }),
  run: z.object({
    header: RunHeader.refine(({ startedAt }) => Time.safeParse(startedAt).success, "startedAt is not a time")
      .refine(({ config }) => Number.isInteger(config.attempts) && config.attempts > 0, "attempts is not a count")
      .refine(({ shard }) => !shard || (shard.index >= 1 && shard.index <= shard.count), "there is no such shard"),
    /** Null for a run that had not finished. */
    completion: Completion.nullable(),
    completedAt: Time.nullable(),
    git: GitState.nullable(),
    evals: z.array(EvalEntry),
  }),
  /** More evals of the run before it, since one line for a great many would take much memory to read. */
  evals: z.object({ evals: z.array(EvalEntry) }),
  /** It belongs to the run before it. */
  slot: z.object({
    evalId: z.string(),
    attempt: Index,
    locator: Locator,
    origin: Origin,
    reason: z.string().nullable(),
    /** Where it holds a retry: its first result. */
    first: Locator.optional(),
  }),
  /** How many lines of each type came before, so that a file cut at a line's end is noticed. */
  end: z.object({ counts: z.record(z.string(), Index) }),
};

export type LineType = keyof typeof Lines;
export type Line<Type extends LineType> = z.infer<(typeof Lines)[Type]>;
export type Counts = Record<Exclude<LineType, "end">, number>;

export function noLines(): Counts {
  return { text: 0, attempt: 0, unfinished: 0, event: 0, run: 0, evals: 0, slot: 0 };
}
