import type { OpenAttempt } from "../analysis/attempt/open.ts";
import { shellWord } from "../analysis/shell-word.ts";
import type { AssertionRecord } from "../model/attempt.ts";
import { UserError } from "../model/errors.ts";
import { formatLocator } from "../model/locator.ts";
import { mask } from "../secrets/mask.ts";
import type { Label, LabelledQuestion, Opinion } from "./label.ts";

/** A judge's score that has no threshold of its own counts as a pass from here up. */
const HALF = 0.5;

/** Gives an opinion the material that it is about. */
export function labelOf(attempt: OpenAttempt, opinion: Opinion): Label {
  const { experimentId, evalId, read } = attempt;
  const locator = formatLocator(attempt.locator);
  const outcome = read("outcome").value;
  const turns = read("turns").value;
  if (!outcome || !turns) {
    throw new UserError(`${locator} has no whole record, so there is nothing to label.`, {
      fix: `See why with: niceeval show ${locator}`,
    });
  }
  const calls = read("judge").value ?? [];
  const assertions =
    opinion.assertion === undefined
      ? deciding(outcome.assertions)
      : named(outcome.assertions, opinion.assertion, locator);
  const questions = assertions.flatMap(({ name, threshold, judgeCall }): LabelledQuestion[] => {
    const asked = calls[judgeCall ?? -1]?.asked;
    return asked ? [{ name, threshold: threshold ?? HALF, asked }] : [];
  });
  return {
    locator,
    experimentId,
    evalId,
    ...opinion,
    assertion: opinion.assertion === undefined ? undefined : assertions[0]?.name,
    note: opinion.note && mask(opinion.note),
    questions,
    turns: turns.map(({ input, events, data }) => ({ input, events, data })),
  };
}

/** The judge's questions that an opinion of the whole attempt speaks of. None, where another check failed it anyway. */
function deciding(assertions: AssertionRecord[]): AssertionRecord[] {
  const { judged = [], others = [] } = Object.groupBy(assertions, ({ judgeCall }) =>
    judgeCall === undefined ? "others" : "judged",
  );
  if (others.some(({ severity, outcome }) => severity === "gate" && outcome === "failed")) return [];
  const gates = judged.filter(({ severity }) => severity === "gate");
  return gates.length > 0 ? gates : judged;
}

/** The assertions of that name, or of the one name that holds it. */
function named(assertions: AssertionRecord[], wanted: string, locator: string): AssertionRecord[] {
  const names = [...new Set(assertions.map(({ name }) => name))];
  const [found, another] = names.includes(wanted) ? [wanted] : names.filter((name) => wanted && name.includes(wanted));
  if (found !== undefined && another === undefined) return assertions.filter(({ name }) => name === found);
  throw new UserError(
    `${locator} has ${another ? "several assertions" : "no assertion"} named like ${JSON.stringify(wanted)}.`,
    {
      fix: [
        "Give one of these, or a part of its name:",
        ...names.slice(0, 20).map((name) => `  --assertion ${shellWord(name)}`),
      ].join("\n"),
    },
  );
}
