import type { JudgeCall } from "../model/attempt.ts";
import type { JudgeIo } from "../scoring/judge/requests.ts";
import type { Attempt } from "./attempt.ts";

/** Stores a call with the attempt, and gives its place among them. */
export function recordJudgeCall(attempt: Attempt, call: JudgeCall): number {
  const index = attempt.judgeCalls.push(call) - 1;
  attempt.emit({ type: "judge-answer", index, call });
  return index;
}

const served = new WeakSet<JudgeCall>();

/** How an attempt asks the judge. `onRecorded` is given the place of each call. */
export function judgeIo(attempt: Attempt, onRecorded?: (index: number) => void): JudgeIo {
  return {
    attempt,
    signal: attempt.signal,
    pricing: attempt.plan.config.pricing,
    // Each recorded answer is served once, so a question that is asked three times keeps three opinions.
    recorded(request) {
      const earlier = attempt.job.replay?.judge.find(
        (call) => call.request === request && call.answer !== undefined && !served.has(call),
      );
      if (earlier) served.add(earlier);
      return earlier?.answer;
    },
    answered(call) {
      const index = recordJudgeCall(attempt, call);
      onRecorded?.(index);
    },
  };
}
