import { setTimeout as sleep } from "node:timers/promises";
import type { JudgeCall } from "../model/attempt.ts";
import { UserError } from "../model/errors.ts";
import { contentHash } from "../model/hash.ts";
import type { Usage } from "../model/turn.ts";
import { priced } from "../providers/cost.ts";
import { backoffMs, Throttle } from "../providers/throttle.ts";
import type { Finding } from "../scoring/finding.ts";
import { type Completion, complete, type Rejection } from "../scoring/judge/client.ts";
import type { Subject } from "../scoring/judge/material.ts";
import { promptOf, type Question } from "../scoring/judge/questions.ts";
import { type JudgeEndpoint, type JudgeSettings, resolveJudge } from "../scoring/judge/settings.ts";
import { formatDuration } from "../text/format.ts";
import type { Attempt } from "./attempt.ts";

const MAX_RETRIES = { busy: 8, faulty: 3 };
const MAX_WAIT_MS = 2 * 60_000;

const throttles = new Map<string, Throttle>();

/** What the judge makes of a subject. Whatever keeps it from saying is `unavailable`. */
export async function grade(
  attempt: Attempt,
  name: string,
  question: Question,
  subject: Subject,
  settings: JudgeSettings,
): Promise<Finding> {
  const { expected } = question;
  const prompt = promptOf(question, subject);
  try {
    return {
      expected,
      ...(await askJudge(attempt, name, prompt, (answer) => question.score(answer, prompt), settings)),
    };
  } catch (error) {
    attempt.signal.throwIfAborted();
    if (!(error instanceof UserError)) throw error;
    return { score: null, expected, reason: error.message, code: error.code, fix: error.fix, outside: error.outside };
  }
}

/**
 * Gives what `read` makes of the judge's answer, and records the call and its cost. It throws a `UserError` when there
 * is no answer, as `read` must for one that it cannot use.
 */
export async function askJudge<T>(
  attempt: Attempt,
  name: string,
  prompt: string,
  read: (answer: string, call: JudgeCall) => T,
  settings?: JudgeSettings,
): Promise<T> {
  try {
    const endpoint = resolveJudge([settings, ...attempt.plan.judge]);
    const { model, url, temperature } = endpoint;
    const request = contentHash(JSON.stringify([url.origin, url.pathname, model, temperature, prompt]));
    const call: JudgeCall = { name, model, request, startMs: attempt.clock.now(), durationMs: 0 };
    const answer = recordedAnswer(attempt, call) ?? (await paidAnswer(attempt, endpoint, prompt, call));
    try {
      if (typeof answer !== "string") throw answer;
      const value = read(answer, call);
      call.answer = answer;
      return value;
    } finally {
      record(attempt, call);
    }
  } catch (error) {
    if (!(error instanceof UserError) || attempt.signal.aborted) throw error;
    const { message, code, fix } = error;
    throw new UserError(message, { code, fix, outside: code === "budget-exhausted" ? "stopped" : "judge" });
  }
}

export function record(attempt: Attempt, call: JudgeCall): void {
  attempt.emit({ type: "judge-answer", index: attempt.judgeCalls.push(call) - 1, call });
}

export const FREE: Usage = { inputTokens: 0, outputTokens: 0, costUSD: 0 };

const served = new WeakSet<JudgeCall>();

/** Each recorded answer is served once, so a question that is asked three times keeps three opinions. */
function recordedAnswer({ job }: Attempt, call: JudgeCall): string | undefined {
  const recorded = job.replay?.judge.find(
    (earlier) => earlier.request === call.request && earlier.answer !== undefined && !served.has(earlier),
  );
  if (!recorded) return undefined;
  served.add(recorded);
  Object.assign(call, { usage: FREE, reused: true });
  return recorded.answer;
}

/** It throws when the judge did no work. */
async function paidAnswer(
  attempt: Attempt,
  endpoint: JudgeEndpoint,
  prompt: string,
  call: JudgeCall,
): Promise<Completion["answer"]> {
  const { clock, signal, openJudgeCalls } = attempt;
  if (attempt.job.budgeted) await attempt.admit("judge");
  let inFlight = false;
  /** A request that is cut off counts as an unknown cost, and not as none. */
  const end = (): void => {
    if (!openJudgeCalls.delete(end)) return;
    if (inFlight) record(attempt, Object.assign(call, { durationMs: clock.since(call.startMs) }));
    attempt.spent("judge", undefined, inFlight ? "failed" : "refused");
  };
  openJudgeCalls.add(end);
  try {
    const { answer, usage } = await withRetries(attempt, endpoint, async () => {
      call.startMs = clock.now();
      inFlight = true;
      const result = await complete(endpoint, prompt, signal);
      inFlight = !("error" in result);
      call.durationMs = clock.since(call.startMs);
      return result;
    });
    call.usage = usage && (await priced(usage, endpoint.model, attempt.plan.config.pricing));
    if (openJudgeCalls.delete(end))
      attempt.spent("judge", call.usage, typeof answer === "string" ? "answered" : "failed");
    return answer;
  } finally {
    end();
  }
}

/** Waiting does not count toward the attempt's timeout. */
async function withRetries(
  attempt: Attempt,
  { url, maxConcurrency }: JudgeEndpoint,
  request: () => Promise<Completion | Rejection>,
): Promise<Completion> {
  const { clock, signal } = attempt;
  const throttle = throttles.getOrInsertComputed(`${url} ${maxConcurrency}`, () => new Throttle(maxConcurrency));
  const retried = { busy: 0, faulty: 0 };

  for (let retries = 0; ; retries++) {
    const queued = throttle.enter(retries > 0);
    if (queued) await clock.paused(queued);
    const end = throttle.start();
    let result: Completion | Rejection | undefined;
    try {
      signal.throwIfAborted();
      result = await request();
    } finally {
      end(result && "error" in result && result.transient === "busy");
    }
    if (!("error" in result)) return result;

    const { error, transient, retryAfterMs = 0 } = result;
    if (!transient || retried[transient]++ === MAX_RETRIES[transient] || retryAfterMs > MAX_WAIT_MS) throw error;
    const wait = Math.max(retryAfterMs, backoffMs(retries));
    attempt.progress(`the judge is ${transient}; trying again in ${formatDuration(wait)}`);
    await clock.paused(sleep(wait, undefined, { signal }).catch(() => signal.throwIfAborted()));
  }
}
