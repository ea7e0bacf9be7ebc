// Puts an invocation's runs and attempts in the store. Nothing is reported before it is committed.

import { type Summing, startSummary, summarize } from "../../analysis/summary.ts";
import type { AttemptResult, Evidence } from "../../model/attempt.ts";
import type { Catalog, Fault } from "../../model/catalog.ts";
import { pathsOf } from "../../model/fingerprint.ts";
import { countingOf } from "../../model/outside.ts";
import type { Completion, GitState, Origin, RunHeader } from "../../model/run.ts";
import { ownerOf } from "../../platform/owner.ts";
import type { Finished } from "../../protocol/attempt-events.ts";
import { finishedText, lengthOf } from "../../protocol/finished-text.ts";
import { type Sealed, unseal } from "../../protocol/sealed.ts";
import type { EndedRun, Listener, RecordedSlot } from "../../report/events.ts";
import { putBlob } from "../../store/db/blobs.ts";
import { type AttemptIdentity, addFinishedAttempts, type Ended } from "../../store/db/journal.ts";
import { putShardPlan } from "../../store/db/shard-plan.ts";
import type { Store } from "../../store/db/store.ts";
import { amendAttempt, beginRun, commit, fillSlots, freeLocators, publishRun } from "../../store/db/write.ts";
import { readEvidence } from "../../store/read/evidence.ts";
import { attemptAt, eachSlot, type SlotName, unfinishedAttempts } from "../../store/read/slots.ts";
import type { ExpOptions } from "../options.ts";
import { entryOf, headerOf } from "../plan/header.ts";
import type { PlannedRun, PlannedSlot } from "../plan/plan.ts";
import { keepPointedSources } from "../plan/sources.ts";
import type { Spender } from "../pool/transport.ts";
import { causeOf, lateError } from "../recovery/synthetic-results.ts";
import type { Recorded } from "../schedule/drive.ts";
import { Commits } from "./commits.ts";
import { Journal } from "./journal.ts";

export interface OpenRun {
  planned: PlannedRun;
  header: RunHeader;
  key: number;
  /** Undefined once a result that it took has been overturned. */
  summing: Summing | undefined;
  /** The slots that the next commit fills, together with their results. */
  unstored: RecordedSlot[];
  strays?: Journal;
}

interface Assignment {
  run: OpenRun;
  slot: PlannedSlot;
  /** It is let go with the result, since a large run would otherwise hold thousands. */
  journal: Journal | undefined;
  isFinished: boolean;
}

function identityOf(locator: number, { run: { header }, slot: { of, attempt } }: Assignment): AttemptIdentity {
  const { id: evalId, tags } = of.entry;
  return {
    locator,
    runId: header.id,
    experimentId: header.experimentId,
    evalId,
    attempt,
    tags,
    fingerprint: of.fingerprint,
  };
}

export class Recorder {
  readonly runs: OpenRun[] = [];
  private readonly commits: Commits;
  /** The attempts that this invocation is to make, whose locators count up from the first. */
  private readonly assigned: Assignment[] = [];
  private firstLocator = 0;
  /** Those that sent nothing before their result, until the next commit. */
  private instant: Ended[] = [];
  private readonly unreported: RecordedSlot[] = [];
  /** The `source` of each eval file that imports others. Only their assertions can point into another file. */
  private readonly importing: ReadonlySet<string>;
  private hasLostTries = false;

  constructor(
    private readonly store: Store,
    private readonly root: string,
    private readonly catalog: Catalog,
    private readonly emit: Listener,
  ) {
    this.commits = new Commits(
      store,
      () => {
        addFinishedAttempts(store, this.instant);
        this.storeSlots();
      },
      () => this.report(),
    );
    const sources = Object.keys(catalog.ingredients);
    this.importing = new Set(sources.filter((source) => pathsOf(catalog.ingredients[source], "file").length > 1));
  }

  /** Aborted, with the error, when the store cannot be written. */
  get failure(): AbortSignal {
    return this.commits.failure;
  }

  /** Adds the runs together with their carried slots, so that a run which is resumed never has less than the one before. */
  begin(plan: PlannedRun[], options: ExpOptions, invocation: Pick<RunHeader, "invocationId" | "startedAt">): void {
    const { store, catalog } = this;
    commit(store, () => {
      for (const planned of plan) {
        const { config, evals, full, whole } = planned;
        const header = headerOf(planned, catalog, options, invocation);
        const entries = evals.map(entryOf);
        if (whole) putShardPlan(store, whole.hash, { full, evals: whole.evals.map(entryOf) });
        const run: OpenRun = {
          planned,
          header,
          key: beginRun(store, header, entries, ownerOf()),
          summing: startSummary(config, entries),
          unstored: [],
        };
        for (const slot of planned.slots) {
          const { earlier, decision } = slot;
          if (earlier && decision.origin !== "executed") this.fill(run, slot, decision.origin, earlier);
        }
        this.runs.push(run);
      }
      this.storeSlots();
    });
    this.sumUp();
    // No result can be stored before these, and the first attempts need not wait for them.
    this.commits.add(() => {
      for (const [hash, ingredients] of Object.entries(catalog.ingredients))
        putBlob(store, hash, JSON.stringify(ingredients));
      for (const [hash, text] of Object.entries(catalog.sources)) putBlob(store, hash, text);
    });
  }

  /** Each locator must be the one after the last. */
  assign(locator: number, run: OpenRun, slot: PlannedSlot): void {
    if (this.assigned.length === 0) this.firstLocator = locator;
    this.assigned.push({ run, slot, journal: undefined, isFinished: false });
    this.commits.due++;
  }

  private assignmentOf(locator: number): Assignment | undefined {
    return this.assigned[locator - this.firstLocator];
  }

  slotOf(locator: number): PlannedSlot {
    return (this.assignmentOf(locator) as Assignment).slot;
  }

  slotName(locator: number): SlotName {
    const { run, slot } = this.assignmentOf(locator) as Assignment;
    return { experimentId: run.header.experimentId, evalId: slot.of.entry.id, attempt: slot.attempt };
  }

  record({ experimentId, locator }: Spender, event: Recorded): void {
    const assignment = this.assignmentOf(locator ?? -1);
    if (locator === undefined || !assignment) return void this.straysOf(experimentId).append(event as Sealed);
    if (event.type === "finished") return void this.finish(locator, assignment, event);
    const journal = this.journalOf(locator, assignment);
    if (event.type === "overturned") this.overturn(assignment.run, locator, unseal(event).fault);
    // The attempt's result has its cost already, and cannot take this in.
    else if (event.type === "spend" && journal.isFinished) this.straysOf(experimentId).append(event);
    else journal.append(event);
  }

  private finish(locator: number, assignment: Assignment, finished: Finished): void {
    const { run, slot, journal } = assignment;
    const { entry, fingerprint } = slot.of;
    const { result } = finished;
    this.fill(run, slot, run.header.mode === "replay" ? "replayed" : "executed", { locator, fingerprint, result });
    this.commits.due--;
    if (journal) {
      journal.finish(finished);
      this.hasLostTries ||= journal.leftUnfinished;
    } else {
      const text = finishedText(finished, JSON.stringify);
      this.instant.push({ identity: identityOf(locator, assignment), text });
      this.commits.expectRow(lengthOf(text));
    }
    if (result.verdict === "errored" || this.importing.has(entry.source))
      this.keepSources(slot, finished.evidence.outcome);
    assignment.journal = undefined;
    assignment.isFinished = true;
  }

  private keepSources({ of: { fingerprint, entry } }: PlannedSlot, outcome: Evidence["outcome"]): void {
    this.commits.add(() => keepPointedSources(this.store, this.root, this.catalog, fingerprint, entry.file, outcome));
  }

  returned(locator: number): void {
    this.assignmentOf(locator)?.journal?.cutOff();
  }

  private leftUnfinished(): boolean {
    if (this.hasLostTries || this.runs.some(({ strays }) => strays)) return true;
    for (const { journal } of this.assigned) if (journal?.leftUnfinished) return true;
    return false;
  }

  private journalOf(locator: number, assignment: Assignment): Journal {
    const state = assignment.isFinished ? "finished" : "new";
    assignment.journal ??= new Journal(this.store, this.commits, identityOf(locator, assignment), state);
    return assignment.journal;
  }

  /** What belongs to no attempt is kept as one of its own that never finishes, so that it can be read and counted. */
  private straysOf(experimentId: string): Journal {
    const run = this.runs.find(({ header }) => header.experimentId === experimentId) as OpenRun;
    run.strays ??= new Journal(this.store, this.commits, {
      locator: freeLocators(this.store, 1),
      runId: run.header.id,
      experimentId,
      evalId: "(outside any attempt)",
      attempt: 0,
      tags: undefined,
      fingerprint: "",
    });
    return run.strays;
  }

  /** Turns a pass into an error, and reports its slot again. */
  private overturn(run: OpenRun, locator: number, fault: Fault): void {
    let slot: RecordedSlot | undefined;
    run.summing = undefined;
    this.commits.add(() => {
      const stored = attemptAt(this.store, locator);
      if (stored?.result.verdict !== "passed") return;
      const stood = readEvidence(this.store, locator, "outcome").value;
      const outcome = { assertions: [], ...stood, error: lateError(fault) };
      const turns = readEvidence(this.store, locator, "turns").value ?? [];
      const result: AttemptResult = {
        ...stored.result,
        ...countingOf({ outcome, turns }, "errored", stored.result.points !== undefined),
        verdict: "errored",
        cause: causeOf(fault),
        otherwise: undefined,
      };
      amendAttempt(this.store, locator, JSON.stringify(result), JSON.stringify(outcome));
      slot = { ...stored, run: run.header, origin: result.replayOf ? "replayed" : "executed", result };
    });
    this.flush();
    if (slot && !this.failure.aborted) this.emit({ type: "recorded", slot, overturned: true });
  }

  /** Commits what is waiting, and then reports it. */
  flush(): void {
    this.commits.flush();
  }

  /** Settles once what is waiting has been committed. */
  stored(): Promise<void> {
    return this.commits.soon();
  }

  private storeSlots(): void {
    for (const { key, header, unstored } of this.runs) fillSlots(this.store, key, header.experimentId, unstored);
  }

  /** Counts the slots that have just been committed. */
  private sumUp(): void {
    for (const { summing, unstored } of this.runs) for (const slot of unstored.splice(0)) summing?.add(slot);
  }

  private report(): void {
    this.instant = [];
    this.sumUp();
    for (const slot of this.unreported.splice(0)) this.emit({ type: "recorded", slot });
  }

  publish(completionOf: (experimentId: string) => Completion, git: GitState | undefined): EndedRun[] {
    this.flush();
    const { caughtUp } = this.commits;
    const completedAt = new Date().toISOString();
    const anyUnfinished = this.leftUnfinished();
    const ended = this.runs.map(({ planned, header, key, summing }) => {
      const unfinished = anyUnfinished ? unfinishedAttempts(this.store, header.id) : [];
      for (const { result } of unfinished) summing?.addUnfinished(result);
      const summary =
        summing?.end() ?? summarize(header.config, planned.evals.map(entryOf), eachSlot(this.store, key), unfinished);
      const completion = this.failure.aborted ? "aborted" : completionOf(header.experimentId);
      // A summary of what was committed would be wrong for a run whose last attempts then got in with it.
      if (caughtUp) this.commits.add(() => publishRun(this.store, key, { completion, completedAt, git, summary }));
      return { header, completion, summary };
    });
    if (caughtUp) this.flush();
    return ended;
  }

  /** Notes a slot for the next commit, and for reporting after that. */
  private fill(
    run: OpenRun,
    { of, attempt, decision: { reason }, first }: PlannedSlot,
    origin: Origin,
    { locator, fingerprint, result }: Pick<RecordedSlot, "locator" | "fingerprint" | "result">,
  ): void {
    const { id: evalId, tags } = of.entry;
    const slot = { run: run.header, evalId, attempt, tags, locator, origin, fingerprint, result, first, reason };
    run.unstored.push(slot);
    this.unreported.push(slot);
  }
}
