import type { AssertionRecord, AttemptError, Metric, Verdict } from "./attempt.ts";
import type { NamedMean, Outcome } from "./figures.ts";
import type { Completion, Origin } from "./run.ts";
import type { Usage } from "./turn.ts";

export const REPORT_FORMATS = ["json", "junit", "csv", "markdown"] as const;
export const REPORTER_HOOKS = ["onRunStart", "onEvalComplete", "onRunComplete"] as const;

/** A file that is written when `exp` ends. `path` is relative to the project root. */
export interface FileReporter {
  format: (typeof REPORT_FORMATS)[number];
  path: string;
}

/** What `onRunStart` is given. */
export interface RunStart {
  runId: string;
  invocationId: string;
  experimentId: string;
  /** ISO 8601. */
  startedAt: string;
  /** The number of attempts expected, carried ones included. */
  total: number;
}

/** What reporters and documents both say of an attempt. */
export interface AttemptFacts {
  /** For a reporter, the run that holds it. In a document, the run that made it, which for a carried one is earlier. */
  runId: string;
  experimentId: string;
  evalId: string;
  /** Counts from 0. */
  attempt: number;
  locator: string;
  verdict: Verdict;
  /** What it counts as in a pass rate. */
  outcome: Outcome;
  /** Where it is a retry: the slot's first result, which is the one that the pass rate counts. */
  first: { locator: string; verdict: Verdict; cause: string | null } | null;
  origin: Origin;
  durationMs: number;
  agentMs: number;
  /** Null when unknown. */
  costUSD: number | null;
  usage: Usage | null;
  tags: string[];
  scores: Record<string, number>;
  metrics: Record<string, Metric>;
  /** Why it did not pass, in a line that attempts which failed alike share. */
  cause: string | null;
}

/** What `onEvalComplete` is given: one attempt at one eval. */
export interface EvalResult extends AttemptFacts {
  assertions: AssertionRecord[];
  error: AttemptError | null;
}

/** What `onRunComplete` is given. The counts are of attempts, carried ones included. */
export interface RunSummary extends RunStart, Record<Verdict, number> {
  completion: Completion;
  notRecorded: number;
  reused: number;
  /** Whether `minPassRate` and `maxErrorRate` held. */
  held: boolean;
  /** From 0 to 1, with unknown slots as misses, and then as passes. Null when no slot could miss. */
  passRate: number | null;
  passRateAtMost: number | null;
  /** The slots that say nothing of the agent. */
  unknown: number;
  /** The named scores and metrics. */
  measures: NamedMean[];
  /** What this run paid for agent and judge. Null when any of it is unknown. */
  costUSD: number | null;
}

/** Your own reporter. Each method may be async, and is called only after the call before it has settled. */
export interface CustomReporter {
  /** Names it in warnings. */
  name?: string;
  /** Called once for each experiment. */
  onRunStart?(run: RunStart): unknown;
  /** Called for each attempt, after it is stored. */
  onEvalComplete?(result: EvalResult): unknown;
  /** Called once for each experiment, however its run ended. */
  onRunComplete?(run: RunSummary): unknown;
}

export type ReporterCall =
  | { hook: "onRunStart"; argument: RunStart }
  | { hook: "onEvalComplete"; argument: EvalResult }
  | { hook: "onRunComplete"; argument: RunSummary };
