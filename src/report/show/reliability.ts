import type { ExperimentReliability, Reliability } from "../../analysis/reliability.ts";
import { formatCount, formatPercent, plural } from "../../text/format.ts";
import { color } from "../color.ts";
import { formatRate } from "../figures.ts";
import { firstOf, hanging, limit, name, type Page, paragraphs } from "../layout.ts";
import { table } from "../text.ts";

function passKLines({ passK }: ExperimentReliability): string[] {
  if (!passK) return ["  pass@k and pass^k are withheld: under earlyExit, attempts are no fair sample."];
  if (passK.length < 2) return ["  pass@k and pass^k need more attempts: niceeval exp --attempts 5"];
  const rows = passK.map(({ k, passAtK, passAllK, evals }) => [
    `  ${k}`,
    formatPercent(passAtK),
    formatPercent(passAllK),
    formatCount(evals),
  ]);
  return table([["  k", "pass@k", "pass^k", "evals"].map(color.dim), ...rows], "rrrr");
}

function experimentLines(experiment: ExperimentReliability, most: number, page: Page): string[] {
  const { experimentId, executions, outdated, passRate, evals } = experiment;
  const listed = (title: string, ids: string[]): string[] => {
    const wanted = new Set(ids);
    const rows = evals.filter(({ evalId }) => wanted.has(evalId)).sort((a, b) => b.missed - a.missed);
    return [
      `  ${title}: ${ids.length > 0 ? formatCount(ids.length) : "none"}`,
      ...firstOf(rows, most, (shown) =>
        table(
          shown.map(({ evalId, passed, missed, locator }) => [
            `    ${name(evalId)}`,
            `passed ${passed} of ${passed + missed}`,
            locator ?? "",
          ]),
        ),
      ),
    ];
  };
  const older = `${plural(outdated, "earlier execution")} left out: the eval or its setup has changed since.`;
  return [
    color.bold(name(experimentId)),
    `  pass rate ${formatRate(passRate)}, from ${plural(executions, "execution")} of ${plural(evals.length, "eval")}`,
    ...(outdated > 0 ? hanging("  ", older, page.width).map(color.dim) : []),
    ...passKLines(experiment),
    ...listed("flaky", experiment.flaky),
    ...listed("always failing", experiment.alwaysFailing),
  ];
}

export function reliabilityPage({ experiments }: Reliability, page: Page): string[] {
  const most = limit(page, Math.max(3, Math.floor(20 / experiments.length)));
  return paragraphs(...experiments.map((experiment) => experimentLines(experiment, most, page)));
}
