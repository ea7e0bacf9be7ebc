// The document of `judge check`: the judge's verdicts on labelled material, held against the labels.
import { addCosts } from "../model/usage.ts";
import type { JudgeReply } from "../protocol/calls/judge.ts";
import { type Agreement, agreementOf, labelsToSettle, type Rated } from "./agreement.ts";
import type { Label } from "./label.ts";

/** A label, and the judge's reply to each of its questions. */
export interface Checked {
  label: Label;
  replies: JudgeReply[];
}

export interface QuestionCheck extends Agreement {
  question: string;
  labels: number;
  /** Labels on which the judge gave no verdict. The rates count each as a disagreement. */
  unanswered: number;
  /** How many more labels would settle it. Null when agreement lies on the bar. */
  moreLabels: number | null;
}

export interface Disagreement extends Pick<Label, "locator" | "evalId" | "opinion" | "by" | "note"> {
  question: string;
  judge: "pass" | "fail" | "unanswered";
  reason: string;
}

export interface ModelCheck {
  model: string;
  questions: QuestionCheck[];
  disagreements: Disagreement[];
  costUSD: number | null;
  /** Under `--min-agreement`. It is `undecided` when the outcome hinges on what the judge did not answer. */
  gate?: "passed" | "failed" | "undecided";
}

export interface JudgeCheck {
  judges: ModelCheck[];
  minAgreement: number | null;
  /** Labels that say nothing of the judge: those that people are split on, and those of attempts that it did not decide. */
  leftOut: { split: string[]; notJudged: string[] };
}

/** Unless it has a label, an assertion is named after its argument, which for these kinds differs from row to row. */
const NAMED_BY_REFERENCE = /^(factuality|summarizes|faithfulness|similarity)\(.*/s;

function questionOf({ questions }: Label): string {
  return [...new Set(questions.map(({ name }) => name.replace(NAMED_BY_REFERENCE, "$1(…)")))].join(" and ");
}

function verdictOf({ label, replies }: Checked): Disagreement["judge"] {
  const missed = label.questions.some(({ threshold }, index) => (replies[index]?.score ?? 1) < threshold);
  return missed ? "fail" : replies.some(({ score }) => score === null) ? "unanswered" : "pass";
}

function questionCheck(question: string, checked: Checked[], bar: number | undefined): QuestionCheck {
  const verdicts = checked.map(verdictOf);
  const rated = checked.map(({ label }, index): Rated => {
    const person = label.opinion === "pass";
    return { person, judge: verdicts[index] === "unanswered" ? !person : verdicts[index] === "pass" };
  });
  const figures = agreementOf(rated);
  return {
    question,
    labels: checked.length,
    unanswered: verdicts.filter((verdict) => verdict === "unanswered").length,
    ...figures,
    moreLabels: figures.agreement && labelsToSettle(figures.agreement, bar),
  };
}

/** Every question must reach the bar: a good one cannot make up for a bad one. */
function gateOf(questions: QuestionCheck[], bar: number): ModelCheck["gate"] {
  const below = (forgiving: boolean): boolean =>
    questions.some(
      ({ agreement, unanswered, labels }) =>
        (agreement?.value ?? 0) + (forgiving ? unanswered / labels : 0) < bar - 1e-9,
    );
  return below(true) ? "failed" : below(false) ? "undecided" : "passed";
}

export function modelCheck(checked: Checked[], bar: number | undefined): ModelCheck {
  const replies = checked.flatMap((each) => each.replies);
  const questions = Array.from(
    Map.groupBy(checked, ({ label }) => questionOf(label)),
    ([question, own]) => questionCheck(question, own, bar),
  );
  const disagreements = checked.flatMap((each): Disagreement[] => {
    const { locator, evalId, opinion, by, note } = each.label;
    const judge = verdictOf(each);
    const reason = each.replies.map((reply) => reply.reason ?? `score ${reply.score}`).join("\n");
    return judge === opinion
      ? []
      : [{ locator, evalId, question: questionOf(each.label), opinion, by, note, judge, reason }];
  });
  return {
    model: [...new Set(replies.map(({ model }) => model))].join(", "),
    questions,
    disagreements,
    costUSD: replies.map(({ costUSD }) => costUSD).reduce(addCosts, 0),
    gate: bar === undefined ? undefined : gateOf(questions, bar),
  };
}
