import type { Timing, TimingNode } from "../../analysis/attempt/timing.ts";
import { formatCount, formatDuration } from "../../text/format.ts";
import { color } from "../color.ts";
import { CUT, hanging, limit, mark, type Page, paragraphs } from "../layout.ts";
import { oneLine } from "../text.ts";
import { absent, attemptHeading, facts } from "./heading.ts";

const MOST_NODES = 80;

function everyNode(nodes: readonly TimingNode[]): TimingNode[] {
  return nodes.flatMap((node) => [node, ...everyNode(node.children)]);
}

/** The nodes that there is room for: the way to the failure, and then the longest. */
function worthShowing(roots: readonly TimingNode[], most: number): Set<TimingNode> {
  const all = everyNode(roots);
  const parents = new Map(all.flatMap((parent) => parent.children.map((child) => [child, parent])));
  const shown = new Set<TimingNode>();
  for (const node of all.sort((a, b) => Number(!a.culprit) - Number(!b.culprit) || b.durationMs - a.durationMs)) {
    if (shown.size >= most) break;
    for (let step: TimingNode | undefined = node; step && !shown.has(step); step = parents.get(step)) shown.add(step);
  }
  return shown;
}

function treeLines(
  nodes: readonly TimingNode[],
  shown: Set<TimingNode>,
  trunk: string | undefined,
  page: Page,
): string[] {
  const kept = nodes.filter((node) => shown.has(node));
  const left = nodes.length - kept.length;
  const lines = kept.flatMap((node, index) => {
    const { kind, name, startMs, durationMs, failed, culprit, exitCode, span, children } = node;
    const last = index === kept.length - 1 && left === 0;
    const [branch, below] =
      trunk === undefined ? ["", ""] : [`${trunk}${last ? "└" : "├"} `, `${trunk}${last ? " " : "│"} `];
    const tokens =
      span?.inputTokens !== undefined &&
      `${formatCount(span.inputTokens)} in, ${formatCount(span.outputTokens ?? 0)} out`;
    const details = facts(tokens, span?.inferred && "inferred", Boolean(exitCode) && `exit ${exitCode}`);
    const suffix = `${details && color.dim(` (${details})`)}${culprit ? color.red(" ← failed here") : ""}`;
    const lead = `${formatDuration(startMs).padStart(7)} ${formatDuration(durationMs).padStart(7)} ${failed ? mark("failed") : " "} ${color.dim(branch)}`;
    const room = page.full ? name.length * 6 + 2 : Math.max(20, page.width - Bun.stringWidth(lead + suffix));
    return [
      lead + oneLine(kind === "command" ? `$ ${name}` : name, room) + suffix,
      ...(culprit && span?.error
        ? hanging(color.dim(`${" ".repeat(18)}${below}  `), span.error, page.width, limit(page, 3))
        : []),
      ...treeLines(children, shown, below, page),
    ];
  });
  const rest = color.dim(
    `${" ".repeat(18)}${trunk === undefined ? "" : `${trunk}└ `}… ${formatCount(left)} shorter ${CUT}`,
  );
  return left > 0 ? [...lines, rest] : lines;
}

export function timingPage(data: Timing, page: Page): string[] {
  const { nodes, summary, evidence } = data;
  const tree = treeLines(nodes, worthShowing(nodes, limit(page, MOST_NODES)), undefined, page);
  return paragraphs(
    attemptHeading(data, page),
    absent(evidence.steps, "no phases were timed.", page),
    tree.length > 0 ? [color.dim("  start    took"), ...tree] : [],
    summary.state === "recorded"
      ? [`${formatDuration(summary.durationMs)} in all, ${formatDuration(summary.agentMs)} in the agent`]
      : [],
  );
}
