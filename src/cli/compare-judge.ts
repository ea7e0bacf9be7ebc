import type { Contest } from "../analysis/compare/sides.ts";
import { answerPairs, preference } from "../labels/preference.ts";
import { UserError } from "../model/errors.ts";
import { resultsRoot } from "../project/root.ts";
import { preferencePage } from "../report/labels/preference.ts";
import { answersPath, askAll } from "../runner/judging/ask.ts";
import { type PrintFlags, print, printable } from "./print.ts";

/** `compare A B --judge QUESTION`. */
export async function compareByJudge(contest: Contest, question: string, flags: PrintFlags): Promise<void> {
  if ("group" in contest || !question.trim()) {
    throw new UserError("--judge needs a question, one baseline and one candidate.", {
      fix: 'For example: niceeval compare BASELINE CANDIDATE --judge "Which answer is more helpful?"',
    });
  }
  const pairs = answerPairs(contest.baseline, contest.candidate, question);
  if (pairs.length === 0) {
    throw new UserError("The two sides have no eval in common that the baseline answered.", {
      fix: "See what each holds with: niceeval show",
    });
  }
  const root = resultsRoot();
  const { experimentId } = contest.candidate.run.header;
  const questions = pairs.flatMap(({ evalId, questions }) =>
    questions.map((asked) => ({ asked, experimentId, evalId })),
  );
  const replies = await askAll(root, answersPath(root, "pairs"), questions);
  const data = preference(question, contest, pairs, replies);
  print(printable("preference", data, preferencePage), flags);
  if (data.unknown === pairs.length) process.exitCode = 2;
}
