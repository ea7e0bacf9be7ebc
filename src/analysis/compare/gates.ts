// A gate is decided only if it comes out the same with the candidate's unknown slots as misses and as passes.
import { UserError } from "../../model/errors.ts";
import type { EvalEntry } from "../../model/run.ts";
import { formatCount, formatPercent, plural } from "../../text/format.ts";
import { didYouMean } from "../../text/nearest.ts";
import type { Results } from "../results.ts";
import { type Bounds, FEWEST_PAIRS, sum } from "../statistics/rates.ts";
import { reaches } from "../tally.ts";
import type { Comparison } from "./compare.ts";
import type { NamedChange } from "./named-changes.ts";

/** The share of the baseline's evals that must be paired for a gate to mean anything. */
const MIN_PAIRED = 0.8;

/** How far a named score, a metric, `cost` or `time` may move the wrong way. */
export interface NamedLimit {
  name: string;
  limit: number;
  /** The limit is a share of the baseline's value. */
  relative: boolean;
  /** As it was typed. */
  text: string;
}

export interface GateSettings {
  failOnRegression?: boolean;
  maxDrop?: number;
  namedLimits?: readonly NamedLimit[];
  /** True for any eval, or a tag. */
  failOnBroken?: true | string;
}

export interface Gate {
  /** The flag as it was typed. */
  gate: string;
  /** `undecided` when the comparison cannot carry a gate, or it hinges on what is unknown. */
  outcome: "passed" | "failed" | "undecided";
  reason: string;
}

/** The data of `compare`, with the gates that were asked for. */
export interface GatedComparison extends Comparison {
  gates: Gate[];
}

type Verdict = Omit<Gate, "gate">;

const undecided = (reason: string): Verdict => ({ outcome: "undecided", reason });

/** The exit code of a command with these gates. */
export function gateExitCode(gates: readonly Gate[]): 0 | 1 | 2 {
  const outcomes = gates.map(({ outcome }) => outcome);
  return outcomes.includes("failed") ? 1 : outcomes.includes("undecided") ? 2 : 0;
}

export function tooFew(have: number, evals: number, noun: string, what: string): Verdict | undefined {
  if (have > 0 && reaches(have, evals, MIN_PAIRED)) return undefined;
  const share = `${formatCount(have)} of the baseline's ${plural(evals, noun)}`;
  return undecided(`only ${share} ${what}, and a gate needs ${formatPercent(MIN_PAIRED)}`);
}

function tooFewPaired({ leftOut }: Comparison, evals: readonly EvalEntry[], noun: string): Verdict | undefined {
  const unpaired = new Set(Object.values(leftOut).flat());
  return tooFew(evals.filter(({ id }) => !unpaired.has(id)).length, evals.length, noun, "could be paired");
}

function tooFewRecorded({ name, evals }: NamedChange): Verdict | undefined {
  return tooFew(evals.candidate, evals.baseline, "eval", `with ${name} still have it`);
}

function unknownSlots({ unknown }: Comparison): string {
  const slots = sum(unknown.map((each) => each.slots));
  return slots > 0 ? `the candidate's ${plural(slots, "unknown slot")}` : "the attempts that did not record it";
}

function regression(comparison: Comparison): Verdict {
  const { conclusion, mayBeWorse, measures, edited } = comparison;
  const names = (fell: NamedChange["fell"]): string =>
    measures.flatMap((measure) => (measure.fell === fell ? measure.name : [])).join(", ");
  if (conclusion === "worse") return { outcome: "failed", reason: "the result is worse" };
  if (names("yes")) return { outcome: "failed", reason: `${names("yes")} got significantly worse` };
  if (mayBeWorse) return undecided(`the result is worse if ${unknownSlots(comparison)} are misses`);
  if (names("maybe")) return undecided(`whether ${names("maybe")} got worse hinges on ${unknownSlots(comparison)}`);
  // A metric has no worst value to stand in for a missing one, so most must be there. An edit may drop it on purpose.
  const lost = measures
    .filter(({ kind, evals }) => kind === "metric" && evals.baseline >= FEWEST_PAIRS)
    .filter(({ evals }) => !reaches(evals.candidate + edited.length, evals.baseline, MIN_PAIRED))
    .map(tooFewRecorded);
  return lost[0] ?? { outcome: "passed", reason: `the result is ${conclusion}` };
}

const rounded = (value: number): number => Number(value.toPrecision(3));

/** `drop` is the least and the most that it moved the wrong way. */
function bounded(comparison: Comparison, [least, most]: Bounds, limit: number, moved: string, unit = ""): Verdict {
  const amount = (drop: number): string => `${rounded(drop)}${unit}`;
  const allowed = (drop: number): boolean => drop <= limit + 1e-9 * Math.max(limit, 1);
  if (!allowed(least)) {
    return { outcome: "failed", reason: `it ${moved} by ${least < most ? "at least " : ""}${amount(least)}` };
  }
  if (!allowed(most)) {
    return undecided(`it ${moved} by ${amount(least)} to ${amount(most)}, depending on ${unknownSlots(comparison)}`);
  }
  const still = moved === "fell" ? "it did not fall" : "it did not rise";
  return {
    outcome: "passed",
    reason: most > 0 ? `it ${moved} by ${least < most ? "at most " : ""}${amount(most)}` : still,
  };
}

function drop(comparison: Comparison, limit: number): Verdict {
  const { delta, atMost, passRate } = comparison;
  if (delta === null) return undecided("no paired eval has a pass rate or a score");
  const least = Math.max(0, -(atMost?.delta ?? delta), -((passRate?.atMost ?? passRate)?.delta ?? 0));
  return bounded(comparison, [least, Math.max(0, -delta, -(passRate?.delta ?? 0))], limit, "fell");
}

function namedDrop(comparison: Comparison, { name, limit, relative }: NamedLimit): Verdict {
  const measure = comparison.measures.find((each) => each.name === name);
  if (!measure) {
    const known = comparison.measures.map((each) => each.name);
    throw new UserError(`The baseline has no score or metric called "${name}".`, {
      fix: didYouMean(name, known),
    });
  }
  const { baseline, better, unit, evals } = measure;
  if (evals.baseline === 0) return undecided(`the baseline's ${name} is not known`);
  if (baseline === null) return undecided(`no eval has ${name} on both sides`);
  const allowed = relative ? limit * Math.abs(baseline) : limit;
  const verdict = bounded(comparison, measure.drop, allowed, better === "higher" ? "fell" : "rose", unit && ` ${unit}`);
  const reason = `${verdict.reason}, from ${rounded(baseline)}`;
  return (verdict.outcome === "passed" && tooFewRecorded(measure)) || { ...verdict, reason };
}

function broken(comparison: Comparison, baselineEvals: readonly EvalEntry[], tag: true | string): Verdict {
  const isWatched = ({ tags }: { tags?: string[] }): boolean => tag === true || (tags?.includes(tag) ?? false);
  // One that was expected to fail may have passed by luck.
  const expected = new Set(baselineEvals.flatMap(({ id, expectFail }) => (expectFail === undefined ? [] : id)));
  const counts = (each: { evalId: string; tags: string[] }): boolean => isWatched(each) && !expected.has(each.evalId);
  const { length } = comparison.moved.filter((each) => each.change === "broken" && counts(each));
  if (length > 0) return { outcome: "failed", reason: `${plural(length, "eval")} broke` };
  const open = comparison.unknown.filter((each) => each.mayBeBroken && counts(each)).length;
  if (open > 0) return undecided(`${plural(open, "eval")} may have broken, since the candidate's result is unknown`);
  // The evals with the tag may be the very ones that were left out.
  const blind = tooFewPaired(comparison, baselineEvals.filter(isWatched), "tagged eval");
  return blind ?? { outcome: "passed", reason: "0 evals broke" };
}

export function applyGates(
  comparison: Comparison,
  baselineEvals: readonly EvalEntry[],
  { failOnRegression, maxDrop, namedLimits = [], failOnBroken }: GateSettings,
): Gate[] {
  const obstacle =
    comparison.baseline.run.id === comparison.candidate.run.id
      ? undecided("the baseline and the candidate are the same run")
      : tooFewPaired(comparison, baselineEvals, "eval");
  const gates: Gate[] = [];
  const add = (gate: string, verdict: () => Verdict): void => void gates.push({ gate, ...(obstacle ?? verdict()) });

  if (failOnRegression) add("--fail-on-regression", () => regression(comparison));
  if (maxDrop !== undefined) add(`--max-drop ${maxDrop}`, () => drop(comparison, maxDrop));
  for (const limit of namedLimits) add(`--max-drop ${limit.text}`, () => namedDrop(comparison, limit));
  if (failOnBroken !== undefined) {
    const flag = `--fail-on-broken${failOnBroken === true ? "" : `=${failOnBroken}`}`;
    add(flag, () => broken(comparison, baselineEvals, failOnBroken));
  }
  return gates;
}

/** A misspelt tag would let the gate pass whatever broke. */
export function requireTag(tag: string, sides: Results[]): void {
  const known = new Set(sides.flatMap(({ evals }) => evals.flatMap(({ entry }) => entry.tags ?? [])));
  if (known.has(tag)) return;
  throw new UserError(`No eval on either side has the tag "${tag}".`, {
    fix: known.size > 0 ? didYouMean(tag, [...known]) : "Leave the tag out to gate on every eval.",
  });
}
