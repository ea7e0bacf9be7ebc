import { summaryOfRun } from "../../analysis/results.ts";
import { sum } from "../../analysis/statistics/rates.ts";
import { formatCount, plural } from "../../text/format.ts";
import { codeBlock } from "../../text/markdown.ts";
import { originNotes } from "../attempt-notes.ts";
import { formatCostSum, formatPercentiles, formatPoints, formatRate } from "../figures.ts";
import { paragraphs } from "../layout.ts";
import { code, markdownTable } from "../markdown.ts";
import { confusionRows, confusionTitle, namedRows, summaryNotes } from "../summary-notes.ts";
import { problemsOf, type Reported } from "./cases.ts";

/** Failures get the room that is left of this, so that the whole fits the 65,536 characters of a GitHub comment. */
const MOST_CHARACTERS = 50_000;
const MOST_MEASURED = 4;
const WIDEST_MATRIX = 12;
const MOST_FAILURES = 25;

const COUNTS = { passed: "passed", failed: "failed", errored: "errored", skipped: "skipped", notRecorded: "not run" };

function failureBlocks(reported: Reported, problems: number, room: number): string[][] {
  const blocks: string[][] = [];
  const found = problems > 0 ? problemsOf(reported, MOST_FAILURES + 1) : [];
  for (const { experimentId, title, summary, explain } of found.slice(0, MOST_FAILURES)) {
    const notes = summary ? originNotes(summary) : [];
    const origin = notes.length > 0 ? ` (${notes.join(", ")})` : "";
    const block = [
      `#### ${code(title)} ${summary?.verdict} in ${code(experimentId)}${origin}`,
      "",
      codeBlock(explain().text),
    ];
    room -= block.join("\n").length;
    if (room < 0) break;
    blocks.push(block);
  }
  return found.length > blocks.length
    ? [
        ...blocks,
        [`… and ${formatCount(problems - blocks.length)} more. See them all with \`niceeval show --failed\`.`],
      ]
    : blocks;
}

export function markdownReport(reported: Reported): string {
  const runs = reported.runs.map((run) => ({ ...run, summary: summaryOfRun(reported.store, run) }));
  const finished = runs.every(({ state }) => state === "completed");
  const held = runs.every(({ summary }) => summary.held) ? "passed" : "failed";
  // Under --against, the comparison decides, and not whether every eval is met.
  const outcome = !finished
    ? "not finished"
    : runs.some(({ header }) => header.against)
      ? "run against a baseline"
      : held;
  const scored = runs.some(({ summary }) => summary.points);
  const rows = runs.map(({ header, summary }) => [
    code(header.experimentId),
    formatRate(summary.passRate),
    ...(scored ? [formatPoints(summary.points)] : []),
    ...Object.keys(COUNTS).map((field) => formatCount(summary[field as keyof typeof COUNTS])),
    formatCostSum(summary.spent),
    formatPercentiles(summary.agentMs),
  ]);
  const notes = runs.flatMap(({ header, state, summary }) => {
    const { shortfall, reused, replayed } = summary;
    const remarks = [
      state !== "completed" && `the run is ${state}`,
      header.against ? summary.notRecorded > 0 && "--against stopped it once the answer was known" : shortfall,
      ...summaryNotes(summary, code),
      reused > 0 && `${plural(reused, "attempt")} carried from an earlier run`,
      replayed > 0 && `${plural(replayed, "attempt")} replayed`,
    ].filter(Boolean);
    return remarks.length > 0 ? `- ${code(header.experimentId)}: ${remarks.join("; ")}.` : [];
  });
  const header = [
    "experiment",
    "pass rate (95%)",
    ...(scored ? ["points"] : []),
    ...Object.values(COUNTS),
    "spent",
    "p50/p95",
  ];
  const measured = runs.slice(0, MOST_MEASURED).flatMap(({ header, summary }) => {
    const [[title = "", ...titles] = [], ...named] = namedRows(summary, code);
    const matrices = summary.classifications
      .slice(0, MOST_MEASURED)
      .flatMap((confusion) => [
        [confusionTitle(confusion, code)],
        confusion.classes.length <= WIDEST_MATRIX ? markdownTable(confusionRows(confusion, code)) : [],
      ]);
    return [markdownTable([[`${title} in ${code(header.experimentId)}`, ...titles], ...named]), ...matrices];
  });
  const head = paragraphs([`### niceeval: ${outcome}`], markdownTable([header, ...rows]), notes, ...measured);
  const problems = sum(runs.map(({ summary }) => summary.failed + summary.errored + summary.skippedAfterSend));
  return `${paragraphs(head, ...failureBlocks(reported, problems, MOST_CHARACTERS - head.join("\n").length)).join("\n")}\n`;
}
