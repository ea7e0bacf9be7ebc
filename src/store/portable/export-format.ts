// The lines of an exported file. Each comes after those that it refers to.
import * as z from "zod";
import { AttemptResult, Evidence, Span } from "../../model/attempt.ts";
import { EVIDENCE_KINDS } from "../../model/evidence.ts";
import { parseLocator } from "../../model/locator.ts";
import { Completion, EvalEntry, GitState, Origin, RunHeader } from "../../model/run.ts";

export const EXPORT_FORMAT = "niceeval.results";
export const EXPORT_VERSION = 1;
export const MAX_LINE_BYTES = 512 * 2 ** 20;

/** A run's key is its start in microseconds, which must be an exact number. */
const isTime = (ms: number): boolean => ms >= 0 && ms * 1000 < Number.MAX_SAFE_INTEGER;

const Locator = z.string().refine((text) => parseLocator(text) !== undefined, "expected a locator");
const Time = z.iso.datetime().refine((text) => isTime(Date.parse(text)), "the time is out of range");
const Index = z.int().min(0);

export const FirstLine = z.object({
  schemaVersion: z.int().min(1),
  producer: z.object({ version: z.string() }).optional(),
});

export const Lines = {
  /** A source file, a list of what a fingerprint covers, or a plan of shards. */
  text: z.object({ hash: z.string(), text: z.string() }),
  attempt: z.object({
    locator: Locator,
    runId: z.string(),
    experimentId: z.string(),
    evalId: z.string(),
    attempt: Index,
    tags: z.array(z.string()),
    fingerprint: z.string(),
    /** Null when the record was damaged in the store that it came from. */
    result: AttemptResult.refine(({ startedAt }) => isTime(startedAt), "startedAt is out of range").nullable(),
    evidence: Evidence.extend({ spans: z.array(Span) }).partial(),
    /** Evidence that was damaged there. */
    invalid: z.array(z.enum([...EVIDENCE_KINDS, "spans"])).optional(),
    /** The fingerprints for which a person vouched for it, with `accept`. */
    acceptances: z
      .array(z.object({ fingerprint: z.string(), files: z.record(z.string(), z.string()), by: z.string(), at: Time }))
      .optional(),
  }),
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
  }),
  /** How many lines of each type came before, so that a file cut at a line's end is noticed. */
  end: z.object({ counts: z.record(z.string(), Index) }),
};

export type LineType = keyof typeof Lines;
export type Line<Type extends LineType> = z.infer<(typeof Lines)[Type]>;
export type Counts = Record<Exclude<LineType, "end">, number>;

export function noLines(): Counts {
  return { text: 0, attempt: 0, run: 0, evals: 0, slot: 0 };
}

/** Left to itself, the collector lets the heap grow to several times what is in use. */
export function collectNowAndThen(records: number): void {
  if (records % 20_000 === 0) Bun.gc(true);
}
