import type { JudgeCall } from "../model/attempt.ts";
import type { RecordedJudgeAnswer } from "../model/model-call.ts";
import type { JudgeIo } from "../scoring/judge/requests.ts";
import type { Attempt } from "./attempt.ts";

/** Stores a call with the attempt, and gives its place among them. */
export function recordJudgeCall(attempt: Attempt, call: JudgeCall): number {
  const index = attempt.judgeCalls.push(call) - 1;
  attempt.emit({ type: "judge-answer", index, call });
  return index;
}

const served = new WeakSet<RecordedJudgeAnswer>();
const slotAnswers = new WeakMap<Attempt, Promise<RecordedJudgeAnswer[]>>();

/** The answers that may be given again: those of the attempt that is replayed, or under `--offline`, the slot's. */
async function earlierAnswers(attempt: Attempt): Promise<RecordedJudgeAnswer[]> {
  const { job, plan, supervisor } = attempt;
  if (!plan.options.offline) return job.replay?.judge ?? [];
  const stored = await slotAnswers.getOrInsertComputed(attempt, () => supervisor.ask("judgeAnswers", job.locator));
  return [...(job.replay?.judge ?? []), ...stored];
}

/** How an attempt asks the judge. `onRecorded` is given the place of each call. */
export async function judgeIo(attempt: Attempt, onRecorded?: (index: number) => void): Promise<JudgeIo> {
  const answers = await earlierAnswers(attempt);
  return {
    attempt,
    signal: attempt.signal,
    offline: attempt.plan.options.offline,
    pricing: attempt.plan.config.pricing,
    // Each recorded answer is served once, so a question that is asked three times keeps three opinions.
    recorded(request) {
      const earlier = answers.find(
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
