import type { EvalEntry } from "../../model/run.ts";
import { formatCount, formatPercent, plural } from "../../text/format.ts";
import { reaches } from "../tally.ts";
import type { Comparison } from "./compare.ts";

/** The share of the baseline's evals that must be paired for a gate to mean anything. */
const MIN_PAIRED = 0.8;

export interface GateSettings {
  failOnRegression?: boolean;
  maxDrop?: number;
  /** True for any eval, or a tag. */
  failOnBroken?: true | string;
}

export interface Gate {
  /** The flag as it was typed. */
  gate: string;
  /** `undecided` when the comparison cannot carry a gate. */
  outcome: "passed" | "failed" | "undecided";
  reason: string;
}

/** The data of `compare`, with the gates that were asked for. */
export interface GatedComparison extends Comparison {
  gates: Gate[];
}

/** Why these evals of the baseline cannot carry a gate, if they cannot. */
function tooFewPaired({ leftOut }: Comparison, evals: readonly EvalEntry[], noun: string): string | undefined {
  const unpaired = new Set(Object.values(leftOut).flat());
  const paired = evals.filter(({ id }) => !unpaired.has(id)).length;
  if (paired > 0 && reaches(paired, evals.length, MIN_PAIRED)) return undefined;
  return `only ${formatCount(paired)} of the baseline's ${plural(evals.length, noun)} could be paired, and a gate needs ${formatPercent(MIN_PAIRED)}`;
}

export function applyGates(
  comparison: Comparison,
  baselineEvals: readonly EvalEntry[],
  settings: GateSettings,
): Gate[] {
  const { conclusion, delta, passRate, moved, baseline, candidate } = comparison;
  const { failOnRegression, maxDrop, failOnBroken } = settings;
  const sameRun = baseline.run.id === candidate.run.id;
  const common = sameRun
    ? "the baseline and the candidate are the same run"
    : tooFewPaired(comparison, baselineEvals, "eval");
  const gates: Gate[] = [];
  function add(gate: string, failed: boolean, reason: string, obstacle = common): void {
    gates.push({ gate, outcome: obstacle ? "undecided" : failed ? "failed" : "passed", reason: obstacle ?? reason });
  }

  if (failOnRegression) add("--fail-on-regression", conclusion === "worse", `the result is ${conclusion}`);
  if (maxDrop !== undefined) {
    const fall = Math.max(0, -(delta ?? 0), -(passRate?.delta ?? 0));
    const reason = fall > 0 ? `it fell by ${Number(fall.toPrecision(3))}` : "it did not fall";
    add(`--max-drop ${maxDrop}`, !reaches(maxDrop, 1, fall), reason);
  }
  if (failOnBroken !== undefined) {
    const watched = ({ tags }: { tags?: string[] }): unknown => failOnBroken === true || tags?.includes(failOnBroken);
    const { length } = moved.filter((one) => one.change === "broken" && watched(one));
    // The evals with the tag may be the very ones that were left out.
    const blind = length === 0 ? tooFewPaired(comparison, baselineEvals.filter(watched), "tagged eval") : undefined;
    const gate = `--fail-on-broken${failOnBroken === true ? "" : `=${failOnBroken}`}`;
    add(gate, length > 0, `${plural(length, "eval")} broke`, common ?? blind);
  }
  return gates;
}
