import type { AttemptSummary } from "../../analysis/attempt/summary.ts";
import type { Cause, Failures, FailuresBy } from "../../analysis/failures.ts";
import { formatCount, plural } from "../../text/format.ts";
import { originNotes } from "../attempt-notes.ts";
import { color } from "../color.ts";
import { formatRate } from "../figures.ts";
import { firstOf, hanging, limit, mark, name, type Page, paragraphs } from "../layout.ts";
import { summaryTable } from "../summary-table.ts";
import { table } from "../text.ts";
import { categoryName, dimensionName } from "./breakdown.ts";
import { facts } from "./heading.ts";
import { nextStep } from "./overview.ts";

const ALL_PASSED = "Every recorded attempt passed.";

/** Gives the lines of some causes, each with up to `most` of its attempts. */
function causeDrawer(
  attempts: readonly AttemptSummary[],
  namesExperiments: boolean,
  page: Page,
): (causes: readonly Cause[], most: number) => string[] {
  const byLocator = new Map(attempts.map((attempt) => [attempt.locator, attempt]));
  const cells = (attempt: AttemptSummary): string[] => [
    `  ${attempt.locator}`,
    name(attempt.evalId),
    color.dim(
      facts(
        namesExperiments && name(attempt.experimentId),
        attempt.outcome === "unknown" && "unknown",
        ...originNotes(attempt),
      ),
    ),
  ];
  return (causes, most) =>
    causes.flatMap(({ cause, verdict, locators }) => [
      ...hanging(`${mark(verdict)} ${formatCount(locators.length)} × `, cause, page.width, limit(page, 2)),
      ...firstOf(locators, limit(page, most), (some) =>
        table(some.flatMap((locator) => byLocator.get(locator) ?? []).map(cells)),
      ),
    ]);
}

export function failuresPage({ experiments, attempts, causes, notRecorded }: Failures, page: Page): string[] {
  const draw = causeDrawer(attempts, experiments.length > 1, page);
  const groups = firstOf(causes, limit(page, 10), (shown) => draw(shown, causes.length > 4 ? 2 : 8), "cause");
  return paragraphs(
    summaryTable(experiments, page.width, page.full),
    groups.length > 0 ? groups : [ALL_PASSED],
    notRecorded.length > 0 ? [`not-recorded: ${plural(notRecorded.length, "slot")} with no attempt.`] : [],
    nextStep(attempts),
  );
}

export function failuresByPage({ by, categories, attempts }: FailuresBy, page: Page): string[] {
  if (categories.length === 0) return [ALL_PASSED];
  const pooled = by.startsWith("label:");
  const draw = causeDrawer(attempts, pooled, page);
  const most = categories.length > 3 ? 1 : 3;
  const block = ({ key, experimentIds, evals, passRate, causes }: FailuresBy["categories"][number]): string[] => [
    facts(
      `${dimensionName(by)} ${color.bold(categoryName(key, page))}${pooled ? "" : ` in ${name(experimentIds.join())}`}`,
      passRate && `pass rate ${formatRate(passRate)} over ${plural(evals, "eval")}`,
    ),
    ...firstOf(causes, limit(page, most + 1), (shown) => draw(shown, most), "cause"),
  ];
  return paragraphs(
    firstOf(categories, limit(page, 6), (shown) => paragraphs(...shown.map(block)), pooled ? "value" : by),
    nextStep(attempts),
  );
}
