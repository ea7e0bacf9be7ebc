// The results after which it is not worth going on.
import { addToTally, type CountedEval, configOf, emptyTally, standingOf, type Tally } from "../../analysis/tally.ts";
import type { AttemptError, AttemptResult } from "../../model/attempt.ts";
import type { Fault } from "../../model/catalog.ts";
import { OUTSIDE_CAUSES } from "../../model/errors.ts";
import type { RunConfig } from "../../model/run.ts";
import type { Payee } from "../../protocol/attempt-events.ts";
import { formatCost } from "../../text/format.ts";

const ABORT_AFTER = 5;

/** The agent, the judge or the sandbox's provider could not be reached or was down, and may well be back soon. */
export function isBriefOutage({ verdict, unknown }: AttemptResult, error: AttemptError | undefined): boolean {
  if (verdict !== "errored" || unknown === undefined) return false;
  return unknown === "outage" || unknown === "connection" || error?.code === "outage" || error?.code === "unreachable";
}

/** For `--bail`. It is given each of a run's results, and says whether that one leaves its eval unmet. */
export function unmetRule(
  config: RunConfig,
  entries: readonly CountedEval[] = [],
): (evalId: string, result: AttemptResult) => boolean {
  const tallies = new Map<string, Tally>();
  let byId: Map<string, CountedEval> | undefined;
  return (evalId, result) => {
    byId ??= new Map(entries.map((entry) => [entry.id, entry]));
    const entry = byId.get(evalId) ?? { id: evalId };
    const tally = tallies.getOrInsertComputed(evalId, emptyTally);
    addToTally(tally, result, true);
    const intolerable = result.verdict === "errored" && config.maxErrorRate === 0;
    if (entry.expectFail !== undefined) return intolerable && result.unknown !== undefined;
    return intolerable || standingOf(configOf(config, entry), tally) === "unmet";
  };
}

/** Follows an experiment's first attempts, for as long as all have errored for one cause outside the evals. */
export class ErrorStreak {
  unbroken = true;
  private code: string | undefined;
  private length = 0;

  /** Gives the reason to abort, once there is one. */
  add(error: AttemptError | undefined): Fault | undefined {
    this.code ??= error?.code;
    const continues = error !== undefined && OUTSIDE_CAUSES.has(error.code ?? "") && error.code === this.code;
    this.unbroken = continues && ++this.length < ABORT_AFTER;
    if (!continues || this.unbroken) return undefined;
    const message = `Its first ${ABORT_AFTER} attempts all errored for one cause: ${error.message}`;
    return { code: error.code, message, fix: error.fix };
  }
}

export function budgetExhausted(spent: number, limit: number | undefined): Fault {
  return {
    code: "budget-exhausted",
    message: `${formatCost(spent)} of the ${formatCost(limit)} budget is spent, and the rest of the work would not fit.`,
  };
}

export function callRefused(payee: Payee): Fault {
  return {
    code: "budget-exhausted",
    message: `The budget has no room for another call to the ${payee}.`,
    fix: "Go on with a fresh budget: add --resume to the same command.",
  };
}

export function budgetPassed(spent: number, limit: number | undefined): Fault {
  return {
    code: "budget-passed",
    message: `The ${formatCost(limit)} budget was passed: ${formatCost(spent)} is spent, since calls in flight cost more than any before them.`,
  };
}

export function unknownCost(experimentId: string, model = "MODEL"): Fault {
  return {
    code: "unknown-cost",
    message: `A budget cannot be kept, because the cost of an attempt in ${experimentId} is unknown.`,
    fix: `Have the adapter return \`usage\`, and price the agent's and the judge's model in niceeval.config.ts: pricing: { "${model}": { inputPerMTok: 1, outputPerMTok: 4 } }`,
  };
}
