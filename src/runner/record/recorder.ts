// Puts an invocation's runs and attempts in the store. Nothing is reported before it is committed.

import { type Summing, startSummary, summarize } from "../../analysis/summary.ts";
import type { AttemptResult } from "../../model/attempt.ts";
import type { Catalog, CatalogEval, Fault } from "../../model/catalog.ts";
import type { Completion, EvalEntry, GitState, Origin, RunHeader } from "../../model/run.ts";
import { VERSION } from "../../model/version.ts";
import { ownerOf } from "../../platform/owner.ts";
import { newId } from "../../platform/ulid.ts";
import type { EndedRun, Listener, RecordedSlot } from "../../report/events.ts";
import { putBlob } from "../../store/db/blobs.ts";
import { putShardPlan } from "../../store/db/shard-plan.ts";
import type { Store } from "../../store/db/store.ts";
import { addAttempt, amendAttempt, beginRun, commit, fillSlot, publishRun } from "../../store/db/write.ts";
import { readEvidence } from "../../store/read/evidence.ts";
import { attemptAt, eachSlot } from "../../store/read/slots.ts";
import type { ExpOptions } from "../options.ts";
import type { PlannedRun, PlannedSlot } from "../plan/plan.ts";
import { causeOf, lateError } from "../pool/synthetic-results.ts";

export interface OpenRun {
  planned: PlannedRun;
  header: RunHeader;
  key: number;
  /** Undefined once a result that it took has been overturned. */
  summing: Summing | undefined;
}

/** Commits are at least this far apart, since one costs more than a row. A result that comes alone is committed at once. */
const SPACING_MS = 20;
/** A longer commit would let the executor's pipe fill up, and stall it. */
const MOST_WRITES = 500;

function entryOf({ id, file, description, tags, environment, scored }: CatalogEval): EvalEntry {
  return { id, file, description, tags, environment, scored };
}

export class Recorder {
  readonly runs: OpenRun[] = [];
  private readonly failed = new AbortController();
  /** Aborted, with the error, when the store cannot be written. */
  readonly failure: AbortSignal = this.failed.signal;
  private writes: (() => void)[] = [];
  private unreported: [OpenRun, RecordedSlot][] = [];
  private timer: Timer | undefined;
  private lastCommit = 0;

  constructor(
    private readonly store: Store,
    private readonly emit: Listener,
  ) {}

  /** Adds the runs together with their carried slots, so that a run which is resumed never has less than the one before. */
  begin(
    catalog: Catalog,
    plan: PlannedRun[],
    options: ExpOptions,
    invocation: Pick<RunHeader, "invocationId" | "startedAt">,
  ): void {
    const { store } = this;
    const mode = options.mode === "replay" ? "replay" : options.watch ? "watch" : "run";
    commit(store, () => {
      for (const [hash, ingredients] of Object.entries(catalog.ingredients))
        putBlob(store, hash, JSON.stringify(ingredients));
      for (const [hash, text] of Object.entries(catalog.sources)) putBlob(store, hash, text);
      for (const planned of plan) {
        const { experiment, config, evals, full, whole } = planned;
        const shard = options.shard && whole && { ...options.shard, planHash: whole.hash };
        const header: RunHeader = {
          id: newId(),
          ...invocation,
          project: catalog.config.name,
          experimentId: experiment.id,
          mode,
          full: full && !shard,
          evals: evals.length,
          config,
          shard,
          version: VERSION,
        };
        if (whole) putShardPlan(store, whole.hash, { full, evals: whole.evals.map(({ entry }) => entryOf(entry)) });
        const run = {
          planned,
          header,
          key: beginRun(
            store,
            header,
            evals.map(({ entry }) => entryOf(entry)),
            ownerOf(),
          ),
          summing: startSummary(config, evals.length * config.attempts),
        };
        for (const slot of planned.slots) {
          const { earlier, decision } = slot;
          if (earlier && decision.origin !== "executed") this.fill(run, slot, decision.origin, earlier)();
        }
        this.runs.push(run);
      }
    });
  }

  record(run: OpenRun, slot: PlannedSlot, locator: number, result: AttemptResult, pieces: string[]): void {
    const { entry, fingerprint } = slot.of;
    const { id: runId, experimentId, mode } = run.header;
    const fill = this.fill(run, slot, mode === "replay" ? "replayed" : "executed", { locator, fingerprint, result });
    const write = (): void => {
      const { attempt } = slot;
      const [json = "", ...evidence] = pieces;
      addAttempt(this.store, {
        locator,
        runId,
        experimentId,
        evalId: entry.id,
        attempt,
        tags: entry.tags,
        fingerprint,
        result: json,
        evidence,
      });
      fill();
    };
    this.write(write);
  }

  /** Turns a pass into an error, and reports its slot again. */
  overturn(run: OpenRun, locator: number, fault: Fault): void {
    let slot: RecordedSlot | undefined;
    run.summing = undefined;
    this.write(() => {
      const stored = attemptAt(this.store, locator);
      if (stored?.result.verdict !== "passed") return;
      const result: AttemptResult = { ...stored.result, verdict: "errored", cause: causeOf(fault) };
      const outcome = { ...readEvidence(this.store, locator, "outcome").value, error: lateError(fault) };
      amendAttempt(this.store, locator, JSON.stringify(result), JSON.stringify(outcome));
      slot = { ...stored, run: run.header, origin: result.replayOf ? "replayed" : "executed", result };
    });
    this.flush();
    if (slot && !this.failure.aborted) this.emit({ type: "recorded", slot, overturned: true });
  }

  /** Adds a write to the next commit, which always waits until the next attempts have been started. */
  write(write: () => void): void {
    const waiting = this.writes.push(write);
    if (waiting > 1 && waiting !== MOST_WRITES) return;
    const left = waiting === MOST_WRITES ? 0 : this.lastCommit + SPACING_MS - performance.now();
    if (left <= 0) setImmediate(() => this.flush());
    else this.timer = setTimeout(() => this.flush(), left);
  }

  /** Commits what is waiting, and then reports it. After a failure it is kept, in case the disk has room later. */
  flush(): void {
    clearTimeout(this.timer);
    try {
      if (this.writes.length > 0) commit(this.store, () => this.writes.forEach((write) => void write()));
    } catch (error) {
      this.failed.abort(error);
      return;
    }
    if (this.writes.length > 0) this.lastCommit = performance.now();
    this.writes = [];
    for (const [run, slot] of this.unreported.splice(0)) {
      run.summing?.add(slot);
      this.emit({ type: "recorded", slot });
    }
  }

  publish(completionOf: (experimentId: string) => Completion, git: GitState | undefined): EndedRun[] {
    this.flush();
    const caughtUp = this.writes.length === 0;
    const completedAt = new Date().toISOString();
    const ended = this.runs.map(({ header, key, summing }) => {
      const summary =
        summing?.end() ?? summarize(header.config, header.evals * header.config.attempts, eachSlot(this.store, key));
      const completion = this.failure.aborted ? "aborted" : completionOf(header.experimentId);
      this.writes.push(() => publishRun(this.store, key, { completion, completedAt, git, summary }));
      return { header, completion, summary };
    });
    // A summary of what was committed would be wrong for a run whose last attempts then got in with it.
    if (caughtUp) this.flush();
    return ended;
  }

  /** Notes a slot for reporting, and gives the write that fills it. */
  private fill(
    run: OpenRun,
    { of, attempt, decision }: PlannedSlot,
    origin: Origin,
    { locator, fingerprint, result }: Pick<RecordedSlot, "locator" | "fingerprint" | "result">,
  ): () => void {
    const { id: evalId, tags } = of.entry;
    this.unreported.push([run, { run: run.header, evalId, attempt, tags, locator, origin, fingerprint, result }]);
    return () =>
      fillSlot(this.store, run.key, {
        experimentId: run.header.experimentId,
        evalId,
        attempt,
        locator,
        origin,
        reason: decision.reason,
      });
  }
}
