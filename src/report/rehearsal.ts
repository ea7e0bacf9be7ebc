// The findings of `exp --dry` and `exp --validate`. Each row is also a line of `--json`.
import type { Evidence, Verdict } from "../model/attempt.ts";
import { formatCost, formatCount, plural } from "../text/format.ts";
import { color } from "./color.ts";
import { mark } from "./layout.ts";
import { missLines } from "./misses.ts";
import { harmless, oneLine, table } from "./text.ts";

export interface DryRow {
  event: "plan";
  experimentId: string;
  evalId: string;
  action: "run" | "carry";
  reason: string;
  /** Attempts. */
  run: number;
  carry: number;
  /** Only its grading changed, so `--replay` would spare the agent. */
  replayable?: true;
  /** From what it cost last time, else from its experiment's mean. Null when neither is known. */
  expectedCostUSD: number | null;
}

export function dryLines(rows: DryRow[], command: string, mode: string): string[] {
  const sum = (amount: (row: DryRow) => number): number => rows.reduce((total, row) => total + amount(row), 0);
  const cost = rows.some(({ expectedCostUSD }) => expectedCostUSD === null)
    ? null
    : sum((row) => row.expectedCostUSD ?? 0);
  const replayable = sum((row) => (row.replayable ? row.run : 0));
  const cells = ({ action, evalId, run, carry, reason }: DryRow): string[] => [
    `  ${action === "run" ? color.cyan(action) : color.dim(action)}`,
    oneLine(evalId, 200),
    `${run > 0 && carry > 0 ? `${run} of ${run + carry}: ` : ""}${oneLine(reason, 500)}`,
  ];
  return [
    ...[...Map.groupBy(rows, ({ experimentId }) => experimentId)].flatMap(([id, own]) => [
      color.bold(oneLine(id, 200)),
      ...table(own.map(cells)),
      "",
    ]),
    `${plural(
      sum(({ run }) => run),
      "attempt",
    )} to run, ${formatCount(sum(({ carry }) => carry))} to carry. Expected cost: ${formatCost(cost)}.`,
    ...(replayable > 0
      ? [
          `For ${plural(replayable, "attempt")}, only the eval or the judge changed. If the messages are the same, grade the recorded turns and pay no agent:`,
          `  niceeval ${harmless(command)} --replay`,
        ]
      : []),
    `${color.dim("Next:")} niceeval ${harmless(command + mode)}`,
  ];
}

export interface ValidationRow {
  event: "validation";
  experimentId: string;
  evalId: string;
  /** Null for the try in which the agent does nothing. */
  solution: string | null;
  expected: Verdict;
  verdict: Verdict;
  ok: boolean;
  /** What is wrong, where the verdict does not say. */
  problem?: string;
  outcome: Evidence["outcome"];
}

export function validationLines(rows: ValidationRow[], strict: boolean, width: number): string[] {
  const several = new Set(rows.map(({ experimentId }) => experimentId)).size > 1;
  const lines = rows.flatMap(({ experimentId, evalId, solution, verdict, expected, ok, problem, outcome }) => {
    const how = solution === null ? "when the agent does nothing" : `with the solution "${solution}"`;
    const line = oneLine(
      `${several ? `${experimentId} › ` : ""}${evalId} ${verdict} ${how}${ok ? "" : problem ? `, but ${problem}` : `, and should have ${expected}`}`,
      400,
    );
    const why = ok || problem ? [] : missLines(outcome, () => undefined, { width: width - 2, strict });
    return [`${mark(ok ? "passed" : "failed")} ${line}`, ...why.map((miss) => `  ${miss}`)];
  });
  const solved = new Set(rows.filter(({ solution }) => solution !== null).map(({ evalId }) => evalId));
  const unsolved = new Set(rows.map(({ evalId }) => evalId)).difference(solved);
  const wrong = rows.filter(({ ok }) => !ok).length;
  return [
    ...lines,
    "",
    ...(unsolved.size > 0
      ? [`No \`solutions\` show that these can pass: ${oneLine([...unsolved].join(", "), 400)}`]
      : []),
    wrong === 0
      ? color.green(`All ${plural(rows.length, "check")} held.`)
      : color.red(`${wrong} of ${plural(rows.length, "check")} did not hold.`),
  ];
}
