import { type Command, InvalidArgumentError, Option } from "commander";
import { breakdown, parseDimension } from "../analysis/breakdown.ts";
import { compare } from "../analysis/compare/compare.ts";
import { applyGates, type GateSettings, gateExitCode, requireTag } from "../analysis/compare/gates.ts";
import { ranking } from "../analysis/compare/ranking.ts";
import { contestOf, type Side } from "../analysis/compare/sides.ts";
import { parseDuration } from "../model/duration.ts";
import { UserError } from "../model/errors.ts";
import { resultsRoot } from "../project/root.ts";
import { nothingNamed } from "../report/compare/choices.ts";
import { comparisonMarkdown, rankingMarkdown } from "../report/compare/markdown.ts";
import { comparisonPage, rankingPage } from "../report/compare/terminal.ts";
import { harmless } from "../report/text.ts";
import { readStore } from "../store/db/store.ts";
import { type PrintFlags, print, printable } from "./print.ts";
import { fromStore, sideOf } from "./sides.ts";

interface Flags extends PrintFlags, Pick<GateSettings, "failOnRegression" | "failOnBroken"> {
  maxDrop?: Limits;
  exp?: string;
  by?: string;
  markdown?: true;
  judge?: string;
}

type Limits = Pick<GateSettings, "maxDrop" | "namedLimits">;

function share(text: string): number {
  if (/^(0?\.\d+|0)$/.test(text)) return Number(text);
  if (/^\d{1,2}(\.\d+)?%$/.test(text)) return Number(`${text.slice(0, -1)}e-2`);
  throw new InvalidArgumentError(
    "Give a share below 1: 0.02, or 2%, stands for 2 percentage points. To bound a score, a metric, cost or time, name it: cost=10%",
  );
}

/** Adds one `--max-drop` to those before it. A name may itself hold `=`, so the last one ends it. */
function addLimit(text: string, limits: Limits = {}): Limits {
  const split = text.lastIndexOf("=");
  if (split < 0) return { ...limits, maxDrop: Math.min(share(text), limits.maxDrop ?? 1) };
  const [name, amount] = [text.slice(0, split), text.slice(split + 1)];
  const [, number, percent] = /^(\d*\.?\d+)(%?)$/.exec(amount) ?? [];
  if (name === "" || (number === undefined && name !== "time")) {
    throw new InvalidArgumentError("Give NAME=0.05 for an amount, or NAME=10% for a share of the baseline's value.");
  }
  const limit = number === undefined ? parseDuration(amount, "--max-drop time") : Number(number) / (percent ? 100 : 1);
  return { ...limits, namedLimits: [...(limits.namedLimits ?? []), { name, limit, relative: Boolean(percent), text }] };
}

async function report(first: Side, second: Side | undefined, flags: Flags): Promise<void> {
  const by = flags.by === undefined ? undefined : parseDimension(flags.by);
  const { failOnRegression, maxDrop, markdown } = flags;
  const failOnBroken = flags.failOnBroken === "" ? true : flags.failOnBroken;
  const printFlags: PrintFlags = markdown ? { full: true } : flags;
  const contest = fromStore(() => contestOf(first, second, flags.exp));
  if (flags.judge !== undefined)
    return (await import("./compare-judge.ts")).compareByJudge(contest, flags.judge, flags);
  if ("group" in contest) {
    if (failOnRegression || maxDrop || failOnBroken) {
      throw new UserError(`${first.name} holds several experiments, and a gate needs one baseline and one candidate.`, {
        fix: "Name both: niceeval compare BASELINE CANDIDATE",
      });
    }
    const data = { ...(await ranking(contest.group)), breakdown: by && breakdown(contest.group, by) };
    print(printable("ranking", data, markdown ? rankingMarkdown : rankingPage), printFlags);
    return;
  }

  if (typeof failOnBroken === "string") requireTag(failOnBroken, [contest.baseline, contest.candidate]);
  const comparison = compare(contest.baseline, contest.candidate, by);
  const baselineEvals = contest.baseline.evals.map(({ entry }) => entry);
  const gates = applyGates(comparison, baselineEvals, { failOnRegression, ...maxDrop, failOnBroken });
  print(printable("compare", { ...comparison, gates }, markdown ? comparisonMarkdown : comparisonPage), printFlags);
  const held =
    gates.find(({ outcome }) => outcome === "failed") ?? gates.find(({ outcome }) => outcome === "undecided");
  if (!held) return;
  process.exitCode = gateExitCode(gates);
  // These outputs go to a file, and the log should still say why the step failed.
  if (markdown || flags.json)
    console.error(`A gate ${held.outcome === "failed" ? "failed" : "is undecided"}: ${harmless(held.reason)}.`);
}

export function declare(command: Command): void {
  // The tag is given only with `=`, so that the bare flag does not take the baseline's name for one.
  const parseOptions = command.parseOptions.bind(command);
  command.parseOptions = (words) =>
    parseOptions(words.map((word) => (word === "--fail-on-broken" ? `${word}=` : word)));
  command
    .argument("[baseline]", "an experiment, a run or an exported file; alone, an experiment or a group")
    .argument("[candidate]", "an experiment, a run or an exported file")
    .option("--exp <id>", "the experiment to take from a side that holds several")
    .option("--by <category>", "break down by tag, assertion, label:KEY or metadata:KEY")
    .option("--fail-on-regression", "exit 1 when the conclusion, a named score or a metric is worse")
    .option(
      "--max-drop <limit>",
      "exit 1 on a larger fall, whatever its p-value: 0.02, NAME=0.05 or NAME=10%",
      addLimit,
    )
    .option("--fail-on-broken [=tag]", "exit 1 when any eval broke, or any with this tag")
    .addOption(
      new Option("--judge <question>", "ask the judge which side's stored answers are better").conflicts([
        "by",
        "failOnRegression",
        "maxDrop",
        "failOnBroken",
        "markdown",
      ]),
    )
    .addOption(new Option("--markdown", "print a pull request comment").conflicts("json"))
    .option("--json", "print the whole document as JSON")
    .option("--full", "cut nothing from the text")
    .action(async (baseline: string | undefined, candidate: string | undefined, flags: Flags) => {
      if (baseline === undefined) throw fromStore(() => nothingNamed(readStore(resultsRoot())));
      await report(await sideOf(baseline), candidate === undefined ? undefined : await sideOf(candidate), flags);
    });
}
