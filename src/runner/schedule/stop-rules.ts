// The results after which it is not worth going on.
import { addToTally, emptyTally, standingOf, type Tally } from "../../analysis/tally.ts";
import type { AttemptError, AttemptResult } from "../../model/attempt.ts";
import type { Fault } from "../../model/catalog.ts";
import { OUTSIDE_CAUSES } from "../../model/errors.ts";
import type { RunConfig } from "../../model/run.ts";
import { formatCost } from "../../text/format.ts";

const ABORT_AFTER = 5;

/** For `--bail`. It is given each of a run's results, and says whether that one leaves its eval unmet. */
export function unmetRule(config: RunConfig): (evalId: string, result: AttemptResult) => boolean {
  const tallies = new Map<string, Tally>();
  return (evalId, result) => {
    const tally = tallies.getOrInsertComputed(evalId, emptyTally);
    addToTally(tally, result, true);
    return standingOf(config, tally) === "unmet" || (tally.errored > 0 && config.maxErrorRate === 0);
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
    message: `${formatCost(spent)} of the ${formatCost(limit)} budget is spent, and another attempt would not fit.`,
  };
}

export function unknownCost(experimentId: string, model = "MODEL"): Fault {
  return {
    code: "unknown-cost",
    message: `A budget cannot be kept, because the cost of an attempt in ${experimentId} is unknown.`,
    fix: `Have the adapter return \`usage\`, and price the agent's and the judge's model in niceeval.config.ts: pricing: { "${model}": { inputPerMTok: 1, outputPerMTok: 4 } }`,
  };
}
