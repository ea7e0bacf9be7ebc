// People's labels as the viewer reads and writes them. They are all that it ever writes.
import * as z from "zod";
import { openAttempt } from "../analysis/attempt/open.ts";
import type { Results } from "../analysis/results.ts";
import { type Agreement, agreementOf } from "../labels/agreement.ts";
import { consensusOf, currentLabels } from "../labels/consensus.ts";
import { addLabels, labeller, readLabels } from "../labels/files.ts";
import type { Label, Opinion } from "../labels/label.ts";
import { labelOf } from "../labels/make.ts";
import { type Corrected, correctedFor, type Reviewable, reviewOrder } from "../labels/sample.ts";
import { parse } from "../model/parse.ts";
import type { Store } from "../store/db/store.ts";

export interface Disagreement extends Pick<Label, "locator" | "evalId" | "assertion" | "opinion" | "note" | "by"> {
  /** What the people differ with. */
  with: "judge" | "verdict";
}

export interface Review {
  by: string;
  /** In a random order that is the same for everyone, with this person's own label. */
  attempts: (Reviewable & { mine?: Pick<Label, "opinion" | "note"> })[];
  corrected: Corrected | undefined;
  /** People against the verdicts, and against the judge's stored answers where it was asked. */
  verdicts: Agreement;
  judge: Agreement;
  disagreements: Disagreement[];
}

/** Whether the judge passed all that a label speaks of. Undefined where it was not asked, or gave no score. */
function judgePassed(store: Store, { locator, questions }: Label): boolean | undefined {
  const assertions = questions.length > 0 ? (openAttempt(store, locator).read("outcome").value?.assertions ?? []) : [];
  const passes = questions.flatMap(({ name, threshold }) =>
    assertions.flatMap((made) => (made.name === name && made.score !== null ? made.score >= threshold : [])),
  );
  return passes.length > 0 ? passes.every(Boolean) : undefined;
}

export function review(root: string, results: Results): Review {
  const [labels, by, order] = [readLabels(root), labeller(root), reviewOrder(results)];
  const own = currentLabels(labels).filter((label) => label.by === by && label.assertion === undefined);
  const mine = new Map(own.map(({ locator, opinion, note }) => [locator, { opinion, note }]));
  const verdictAt = new Map(order.map(({ locator, passed }) => [locator, passed]));
  const rated = consensusOf(labels.filter(({ locator }) => verdictAt.has(locator))).agreed.map((label) => ({
    label,
    person: label.opinion === "pass",
    judge: judgePassed(results.store, label),
    verdict: label.assertion === undefined ? verdictAt.get(label.locator) : undefined,
  }));
  const against = (rater: Disagreement["with"]): Agreement =>
    agreementOf(rated.flatMap(({ person, [rater]: judge }) => (judge === undefined ? [] : { person, judge })));
  return {
    by,
    attempts: order.map((attempt) => ({ ...attempt, mine: mine.get(attempt.locator) })),
    corrected: correctedFor(results, labels),
    verdicts: against("verdict"),
    judge: against("judge"),
    disagreements: rated.flatMap(
      ({ label: { locator, evalId, assertion, opinion, note, by }, person, judge, verdict }) => {
        const rater = judge === !person ? "judge" : verdict === !person && "verdict";
        return rater ? { locator, evalId, assertion, opinion, note, by, with: rater } : [];
      },
    ),
  };
}

export function opinionsOf(root: string, locator: string): Opinion[] {
  return currentLabels(readLabels(root).filter((label) => label.locator === locator)).map(
    ({ assertion, opinion, note, by, at }) => ({ assertion, opinion, note, by, at }),
  );
}

const GivenLabel = z.strictObject({
  locator: z.string(),
  opinion: z.enum(["pass", "fail"]),
  note: z.string().max(10_000).optional(),
});
export type GivenLabel = z.infer<typeof GivenLabel>;

export function addLabel(root: string, store: Store, body: unknown): void {
  const { locator, opinion, note } = parse(GivenLabel, body, "This is not a label", {});
  const given = { opinion, note: note?.trim() || undefined, by: labeller(root), at: new Date().toISOString() };
  addLabels(root, [labelOf(openAttempt(store, locator), given)]);
}
