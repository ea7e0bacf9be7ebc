import type { AssertionRecord, AttemptResult, Evidence } from "../model/attempt.ts";
import { countingOf, lacksAnswer } from "../model/outside.ts";
import type { Usage } from "../model/turn.ts";
import { addCosts } from "../model/usage.ts";
import { isScoreEval } from "../project/define/eval.ts";
import { setupFiles } from "../project/files.ts";
import type { Finished } from "../protocol/attempt-events.ts";
import { usageOf } from "../scoring/scope.ts";
import { type Judgement, verdictOf } from "../scoring/verdict.ts";
import { clip, mask } from "../secrets/mask.ts";
import type { Assertions } from "./assertions.ts";
import type { Attempt } from "./attempt.ts";
import { mean } from "./measures.ts";

/** A test that never looked at an answer cannot have been led to these by its agent. */
const SLIPS: ReadonlySet<string | undefined> = new Set(["no-assertions", "no-expectation"]);

export function judgement(
  attempt: Attempt,
  made: Assertions,
  strict = attempt.plan.options.strict,
): Judgement & { outcome: Evidence["outcome"] } {
  const { error, skipReason, diagnostics } = attempt;
  const assertions = made.handles.map((handle) => handle.record()).filter((record) => record !== undefined);
  const outcome: Evidence["outcome"] = {
    assertions,
    error,
    skipReason,
    diagnostics: diagnostics.length > 0 ? diagnostics : undefined,
    measured: made.measures.hasMetrics || undefined,
  };
  const judged = verdictOf(outcome, strict);
  if (judged.error && judged.blocker) {
    const { code = "unavailable", fix, outside } = made.evaluated[assertions.indexOf(judged.blocker)]?.finding ?? {};
    Object.assign(judged.error, { code, fix, outside });
  }
  if (judged.error && SLIPS.has(judged.error.code) && !attempt.answerRead) judged.error.outside = "eval";
  outcome.error = judged.error;
  return Object.assign(judged, { outcome });
}

type Conclusion = Pick<AttemptResult, "verdict" | "cause" | "unknown" | "ungated" | "softMisses" | "agentTimedOut"> &
  Pick<Evidence, "outcome">;

function conclude(attempt: Attempt, assertions: Assertions, strict: boolean): Conclusion {
  const { verdict, error, miss, outcome } = judgement(attempt, assertions, strict);
  const cause =
    error?.message ??
    (miss && causeOf(miss, outcome.assertions, assertions)) ??
    (verdict === "skipped" ? outcome.skipReason : undefined);
  // A timeout cannot be graded again, and must stay a miss, or a replay would raise the pass rate.
  const agentTimedOut = attempt.agentTimedOut || (attempt.error && attempt.job.replay?.agentTimedOut) || undefined;
  const ending = { outcome, turns: attempt.turnRecords, agentTimedOut, strict };
  const { unknown, ungated, softMisses } = countingOf(ending, verdict, isScoreEval(attempt.plan.definition));
  return { verdict, cause: cause && clip(headline(cause), 300), agentTimedOut, unknown, ungated, softMisses, outcome };
}

/** Kept with the result, so that turning `--strict` on or off runs nothing again. */
function otherwiseOf(attempt: Attempt, assertions: Assertions, actual: Conclusion): AttemptResult["otherwise"] {
  const strict = !attempt.plan.options.strict;
  const { verdict, cause, unknown, ungated } = conclude(attempt, assertions, strict);
  const same =
    verdict === actual.verdict && cause === actual.cause && unknown === actual.unknown && ungated === actual.ungated;
  return same ? undefined : { strict, verdict, cause, unknown, ungated };
}

/** An ended attempt as the data that is stored. */
export function finish(attempt: Attempt, assertions: Assertions, seen: AttemptResult["seen"]): Finished {
  const { turnRecords, judgeCalls, logs, diff, clock, job, plan, gateway } = attempt;
  const conclusion = conclude(attempt, assertions, plan.options.strict);
  const { verdict, cause, agentTimedOut, unknown, ungated, softMisses, outcome } = conclusion;
  const fromSetup = setupFiles.get(job.experimentId);
  const sent = turnRecords.filter(({ logged }) => !logged);
  const usage = usageOf(sent);
  const partlyCounted = sent.some(({ coverage }) => coverage?.usage === "partial");
  const hasSoftThreshold = outcome.assertions.some(({ severity, threshold }) => severity === "soft" && threshold);
  const costUSD = sent.length === 0 ? 0 : partlyCounted ? undefined : usage?.costUSD;
  const paidUSD = paidOf(attempt, costUSD);
  const judgeCostUSD =
    judgeCalls.length === 0 ? undefined : judgeCalls.map(({ usage }) => usage?.costUSD ?? null).reduce(addCosts);
  const result: AttemptResult = {
    verdict,
    cause,
    agentTimedOut,
    unknown,
    ungated,
    softMisses,
    startedAt: clock.startedAt,
    durationMs: clock.now(),
    agentMs: turnRecords.reduce((sum, { durationMs }) => sum + durationMs, 0),
    costUSD,
    paidUSD,
    judgeCostUSD,
    knownUSD: knownParts(
      attempt,
      !job.replay && typeof (paidUSD === undefined ? costUSD : paidUSD) !== "number",
      judgeCostUSD === null,
    ),
    usage,
    scores: scoresOf(outcome.assertions, assertions),
    metrics: assertions.measures.metrics(),
    classes: assertions.measures.classes(),
    points: isScoreEval(plan.definition) && verdict !== "skipped" ? pointsOf(outcome.assertions) : undefined,
    timedOutAfterMs: attempt.timedOut ? job.timeoutMs : undefined,
    otherwise: hasSoftThreshold ? otherwiseOf(attempt, assertions, conclusion) : undefined,
    seen,
    files: fromSetup ? { ...fromSetup, ...attempt.files } : attempt.files,
    pendingWork: attempt.leftWorkPending || undefined,
    unconfirmed: attempt.isUnconfirmed || undefined,
    reused: gateway?.reused(),
    replayOf: job.replay?.completes ? undefined : job.replay?.locator,
  };
  const evidence = { outcome, steps: attempt.steps, logs: logs.length > 0 ? logs : undefined, diff };
  return { type: "finished", result, evidence };
}

/** Undefined where `costUSD` says it already. */
function paidOf({ job, gateway, paidUSD }: Attempt, costUSD: number | undefined): AttemptResult["paidUSD"] {
  if (job.replay) return job.replay.completes && 0;
  const paid = gateway ? gateway.paidUSD() : paidUSD;
  return gateway?.reused() ? paid : costUSD === undefined ? (paid ?? undefined) : undefined;
}

/** One call whose cost is not known must not hide what the others cost. */
function knownParts(
  { turnRecords, judgeCalls }: Attempt,
  ofAgent: boolean,
  ofJudge: boolean,
): AttemptResult["knownUSD"] {
  const sum = (calls: readonly { usage?: Usage }[]): number | undefined =>
    calls.reduce((usd, { usage }) => usd + (usage?.costUSD ?? 0), 0) || undefined;
  const agent = ofAgent ? sum(turnRecords.filter(({ logged, reusedCalls }) => !logged && !reusedCalls)) : undefined;
  const judge = ofJudge ? sum(judgeCalls) : undefined;
  return (agent ?? judge) === undefined ? undefined : { agent, judge };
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
function scoresOf(records: AssertionRecord[], { evaluated, attempt }: Assertions): Record<string, number> | undefined {
  let scores: Map<string, number[]> | undefined;
  for (const [index, record] of records.entries()) {
    const { label, threshold = null } = evaluated[index]?.grading ?? {};
    const score = lacksAnswer(record) && !record.optional ? 0 : record.score;
    if (score === null || (record.severity === "gate" && label === undefined && (threshold ?? 1) === 1)) continue;
    scores ??= new Map();
    scores.getOrInsert(label ?? scoreName(record.name, attempt.plan.definition.test), []).push(score);
  }
  return scores && Object.fromEntries([...scores].map(([name, same]) => [name, mean(same)]));
}

/** Text that is not written in the test comes from data, and would make a score of its own for every row. */
function scoreName(name: string, test: unknown): string {
  const [, method, text] = /^(\w+)\("([^"\\…]*)/.exec(name) ?? [];
  if (text === undefined) return name;
  const source = String(test).replace(/\\u([\dA-F]{4})|\\x([\dA-F]{2})/g, (_, long, short) =>
    String.fromCharCode(Number.parseInt(long ?? short, 16)),
  );
  return ['"', "'", "`"].some((quote) => source.includes(`${quote}${text}`)) ? name : `${method}(…)`;
}

/** An assertion that was unavailable is left out of both sums, unless the agent gave it nothing to grade. */
function pointsOf(records: AssertionRecord[]): { earned: number; outOf: number } {
  const total = { earned: 0, outOf: 0 };
  for (const record of records) {
    const { points } = record;
    const score = lacksAnswer(record) ? 0 : record.score;
    if (points === undefined || score === null) continue;
    total.earned += points * score;
    total.outOf += points;
  }
  return total;
}
