// The one stream of events that every output of `exp` reads.
import type { Summary } from "../analysis/summary.ts";
import type { AttemptResult, Evidence } from "../model/attempt.ts";
import type { Fault } from "../model/catalog.ts";
import type { Fingerprint } from "../model/fingerprint.ts";
import type { Completion, Origin, RunHeader } from "../model/run.ts";
import type { Job } from "../protocol/messages.ts";

/** A slot whose attempt is in the store. */
export interface RecordedSlot {
  run: RunHeader;
  evalId: string;
  attempt: number;
  tags: readonly string[] | undefined;
  locator: number;
  origin: Origin;
  /** Why it was executed or carried. */
  reason?: string;
  /** The attempt's own, which names its source as it ran. */
  fingerprint: Fingerprint;
  result: AttemptResult;
  /** Where the attempt is a retry: the slot's first result, which is the one that rates count. */
  first?: { locator: number; result: AttemptResult };
}

/** Reads the evidence that an output shows, only when it is asked for. */
export interface EvidenceReader {
  outcome(slot: RecordedSlot): Evidence["outcome"];
  sourceLine(slot: RecordedSlot): (file: string, line: number) => string | undefined;
}

export interface EndedRun {
  header: RunHeader;
  completion: Completion;
  summary: Summary;
}

export interface Receipt {
  invocationId: string;
  runIds: string[];
  startedAt: string;
  completedAt: string;
  completion: Completion;
  passed: number;
  failed: number;
  errored: number;
  skipped: number;
  notRecorded: number;
  /** Slots that say nothing of the agent, those not recorded included. */
  unknown: number;
  softMisses: number;
  reused: number;
  /** Passes that `--rerun` carried although their agent is not pinned. */
  unverified?: number;
  /** The command that confirms them. */
  confirm?: string;
  /** What this invocation paid for agent and judge. Null when any of it is unknown. */
  costUSD: number | null;
  /** Where that is null: the part of it that is known. */
  knownCostUSD?: number;
  /** Under `--against`. */
  against?: {
    conclusion: "worse" | "no-worse" | "inconclusive";
    pairs: number;
    delta: number | null;
    interval: [number, number];
    broken?: string[];
    flaky?: string[];
  };
  exitCode: number;
}

export interface StartCounts {
  total: number;
  configs: number;
  concurrency: number;
  reused: number;
}

export type InvocationEvent =
  | { type: "start"; runs: RunHeader[]; total: number; reused: number; concurrency: number; evidence: EvidenceReader }
  | { type: "running"; job: Job }
  /** It is no longer running, with a result or without. */
  | { type: "left"; job: Job }
  | { type: "progress"; locator?: number; message: string }
  /** One line on how the run stands, which replaces the one before. */
  | { type: "status"; text: string }
  /** Null is a cost that is not known. */
  | { type: "spent"; usd: number | null }
  /** With `overturned`, the slot was reported before, as passed. */
  | { type: "recorded"; slot: RecordedSlot; overturned?: boolean }
  /** What `--dry` or `--validate` found. They make no run. */
  | { type: "rehearsed"; counts: StartCounts; rows: object[]; lines(width: number): string[] }
  /** Printed by project code outside any attempt. */
  | { type: "print"; text: string }
  | { type: "warning"; message: string; code?: string; experimentId?: string }
  /** Why the invocation, or one experiment, could not be made or finished. */
  | { type: "stopped"; experimentId?: string; phase: string; fault: Fault }
  /** Always last, and sent exactly once, even when there was no `start`. `lines` replace the advice on what is next. */
  | { type: "end"; receipt: Receipt; runs: EndedRun[]; lines?: string[] };

export type Listener = (event: InvocationEvent) => void;
