import { rmSync } from "node:fs";
import type { Command } from "commander";
import { consensusOf } from "../labels/consensus.ts";
import { readLabels } from "../labels/files.ts";
import { type JudgeCheck, modelCheck } from "../labels/judge-check.ts";
import { UserError } from "../model/errors.ts";
import { commaList, EXP_FLAGS } from "../model/exp-flags.ts";
import { requireProjectRoot } from "../project/root.ts";
import { judgeCheckPage } from "../report/labels/judge-check.ts";
import { answersPath, askAll } from "../runner/judging/ask.ts";
import { type PrintFlags, print, printable } from "./print.ts";

interface Flags extends PrintFlags {
  model?: string;
  minAgreement?: string;
}

export function declare(command: Command): void {
  command
    .command("check")
    .description("Ask today's judge about the labelled material, and say how well it agrees with the labels")
    .option("--model <models>", "the judge models to check, joined by commas (default: the project's)")
    .option("--min-agreement <share>", "exit 1 when agreement on any question is below this, such as 0.9")
    .option("--json", "print the whole document as JSON")
    .option("--full", "cut nothing from the text")
    .action(check);
}

async function check(flags: Flags): Promise<void> {
  const bar =
    flags.minAgreement === undefined ? undefined : EXP_FLAGS.minPassRate.read([flags.minAgreement], "--min-agreement");
  const root = requireProjectRoot();
  const { agreed, split } = consensusOf(readLabels(root));
  const labels = agreed.filter(({ questions }) => questions.length > 0);
  if (labels.length === 0) {
    throw new UserError("There is no label of anything that the judge decided.", {
      fix: "Find attempts to label with: niceeval label --sample 20\nThen label each: niceeval label @LOCATOR pass",
    });
  }
  const models = commaList([flags.model ?? ""]);
  const answersFile = answersPath(root, "check");
  const judges: JudgeCheck["judges"] = [];
  for (const model of models.length > 0 ? models : [undefined]) {
    const questions = labels.flatMap(({ experimentId, evalId, questions }) =>
      questions.map(({ asked }) => ({ asked, experimentId, evalId, model })),
    );
    const replies = (await askAll(root, answersFile, questions)).values();
    judges.push(
      modelCheck(
        labels.map((label) => ({ label, replies: replies.take(label.questions.length).toArray() })),
        bar,
      ),
    );
  }
  // A model can change under its name, so answers are kept only for finishing a check that was cut short.
  if (judges.every(({ questions }) => questions.every(({ unanswered }) => unanswered === 0)))
    rmSync(answersFile, { force: true });

  const notJudged = agreed.filter(({ questions }) => questions.length === 0);
  const leftOut = { split: split.map(({ locator }) => locator), notJudged: notJudged.map(({ locator }) => locator) };
  print(printable("judge-check", { judges, minAgreement: bar ?? null, leftOut }, judgeCheckPage), flags);
  const gates = judges.map(({ gate }) => gate);
  process.exitCode = gates.includes("failed") ? 1 : gates.includes("undecided") ? 2 : 0;
}
