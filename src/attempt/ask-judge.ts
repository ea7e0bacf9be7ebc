import { setTimeout as sleep } from "node:timers/promises";
import type { JudgeCall } from "../model/attempt.ts";
import { UserError } from "../model/errors.ts";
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
    const { answer } = await askJudge(attempt, name, prompt, settings);
    return { expected, ...question.score(answer, prompt) };
  } catch (error) {
    attempt.signal.throwIfAborted();
    if (!(error instanceof UserError)) throw error;
    return { score: null, expected, reason: error.message, code: error.code, fix: error.fix };
  }
}

/** Gives the judge's answer and the record of the call, and accounts for its cost. Throws a `UserError` without an answer. */
export async function askJudge(
  attempt: Attempt,
  name: string,
  prompt: string,
  settings?: JudgeSettings,
): Promise<{ answer: string; call: JudgeCall }> {
  const { clock, signal, judgeCalls, plan } = attempt;
  const endpoint = resolveJudge([settings, ...plan.judge]);
  const call: JudgeCall = { name, model: endpoint.model, startMs: 0, durationMs: 0 };

  const { answer, usage } = await withRetries(attempt, endpoint, async () => {
    // Recorded first, so that a request that is cut off counts as an unknown cost and not as none.
    call.startMs = clock.now();
    judgeCalls.push(call);
    const result = await complete(endpoint, prompt, signal);
    call.durationMs = clock.since(call.startMs);
    if ("error" in result) judgeCalls.splice(judgeCalls.indexOf(call), 1);
    return result;
  });
  call.usage = usage && (await priced(usage, endpoint.model, plan.config.pricing));
  if (usage || typeof answer === "string") attempt.spent(call.usage);
  if (typeof answer !== "string") throw answer;
  return { answer, call };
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
