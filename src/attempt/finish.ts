import type { AssertionRecord, AttemptResult, Evidence } from "../model/attempt.ts";
import type { EvidenceText } from "../model/evidence.ts";
import { countingOf } from "../model/outside.ts";
import { addCosts } from "../model/usage.ts";
import { isScoreEval } from "../project/define/eval.ts";
import { setupFiles } from "../project/files.ts";
import { cachedFiles } from "../project/fingerprint/cached-loads.ts";
import { usageOf } from "../scoring/scope.ts";
import { type Judgement, verdictOf } from "../scoring/verdict.ts";
import { clip, mask } from "../secrets/mask.ts";
import { stringify } from "../text/json.ts";
import type { Assertions } from "./assertions.ts";
import type { Attempt } from "./attempt.ts";

export interface FinishedAttempt {
  result: AttemptResult;
  evidence: EvidenceText;
}

export function judgement(attempt: Attempt, { handles }: Assertions): Judgement & { outcome: Evidence["outcome"] } {
  const { error, skipReason, diagnostics } = attempt;
  const assertions = handles.map((handle) => handle.record()).filter((record) => record !== undefined);
  const outcome = { assertions, error, skipReason, diagnostics: diagnostics.length > 0 ? diagnostics : undefined };
  const judged = verdictOf(outcome, attempt.plan.options.strict);
  if (judged.error?.code === "unavailable") {
    const cause = handles.find(({ finding, grading }) => finding?.score === null && !grading.optional)?.finding;
    Object.assign(judged.error, { code: cause?.code ?? "unavailable", fix: cause?.fix });
  }
  outcome.error = judged.error;
  return Object.assign(judged, { outcome });
}

/** An ended attempt as the data that is stored. */
export function finish(attempt: Attempt, assertions: Assertions): FinishedAttempt {
  const { verdict, error, miss, outcome } = judgement(attempt, assertions);
  const { turnRecords, judgeCalls, logs, diff, clock } = attempt;
  let agentMs = 0;
  for (const turn of turnRecords) {
    if (turn.status === "unfinished") turn.durationMs ||= clock.since(turn.startMs);
    agentMs += turn.durationMs;
  }
  const fromSetup = setupFiles.get(attempt.job.experimentId);
  const cached = cachedFiles(attempt, [attempt.plan.evalFile, attempt.plan.experimentFile]);
  const usage = usageOf(turnRecords);
  const cause =
    error?.message ??
    (miss && causeOf(miss, outcome.assertions, assertions)) ??
    (verdict === "skipped" ? outcome.skipReason : undefined);
  const { strict } = attempt.plan.options;
  const scoreEval = isScoreEval(attempt.plan.definition);
  // A timeout cannot be graded again, and must stay a miss, or a replay would raise the pass rate.
  const agentTimedOut = attempt.agentTimedOut || (attempt.error && attempt.job.replay?.agentTimedOut) || undefined;
  const result: AttemptResult = {
    verdict,
    ...countingOf({ outcome, turns: turnRecords, agentTimedOut, strict }, verdict, scoreEval),
    startedAt: clock.startedAt,
    durationMs: clock.now(),
    agentMs,
    costUSD: turnRecords.length === 0 ? 0 : usage?.costUSD,
    judgeCostUSD:
      judgeCalls.length === 0 ? undefined : judgeCalls.map(({ usage }) => usage?.costUSD ?? null).reduce(addCosts),
    usage,
    scores: scoresOf(outcome.assertions, assertions),
    points: scoreEval && verdict !== "skipped" ? pointsOf(outcome.assertions) : undefined,
    cause: cause && clip(headline(cause), 300),
    agentTimedOut,
    files: fromSetup || cached ? { ...fromSetup, ...cached, ...attempt.files } : attempt.files,
    replayOf: attempt.job.replay?.locator,
  };
  const piece = (list: unknown[]): string => (list.length > 0 ? stringify(list) : "");
  return {
    result,
    evidence: [
      stringify(outcome),
      stringify(turnRecords),
      stringify(attempt.steps),
      piece(logs),
      piece(judgeCalls),
      diff ? stringify(diff) : "",
    ],
  };
}

/** A first line that ends in a colon introduces a program's output, whose last line says the most. */
function headline(message: string): string {
  const [first = "", ...rest] = mask(message).trim().split("\n");
  return first.endsWith(":") && rest.length > 0 ? `${first} ${rest.at(-1)?.trim()}` : first;
}

function causeOf(miss: AssertionRecord, records: AssertionRecord[], { evaluated }: Assertions): string {
  const { name, score, threshold } = miss;
  const partial = score !== 0 || threshold !== 1;
  const gist = evaluated[records.indexOf(miss)]?.finding?.gist ?? (partial && `scored below ${threshold}`);
  return gist ? `${name}: ${gist}` : name;
}

/** The mean score of each soft, judged or labelled assertion. A plain gate says no more than the verdict does. */
function scoresOf(records: AssertionRecord[], { evaluated }: Assertions): Record<string, number> | undefined {
  const scored = records.filter(({ score, severity }, index) => {
    const grading = evaluated[index]?.grading;
    return score !== null && (severity === "soft" || grading?.label !== undefined || (grading?.threshold ?? 1) < 1);
  });
  if (scored.length === 0) return undefined;
  return Object.fromEntries(
    [...Map.groupBy(scored, ({ name }) => name)].map(([name, same]) => [
      name,
      same.reduce((sum, { score }) => sum + (score ?? 0), 0) / same.length,
    ]),
  );
}

/** An assertion that was unavailable is left out of both sums, since it is not a 0. */
function pointsOf(records: AssertionRecord[]): { earned: number; outOf: number } {
  const total = { earned: 0, outOf: 0 };
  for (const { points, score } of records) {
    if (points === undefined || score === null) continue;
    total.earned += points * score;
    total.outOf += points;
  }
  return total;
}
