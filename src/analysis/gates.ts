import { formatCount, formatPercent, plural } from "../model/format.ts";
import type { Comparison } from "./compare.ts";
import { reaches } from "./tally.ts";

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

function obstacleTo({ pairs, baseline, candidate }: Comparison): string | undefined {
  if (baseline.run.id === candidate.run.id) return "the baseline and the candidate are the same run";
  if (pairs > 0 && reaches(pairs, baseline.evals, MIN_PAIRED)) return undefined;
  const paired = `${formatCount(pairs)} of the baseline's ${plural(baseline.evals, "eval")}`;
  return `only ${paired} could be paired, and a gate needs ${formatPercent(MIN_PAIRED)}`;
}

export function applyGates(comparison: Comparison, { failOnRegression, maxDrop, failOnBroken }: GateSettings): Gate[] {
  const { conclusion, delta, passRate, moved } = comparison;
  const gates: Gate[] = [];
  const obstacle = obstacleTo(comparison);
  function add(gate: string, failed: boolean, reason: string): void {
    gates.push({ gate, outcome: obstacle ? "undecided" : failed ? "failed" : "passed", reason: obstacle ?? reason });
  }

  if (failOnRegression) add("--fail-on-regression", conclusion === "worse", `the result is ${conclusion}`);
  if (maxDrop !== undefined) {
    const fall = Math.max(0, -(delta ?? 0), -(passRate?.delta ?? 0));
    const reason = fall > 0 ? `it fell by ${Number(fall.toPrecision(3))}` : "it did not fall";
    add(`--max-drop ${maxDrop}`, !reaches(maxDrop, 1, fall), reason);
  }
  if (failOnBroken !== undefined) {
    const { length } = moved.filter(
      ({ change, tags }) => change === "broken" && (failOnBroken === true || tags.includes(failOnBroken)),
    );
    add(
      `--fail-on-broken${failOnBroken === true ? "" : `=${failOnBroken}`}`,
      length > 0,
      `${plural(length, "eval")} broke`,
    );
  }
  return gates;
}
