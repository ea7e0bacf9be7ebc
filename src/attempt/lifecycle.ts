import { UserError } from "../model/errors.ts";
import { hasPin } from "../model/fingerprint.ts";
import { unknownCause } from "../model/outside.ts";
import { projectFrames } from "../project/call-site.ts";
import { isScoreEval } from "../project/define/eval.ts";
import { attemptScope } from "../project/scope.ts";
import type { Finished } from "../protocol/attempt-events.ts";
import { thrownMiss } from "../scoring/assertion-error.ts";
import { GATE } from "../scoring/grading.ts";
import { failureOf } from "../scoring/scope.ts";
import { Assertions } from "./assertions.ts";
import { type Attempt, Stopped } from "./attempt.ts";
import { checkCompletion, noteEndOfTest } from "./completion.ts";
import { finish, judgement } from "./finish.ts";
import { awaitPendingWork } from "./grace.ts";
import { PendingWork, testWork } from "./pending-work.ts";
import { checkReplayedMisses } from "./replayed-misses.ts";
import { type AttemptSandbox, noSandbox, openSandbox } from "./sandbox.ts";
import { isReplayed } from "./send.ts";
import { TestContext } from "./test-context.ts";

/**
 * Takes an attempt through its phases. It never rejects: whatever goes wrong is in the result. `onIdle` is called if
 * there comes a point from which it will run no more project code, and only has to wait for its verdict.
 */
export function runAttempt(attempt: Attempt, onIdle: () => void): Promise<Finished> {
  return attemptScope.run(attempt, async () => {
    const { definition, agent, options } = attempt.plan;
    const assertions = new Assertions(attempt);
    const withAgent = options.mode === "run" && !isReplayed(attempt);
    let sandbox: AttemptSandbox | undefined;
    let agentEntered = false;

    try {
      if (withAgent && agent.gateway) attempt.gateway = await (await import("./gateway.ts")).openGateway(attempt);
      const opened = attempt.plan.sandbox ? await openSandbox(attempt, assertions) : noSandbox();
      sandbox = opened;
      if (definition.setup)
        await attempt.phase("eval.setup", () => definition.setup?.(opened.forHooks, attempt.context()));
      agentEntered = withAgent;
      if (withAgent && agent.setup)
        await attempt.phase("agent.setup", () => agent.setup?.(opened.forHooks, attempt.context()));
      await attempt.phase("eval.run", () => runTest(attempt, assertions, opened));
      if (attempt.gateway) await attempt.gateway.settle();
      noteEndOfTest(assertions);
      if (!assertions.settled) await attempt.phase("assertions.evaluate", () => assertions.settle());
      checkThoroughness(attempt, assertions);
    } catch (error) {
      attempt.fail(error);
      // A judge's answer that is on its way is paid for, and may show that a gate had missed.
      if (!assertions.settled) await attempt.phase("assertions.evaluate", () => assertions.settle()).catch(() => {});
    }
    // Synchronous work can outlast the deadline without a chance to be told so.
    if (attempt.clock.used() > attempt.job.timeoutMs) attempt.timeOut();
    // A rejection that nothing handles is only reported once the event loop turns.
    const quick = attempt.clock.now() <= QUICK_MS;
    const turn = quick ? sharedTurn() : nextTurn();
    if (!quick && !attempt.error && !(definition.teardown ?? agent.teardown ?? attempt.plan.sandbox)) {
      attempt.abort();
      onIdle();
    }
    await turn;
    if (attempt.job.replay?.completes) checkCompletion(attempt, assertions);
    else if (attempt.job.replay) checkReplayedMisses(assertions);
    attempt.move({ on: "graded" });
    if (
      attempt.error ||
      attempt.gateway ||
      attempt.running.size + attempt.openCalls.size + attempt.openJudgeCalls.size > 0
    )
      await endOpenWork(attempt, assertions);

    if (sandbox) {
      const { forHooks } = sandbox;
      if (definition.teardown) await attempt.teardown("eval.teardown", (ctx) => definition.teardown?.(forHooks, ctx));
      if (agentEntered && agent.teardown)
        await attempt.teardown("agent.teardown", (ctx) => agent.teardown?.(forHooks, ctx));
      if (attempt.plan.sandbox) await sandbox.close(judgement(attempt, assertions).verdict);
    }
    attempt.abort();
    const seen =
      hasPin(attempt.job.fingerprint) && !attempt.cancelled ? await attempt.plan.seen(attempt.job) : undefined;
    attempt.move({ on: "closed" });
    return finish(attempt, assertions, seen);
  });
}

/**
 * Waits for a turn of the event loop that is the caller's alone. Attempts that shared one would take their steps in
 * rotation, so that none sent its request until all were ready to.
 */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

/** An attempt this quick has waited for no server, so it shares a turn with others, which is cheaper. */
const QUICK_MS = 20;
let turning: Promise<void> | undefined;

function sharedTurn(): Promise<void> {
  turning ??= nextTurn().then(() => {
    turning = undefined;
  });
  return turning;
}

/** Stops what a test that was cut short has under way, and records how far each call had got. */
async function endOpenWork(attempt: Attempt, assertions: Assertions): Promise<void> {
  const { running, openCalls, openJudgeCalls, error, turnRecords } = attempt;
  if (running.size + openCalls.size + openJudgeCalls.size > 0) attempt.abort();
  await attempt.gateway?.settle();
  for (const call of openCalls) await call.endUnanswered(error);
  for (const cutOff of openJudgeCalls) cutOff();
  if (error && unknownCause({ outcome: { assertions: [], error }, turns: turnRecords })) assertions.keepMissesSoFar();
}

async function runTest(attempt: Attempt, assertions: Assertions, sandbox: AttemptSandbox): Promise<void> {
  const pending = new PendingWork();
  const t = new TestContext({ attempt, assertions, sandbox, sessions: 0 });
  try {
    await testWork.run(pending, () => attempt.plan.definition.test(t));
  } catch (error) {
    const miss = thrownMiss(error);
    if (miss) {
      assertions.now("AssertionError", () => miss, { ...GATE, marked: true }, projectFrames((error as Error).stack)[0]);
    } else if (!(error instanceof Stopped)) {
      suspectMissingAwait(attempt, error);
      throw error;
    }
    // What it put off was written for turns that it never reached.
    if (attempt.turns.length === 0) assertions.dropWaiting();
    return;
  }
  requireNothingRunning(attempt);
  if (attempt.error || pending.list().length === 0) return;
  await attempt.clock.paused(awaitPendingWork(attempt, pending));
  requireNothingRunning(attempt);
}

function requireNothingRunning(attempt: Attempt): void {
  const [forgotten] = attempt.running;
  if (forgotten) {
    throw new UserError(`The test ended while ${forgotten.what} was still running.`, {
      code: "missing-await",
      fix: "Put `await` before it.",
      at: forgotten.at(),
    });
  }
}

/** A promise that is used in place of its value fails in ways that do not mention it. */
function suspectMissingAwait(attempt: Attempt, error: unknown): void {
  const [pending] = attempt.running;
  if (!pending) return;
  // A `TypeError` that has errored the attempt already came from the adapter.
  const symptom = attempt.error ? attempt.error.code === "no-value" : error instanceof TypeError;
  const fix = `${pending.what} was still running. If there is no \`await\` before it, put one there.`;
  if (symptom) attempt.error = { ...(attempt.error ?? attempt.errorOf(error)), fix };
}

function checkThoroughness(attempt: Attempt, assertions: Assertions): void {
  const overlooked = attempt.turns.find(({ record, statusChecked }) => record.status === "failed" && !statusChecked);
  if (overlooked) {
    throw new UserError(`A turn failed, and the test did not check for that: ${failureOf(overlooked)}`, {
      code: "unchecked-failure",
      fix: "Add t.succeeded() or turn.expectOk(), or read turn.status if the failure is expected.",
      at: overlooked.at(),
    });
  }
  const scored = assertions.handles.find(({ grading }) => grading.points !== undefined);
  if (scored && !isScoreEval(attempt.plan.definition)) {
    throw new UserError("Points were given in an eval that is not graded by points.", {
      code: "bad-argument",
      fix: "Define it with defineScoreEval.",
      at: scored.at,
    });
  }
}
