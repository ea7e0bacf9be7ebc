import type { Conduct, Diagnosis } from "../../analysis/attempt/diagnosis.ts";
import { totalTokens } from "../../model/usage.ts";
import { formatCost, formatDuration, plural } from "../../text/format.ts";
import { color } from "../color.ts";
import { formatPoints, formatScore } from "../figures.ts";
import { firstOf, hanging, limit, type Page, paragraphs } from "../layout.ts";
import { assertionMark, assertionTitle, missLines } from "../misses.ts";
import { oneLine, table } from "../text.ts";
import { changeTotals, leftoverText } from "./changes.ts";
import { attemptHeading, facts, valueText } from "./heading.ts";
import { testLines } from "./tests.ts";

/** The page fits this many lines, the command's own last words included. */
const HEIGHT = 60;
const LEAST_FOR_MISSES = 12;

function callsText({ turns, calls, last }: Conduct, modelCalls: number): string {
  const names = calls.map(({ name, status }) => (status === "completed" ? name : `${name} (${status})`));
  const ending = last && last.status !== "completed" ? ` (the last is ${last.status})` : "";
  const listed = names.length > 6 ? [...names.slice(0, 2), "…", ...names.slice(-3)] : names;
  return facts(
    plural(turns, "turn") + ending,
    modelCalls > 0 && plural(modelCalls, "model call"),
    calls.length > 0 && `${plural(calls.length, "tool call")}: ${listed.join(", ")}`,
  );
}

function tellingRow({ telling }: Conduct): [label: string, text: string | null] {
  if (!telling || telling.type === "error") return ["  error", telling?.message ?? null];
  const { name, input, output, status } = telling;
  return [
    status === "failed" ? "  failed" : "  last call",
    `${name}(${valueText(input)}) → ${valueText(output) || status}`,
  ];
}

function briefLines(data: Diagnosis, page: Page): string[] {
  const { summary, conduct, assertions, evidence, phases, changes, leftovers, counts, logs, newer } = data;
  const { usage, points, costUSD, judgeCostUSD } = summary;
  const row = (label: string, text: string | false | null | undefined, most = 1): string[] =>
    text
      ? hanging(
          color.dim(label.padEnd(12)),
          page.full ? text : text.replace(/\s+/g, " "),
          page.width,
          limit(page, most),
        )
      : [];

  const { true: refused = [], false: diagnostics = [] } = Object.groupBy(
    data.diagnostics,
    ({ code }) => `${code === "network-refused" || code === "network-unrouted"}` as const,
  );
  const metrics = Object.entries(summary.metrics).map(([name, { value, unit = "" }]) =>
    `${oneLine(name, 30)} ${Number(value.toPrecision(6))} ${unit}`.trimEnd(),
  );
  const passed = assertions.filter(({ outcome }) => outcome === "passed").length;
  const scores = Object.entries(summary.scores).map(([name, score]) => `${oneLine(name, 30)} ${formatScore(score)}`);
  const slowest = phases.toSorted((a, b) => b.durationMs - a.durationMs)[0];
  const shownAbove = (text: string): boolean =>
    assertions.some((one) => one.outcome === "failed" && one.received === text);
  return [
    ...row("skipped", data.skipReason, 2),
    ...row(
      "assertions",
      assertions.length > 0 &&
        facts(`${passed} of ${assertions.length} passed`, points && `${formatPoints(points)} points`),
    ),
    ...row("scores", scores.join(", "), 2),
    ...row("metrics", metrics.join(", "), 2),
    ...row(
      "execution",
      (evidence.turns === "recorded" || counts.modelCalls > 0) && callsText(conduct, counts.modelCalls),
      2,
    ),
    ...row("  last sent", conduct.last?.sent, 2),
    ...row(...tellingRow(conduct), 3),
    ...row("  reply", conduct.last?.reply && !shownAbove(conduct.last.reply) && conduct.last.reply, 3),
    ...row(
      "timing",
      summary.state !== "core-invalid" &&
        facts(
          `${formatDuration(summary.durationMs)} in all`,
          `${formatDuration(summary.agentMs)} in the agent`,
          slowest && slowest.name !== "eval.run" && `most in ${slowest.name}`,
        ),
    ),
    ...row(
      "usage",
      facts(
        usage && plural(totalTokens(usage), "token"),
        (usage || (summary.state !== "recorded" && Boolean(costUSD))) && `cost ${formatCost(costUSD)}`,
        judgeCostUSD !== 0 && `judge ${formatCost(judgeCostUSD)}`,
      ),
    ),
    ...row("changes", evidence.diff === "recorded" && changeTotals(changes)),
    ...firstOf(leftovers, limit(page, 4), (shown) =>
      shown.flatMap((leftover) => row("  outside", leftoverText(leftover), 2)),
    ),
    // The setting that would allow a connection comes last, so there must be room for all of the message.
    ...firstOf(refused, limit(page, 3), (shown) => shown.flatMap(({ message }) => row("network", message, 5))),
    ...firstOf(diagnostics, limit(page, 3), (shown) =>
      shown.flatMap(({ level, code, message }) => row(level, `${code}: ${message}`, 2)),
    ),
    ...logs.slice(-2).flatMap(({ stream, text }) => row(stream, text)),
    ...row("since then", newer && `${newer.locator} ${newer.verdict}`),
  ];
}

/** Why a judge passed it, which is how a reader finds out that the judge is too lenient. */
function reasonLines({ assertions, strict, summary }: Diagnosis, page: Page): string[] {
  const explained = assertions.filter(({ outcome, reason }) => outcome === "passed" && reason);
  // Misses need the room more.
  const most = limit(page, summary.verdict === "passed" ? 4 : 2);
  return firstOf(explained, most, (shown) =>
    shown.flatMap((assertion) => [
      ...hanging(`${assertionMark(assertion, strict)} `, assertionTitle(assertion, strict), page.width, most / 2),
      ...hanging(`  ${color.dim("reason".padEnd(10))}`, assertion.reason ?? "", page.width, most),
    ]),
  );
}

function commandLines({ summary, evidence, conduct, changes, leftovers, counts, logs }: Diagnosis): string[] {
  const commands: [flag: string, about: string, exists: unknown][] = [
    ["--follow", "each turn and model call as it ends", summary.state === "running"],
    ["--source", "the eval, with its assertions marked", evidence.source === "recorded"],
    [
      "--execution",
      logs.length > 0 ? "messages, tool calls and logs" : "messages and tool calls",
      conduct.turns + counts.modelCalls + logs.length,
    ],
    [
      "--timing",
      `phases${evidence.spans === "recorded" ? ", turns and spans" : " and turns"}`,
      evidence.steps === "recorded",
    ],
    ["--diff", "the files that the agent changed", changes.length + leftovers.length],
    ["--artifacts", `the ${plural(counts.artifacts, "file")} that it kept`, counts.artifacts],
    ["--usage", "tokens and cost by turn", summary.usage || counts.modelCalls || evidence.judge === "recorded"],
    [
      "--fix-prompt",
      "a brief for a coding agent",
      summary.state === "recorded" && /failed|errored/.test(summary.verdict),
    ],
  ];
  return table(
    commands.flatMap(([flag, about, exists]) =>
      exists ? [[`niceeval show ${summary.locator} ${flag}`, color.dim(about)]] : [],
    ),
  );
}

export function diagnosisPage(data: Diagnosis, page: Page): string[] {
  const heading = attemptHeading(data, page);
  const rest = paragraphs(
    testLines(data.assertions, page),
    reasonLines(data, page),
    briefLines(data, page),
    commandLines(data),
  );
  const misses = missLines(
    { assertions: data.assertions, error: data.error ?? undefined },
    (file, line) => data.sourceLines[`${file}:${line}`],
    {
      width: page.width,
      strict: data.strict,
      room: limit(page, Math.max(LEAST_FOR_MISSES, HEIGHT - heading.length - rest.length - 5)),
    },
  );
  return paragraphs(heading, misses, rest);
}
