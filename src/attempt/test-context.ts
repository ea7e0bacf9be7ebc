import { UserError } from "../model/errors.ts";
import type { DiagnosticInput } from "../model/hooks.ts";
import { callSite, callSiteOnDemand } from "../project/call-site.ts";
import { type Finding, shown, written } from "../scoring/finding.ts";
import { RECORDED } from "../scoring/grading.ts";
import { type Assertion, andThen, requireAwaited, requireMatcher } from "../scoring/matcher.ts";
import type { Scope } from "../scoring/scope.ts";
import { clip } from "../secrets/mask.ts";
import { named, requireKeys } from "./arguments.ts";
import { type AssertionHandle, currentGroup } from "./assertions.ts";
import { Stopped } from "./attempt.ts";
import { Conversation } from "./conversation.ts";
import type { MetricOptions } from "./measures.ts";
import { addRecordedTurns, type RecordedOptions } from "./recorded.ts";
import { SandboxFile } from "./sandbox.ts";
import type { Stage } from "./send.ts";
import { Session } from "./session.ts";

/** A passing check keeps no more of its value than this. A miss keeps it all. */
const BRIEF = 200;

/** The `t` that a test is given. */
export class TestContext extends Session {
  readonly #stage: Stage;

  /** @internal */
  constructor(stage: Stage) {
    super(stage);
    this.#stage = stage;
  }

  /** @internal */
  override scope(): Scope {
    return [...this.#stage.attempt.turns];
  }

  /** @internal */
  protected override get receiver(): "attempt" {
    return "attempt";
  }

  /**
   * Asserts on any value. The test goes on after a miss.
   *
   * @example t.check(t.reply, includes("refunded"));
   */
  check<T>(value: T, matcher: Assertion<NoInfer<T>>): AssertionHandle {
    const { assertions } = this.#stage;
    const { name, grading } = requireMatcher(matcher, "t.check()");
    if (!(value instanceof SandboxFile))
      return assertions.now(name, () => evaluate(matcher, value), grading, callSite(this.check));
    const read = async (): Promise<Finding> => {
      const text = await value.read();
      return text === undefined ? value.missing() : evaluate(matcher, text as T);
    };
    return assertions.later(name, read, grading);
  }

  /**
   * Asserts, and stops the test on a miss. Gives the value back.
   *
   * @example const order = await t.require(turn.data, isDefined());
   */
  require<T>(value: T, matcher: Assertion<NoInfer<T>>): Promise<T> {
    const handle = this.check(value, requireMatcher(matcher, "t.require()")).gate();
    return this.#stage.attempt.track(
      "require()",
      () => handle.at,
      handle.settleOrStop().then(() => value),
    );
  }

  /**
   * A session made from a logged conversation, to assert on and to judge. It calls no agent.
   *
   * @example t.recorded(row.messages).judge.autoevals.closedQA("Was the customer helped?").gate();
   */
  recorded(log: unknown, options: RecordedOptions = {}): Session {
    const stage = this.#stage;
    stage.attempt.requireUngraded("recorded()");
    requireKeys("t.recorded", options, ["evidenceCoverage"]);
    const conversation = new Conversation(stage.sessions++);
    addRecordedTurns(stage.attempt, conversation, log, options, callSiteOnDemand());
    return new Session(stage, conversation);
  }

  /** Names the assertions that `work` makes, in reports. Await it if `work` is async. */
  group<T>(name: string, work: () => T): T {
    const outer = currentGroup.getStore();
    const result = currentGroup.run(outer === undefined ? String(name) : `${outer} › ${name}`, work);
    if (result instanceof Promise) this.#stage.attempt.track("group()", callSiteOnDemand(), result);
    return result;
  }

  /** In a `defineScoreEval`: adds `points`, out of `outOf`, which defaults to the same. */
  score(points: number, options: { outOf?: number } = {}): AssertionHandle {
    requireKeys("t.score", options, ["outOf"]);
    const { outOf = points } = options;
    if (!(Number.isFinite(points) && Number.isFinite(outOf) && points >= 0 && points <= outOf)) {
      throw new UserError(
        `t.score() needs points from 0 to outOf, and was given ${written(points)} out of ${written(outOf)}.`,
      );
    }
    const finding = { score: outOf === 0 ? 0 : points / outOf };
    return this.#stage.assertions.now("score", () => finding, { ...RECORDED, points: outOf });
  }

  /**
   * Records any number, which reports average over the run. It never changes the verdict.
   *
   * @example t.metric("words", t.reply.split(" ").length, { better: "lower" });
   */
  metric(name: string, value: number, options: MetricOptions): void {
    const { attempt, assertions } = this.#stage;
    attempt.requireUngraded(named("t.metric", name));
    assertions.measures.addMetric(name, value, options);
  }

  /**
   * Records the class that the agent chose beside the right one, for precision, recall and F1 over the run. It only
   * records a score of 1 or 0: add `.gate()` to make it count.
   *
   * @example t.classify("intent", t.reply.trim(), row.intent);
   */
  classify(name: string, got: unknown, want: string | number | boolean): AssertionHandle {
    const { attempt, assertions } = this.#stage;
    attempt.requireUngraded(named("t.classify", name));
    const finding = assertions.measures.addClass(name, got, want);
    return assertions.now(name, () => finding, { ...RECORDED, label: name });
  }

  /** Ends the test as `skipped`, unless a gate has missed already. */
  skip(reason: string): never {
    this.#stage.attempt.skipReason ??= String(reason ?? "");
    throw new Stopped("The test was skipped.");
  }

  /** Stores a line with the attempt, as `console.log` does. */
  log(text: string): void {
    this.#stage.attempt.log(text);
  }

  /** Shows a message in the live view. It is not stored. */
  progress(update: { message: string }): void {
    this.#stage.attempt.progress(update.message);
  }

  /** Stores a note with the attempt. It never changes the verdict. */
  diagnostic(diagnostic: DiagnosticInput): void {
    this.#stage.attempt.diagnostic(diagnostic);
  }
}

function evaluate<T>(matcher: Assertion<T>, value: T): Finding | Promise<Finding> {
  requireAwaited(matcher.name, value);
  return andThen(matcher.evaluate(value), (finding) => {
    finding.received ??= finding.score === 1 ? clip(shown(value), BRIEF) : shown(value);
    return finding;
  });
}
