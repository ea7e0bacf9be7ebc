import { AsyncLocalStorage } from "node:async_hooks";
import type { AssertionRecord } from "../model/attempt.ts";
import type { SourceLocation } from "../model/errors.ts";
import { callSite } from "../project/call-site.ts";
import { isScoreEval } from "../project/define/eval.ts";
import { thrownMiss } from "../scoring/assertion-error.ts";
import type { Finding } from "../scoring/finding.ts";
import { GATE, Graded, type Grading } from "../scoring/grading.ts";
import { type Attempt, Stopped } from "./attempt.ts";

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
  stopOnMiss(): void {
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
            this.finding = finding;
          },
          (error) => this.#threw(error),
        );
      } else if (found) this.finding = found;
    } catch (error) {
      this.#threw(error);
      if (!this.finding) throw error;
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
    const { score, expected, received, reason, tests } = this.finding;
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
      file: this.at?.file,
      line: this.at?.line,
    };
  }
}

/** The assertions of one attempt, in the order they were written. */
export class Assertions {
  handles: AssertionHandle[] = [];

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

  /** Evaluates what was put off, unless the attempt has errored, and waits for what is under way. */
  async settle(): Promise<void> {
    // An evaluation may itself assert, so the list can grow.
    for (let done = 0; done < this.handles.length; ) {
      const due = this.handles.slice(done).filter((handle) => !(handle.waiting && this.attempt.error));
      done = this.handles.length;
      await Promise.all(due.map((handle) => handle.start()));
    }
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
