import { AsyncLocalStorage } from "node:async_hooks";
import type { AssertionRecord } from "../model/attempt.ts";
import type { SourceLocation } from "../model/errors.ts";
import { checkIn } from "../platform/event-loop.ts";
import { callSite } from "../project/call-site.ts";
import { isScoreEval } from "../project/define/eval.ts";
import { thrownMiss } from "../scoring/assertion-error.ts";
import type { Finding } from "../scoring/finding.ts";
import { GATE, Graded, type Grading, JUDGED } from "../scoring/grading.ts";
import { type Attempt, Stopped } from "./attempt.ts";
import { Measures } from "./measures.ts";

export type Evaluate = () => Finding | Promise<Finding>;

export const currentGroup = new AsyncLocalStorage<string>();

/** An assertion that has been made. Its modifiers change it in place. */
export class AssertionHandle extends Graded<AssertionHandle> {
  /** @internal */
  grading: Grading;
  /** @internal */
  finding: Finding | undefined;
  /** @internal */
  readonly at: SourceLocation | undefined;
  /** @internal */
  kind: Finding["kind"];
  /** @internal For one that was put off: finds a miss that no later turn could make good. */
  missSoFar: (() => Finding | undefined) | undefined;
  /** @internal */
  stopsOnMiss = false;
  readonly #group = currentGroup.getStore();
  readonly #attempt: Attempt;
  readonly #name: string;
  #evaluate: Evaluate | undefined;
  #evaluating: Promise<void> | undefined;

  /** @internal */
  constructor(attempt: Attempt, name: string, evaluate: Evaluate, grading: Grading, at: SourceLocation | undefined) {
    super();
    this.#attempt = attempt;
    this.#name = name;
    this.#evaluate = evaluate;
    this.grading = grading;
    this.at = at;
  }

  /** @internal */
  protected regrade(change: Partial<Grading>): this {
    this.grading = { ...this.grading, ...change };
    return this;
  }

  /** Evaluates it now, and ends the test on a miss. */
  orStop(): Promise<void> {
    return this.#attempt.track("orStop()", () => this.at, this.settleOrStop());
  }

  /** @internal */
  async settleOrStop(): Promise<void> {
    await this.start();
    this.stopOnMiss();
  }

  /** @internal */
  protected async result(): Promise<JudgeResult> {
    await this.start();
    this.#attempt.answerRead = true;
    if (!this.finding) throw new Stopped(`${this.#name} could not be evaluated, which ends the test.`);
    return { score: this.finding.score, reason: this.finding.reason };
  }

  /** @internal */
  stopOnMiss(): void {
    this.stopsOnMiss = true;
    const outcome = this.record()?.outcome;
    if (outcome === "passed" || (outcome === "unavailable" && this.grading.optional)) return;
    // The rest of the test goes unchecked, so even a soft miss cannot leave it green. A score eval just loses the points.
    if (!isScoreEval(this.#attempt.plan.definition)) this.regrade({ severity: "gate" });
    throw new Stopped(`${this.#name} was missed, which ends the test.`);
  }

  /** @internal Evaluates it, once. A promise is returned only while that is still going on; it never rejects. */
  start(): Promise<void> | undefined {
    const evaluate = this.#evaluate;
    this.#evaluate = undefined;
    try {
      const found = evaluate?.();
      if (found instanceof Promise) {
        this.#evaluating = found.then(
          (finding) => {
            checkIn(this.#attempt);
            this.finding = finding;
          },
          (error) => this.#threw(error),
        );
      } else if (found) this.finding = found;
    } catch (error) {
      this.#threw(error);
      if (!this.finding) throw error;
    } finally {
      checkIn(this.#attempt);
    }
    return this.finding ? undefined : this.#evaluating;
  }

  #threw(error: unknown): void {
    this.finding = thrownMiss(error);
    if (!this.finding) this.#attempt.fail(error, this.at);
  }

  /** @internal */
  get waiting(): boolean {
    return this.#evaluate !== undefined;
  }

  /** @internal Undefined if it was never evaluated. */
  record(): AssertionRecord | undefined {
    if (!this.finding) return undefined;
    const { score, expected, received, reason, tests, judgeCall, kind = this.kind } = this.finding;
    const { severity, threshold, marked, label, optional, points } = this.grading;
    const outcome = score === null ? "unavailable" : score < (threshold ?? 0) ? "failed" : "passed";
    return {
      name: label ?? this.#name,
      group: this.#group,
      severity: marked || !isScoreEval(this.#attempt.plan.definition) ? severity : "soft",
      outcome,
      score,
      threshold,
      optional,
      points,
      expected,
      received,
      reason,
      tests,
      judgeCall,
      kind,
      file: this.at?.file,
      line: this.at?.line,
    };
  }
}

/** What an awaited judge call gives. */
export interface JudgeResult {
  /** From 0 to 1. Null when the judge gave no answer. */
  score: number | null;
  reason: string | undefined;
}

/** A question to the judge. Await it to use its score in the test. */
export class JudgeHandle extends AssertionHandle implements PromiseLike<JudgeResult> {
  // biome-ignore lint/suspicious/noThenProperty: it is meant to be awaited, and to take modifiers first.
  then<Fulfilled = JudgeResult, Rejected = never>(
    onFulfilled?: ((result: JudgeResult) => Fulfilled | PromiseLike<Fulfilled>) | null,
    onRejected?: ((error: unknown) => Rejected | PromiseLike<Rejected>) | null,
  ): Promise<Fulfilled | Rejected> {
    return this.result().then(onFulfilled, onRejected);
  }
}

/** The assertions of one attempt, in the order they were written. */
export class Assertions {
  handles: AssertionHandle[] = [];
  testHasEnded = false;
  readonly measures = new Measures();

  constructor(readonly attempt: Attempt) {}

  /** Makes an assertion and starts to evaluate it. */
  now(name: string, evaluate: Evaluate, grading: Grading = GATE, at = callSite()): AssertionHandle {
    const handle = this.later(name, evaluate, grading, at);
    handle.start();
    return handle;
  }

  /** Makes an assertion that is evaluated when the test ends, or by `orStop()`. */
  later(name: string, evaluate: Evaluate, grading: Grading = GATE, at = callSite()): AssertionHandle {
    this.attempt.requireUngraded(name);
    const handle = new AssertionHandle(this.attempt, name, evaluate, grading, at);
    this.handles.push(handle);
    return handle;
  }

  /** Makes an assertion that the judge decides. It waits as `later` does, until it is started. */
  judged(name: string, evaluate: Evaluate): JudgeHandle {
    this.attempt.requireUngraded(name);
    const handle = new JudgeHandle(this.attempt, name, evaluate, JUDGED, callSite());
    this.handles.push(handle);
    return handle;
  }

  /** Evaluates what was put off, unless the attempt has errored, and waits for what is under way. */
  async settle(): Promise<void> {
    // An evaluation may itself assert, so the list can grow.
    for (let done = 0; done < this.handles.length; ) {
      const due = this.handles.slice(done).filter((handle) => !(handle.waiting && this.attempt.error));
      done = this.handles.length;
      await Promise.all(due.map((handle) => handle.start()));
    }
  }

  /** For a test that was cut short: what the agent has already done wrong stays a miss. */
  keepMissesSoFar(): void {
    for (const handle of this.handles) if (handle.waiting) handle.finding = handle.missSoFar?.();
  }

  dropWaiting(): void {
    this.handles = this.handles.filter((handle) => !handle.waiting);
  }

  /** Those that have a record. */
  get evaluated(): AssertionHandle[] {
    return this.handles.filter((handle) => handle.finding);
  }

  get settled(): boolean {
    return this.handles.every((handle) => handle.finding);
  }
}
