import { summaryOfRun } from "../../analysis/results.ts";
import { sum } from "../../analysis/statistics/rates.ts";
import { formatCount, plural } from "../../text/format.ts";
import { codeBlock } from "../../text/markdown.ts";
import { formatCostSum, formatPercentiles, formatPoints, formatRate } from "../figures.ts";
import { paragraphs } from "../layout.ts";
import { code, markdownTable } from "../markdown.ts";
import { problemsOf, type Reported } from "./cases.ts";

/** The room for failures, so that the whole stays under the 65,536 characters of a GitHub comment. */
const FAILURE_CHARACTERS = 40_000;
const MOST_FAILURES = 25;

const COUNTS = { passed: "passed", failed: "failed", errored: "errored", skipped: "skipped", notRecorded: "not run" };

function failureBlocks(reported: Reported, problems: number): string[][] {
  const blocks: string[][] = [];
  let room = FAILURE_CHARACTERS;
  for (const { experimentId, title, summary, explain } of problemsOf(reported, Math.min(problems, MOST_FAILURES))) {
    const origin = summary?.origin === "executed" ? "" : ` (${summary?.origin})`;
    const block = [
      `#### ${code(title)} ${summary?.verdict} in ${code(experimentId)}${origin}`,
      "",
      codeBlock(explain().text),
    ];
    room -= block.join("\n").length;
    if (room < 0) break;
    blocks.push(block);
  }
  const left = problems - blocks.length;
  return left > 0
    ? [...blocks, [`… and ${formatCount(left)} more. See them all with \`niceeval show --failed\`.`]]
    : blocks;
}

export function markdownReport(reported: Reported): string {
  const runs = reported.runs.map((run) => ({ ...run, summary: summaryOfRun(reported.store, run) }));
  const finished = runs.every(({ state }) => state === "completed");
  const outcome = finished ? (runs.every(({ summary }) => summary.held) ? "passed" : "failed") : "not finished";
  const scored = runs.some(({ summary }) => summary.points);
  const rows = runs.map(({ header, summary }) => [
    code(header.experimentId),
    formatRate(summary.passRate),
    ...(scored ? [formatPoints(summary.points)] : []),
    ...Object.keys(COUNTS).map((field) => formatCount(summary[field as keyof typeof COUNTS])),
    formatCostSum(summary.spent),
    formatPercentiles(summary.agentMs),
  ]);
  const notes = runs.flatMap(({ header, state, summary: { shortfall, reused, replayed } }) => {
    const remarks = [
      state !== "completed" && `the run is ${state}`,
      shortfall,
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
  const problems = sum(runs.map(({ summary }) => summary.failed + summary.errored));
  return `${paragraphs([`### niceeval: ${outcome}`], markdownTable([header, ...rows]), notes, ...failureBlocks(reported, problems)).join("\n")}\n`;
}
