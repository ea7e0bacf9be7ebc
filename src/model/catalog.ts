import { formatDuration } from "../text/format.ts";
import type { AttemptError } from "./attempt.ts";
import type { Ingredients } from "./hash.ts";
import type { FileReporter } from "./reporter.ts";
import type { EvalEntry, RunConfig } from "./run.ts";

/** An error as plain data. */
export type Fault = Omit<AttemptError, "phase">;

export function slowLoad(timeoutMs: number): Fault {
  return {
    code: "timeout",
    message: `The file was still loading after ${formatDuration(timeoutMs)}.`,
    fix: "Look for an endless loop or wait at its top level, or move slow work into `setup`.",
  };
}

/** What to load. Only files that can match are imported. */
export interface Selection {
  /** Experiment selectors. With none, all. */
  experiments: string[];
  /** Eval selectors. With none, all. */
  evals: string[];
  /** An eval needs any one of these. */
  tags: string[];
  /** An eval with any of these is left out. */
  excludedTags?: string[];
  /** An exact experiment id. Only its file is imported, and only it is paired. */
  only?: string;
  /** Every eval, whichever experiments take it. */
  listing?: boolean;
  /** Refuse to go on when this takes more than one experiment. */
  single?: boolean;
}

export interface CatalogEval extends EvalEntry {
  timeoutMs?: number;
  agentTimeoutMs?: number;
  /** The names of its solutions. */
  solutions?: string[];
  /** Its file did not load. Its one attempt is this error. */
  broken?: Fault;
  /** The eval's parts of its fingerprint. */
  source: string;
  row?: string;
}

/** How an experiment meets an eval. Most evals share one; they part where they bring an agent, a sandbox or a judge. */
export interface Pairing {
  /** The experiment's part of the fingerprint. */
  setup: string;
  pinned: boolean;
  sandboxed: boolean;
  /** The agent declares `tracing`. */
  traced: boolean;
  /** A crash would skip a teardown. */
  hasTeardown: boolean;
}

export interface CatalogExperiment {
  id: string;
  file: string;
  variantOf?: string;
  /** What the definition sets; the runner applies flags and defaults. */
  config: Partial<RunConfig>;
  timeoutMs?: number;
  agentTimeoutMs?: number;
  maxConcurrency?: number;
  /** It has a `setup` or a `teardown`. */
  hasHooks: boolean;
  /** Its hooks may run in several executors at once. */
  spread?: boolean;
  inputs: string[];
  /** A hash of its file and all that this imports. A listing has none. */
  code?: string;
  /** Indexes into the catalog's evals. */
  evals: number[];
  /** For each of `evals`, an index into `pairings`. Both are empty unless pairing was asked for. */
  paired: number[];
  pairings: Pairing[];
}

export const isPinned = ({ pairings }: CatalogExperiment): boolean => pairings.some(({ pinned }) => pinned);

/** A project as plain data: all that the supervisor knows of it. */
export interface Catalog {
  config: {
    name?: string;
    maxConcurrency?: number;
    timeoutMs?: number;
    telemetry?: { host?: string; port?: number; flushMs?: number };
    fileReporters: FileReporter[];
    customReporters: number;
    /** What the config's file counts as in a pin. */
    hash?: string;
  };
  evals: CatalogEval[];
  experiments: CatalogExperiment[];
  /** By the names that fingerprints hold. */
  ingredients: Record<string, Ingredients>;
  /** The text of the evals' own files, by hash. */
  sources: Record<string, string>;
}
