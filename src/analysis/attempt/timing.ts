import type { JudgeCall, Span, Step, TurnRecord } from "../../model/attempt.ts";
import type { EvidenceState } from "../../store/read/evidence.ts";
import { culpritAmong } from "./culprit.ts";
import type { OpenAttempt } from "./open.ts";
import type { AttemptSummary } from "./summary.ts";

export interface TimingNode {
  kind: "phase" | "command" | "turn" | "judge" | "span";
  name: string;
  /** Milliseconds since the attempt started. */
  startMs: number;
  durationMs: number;
  failed: boolean;
  /** It is what failed the attempt. A tree has at most one. */
  culprit?: boolean;
  exitCode?: number;
  /** The end of what a command printed. */
  output?: string;
  span?: Span;
  children: TimingNode[];
}

/** The data of `show @locator --timing`. */
export interface Timing {
  summary: AttemptSummary;
  evidence: Record<"steps" | "turns" | "judge" | "spans", EvidenceState>;
  nodes: TimingNode[];
}

/** Times are rounded apart, so a child may seem to reach this far past its parent. */
const SLACK_MS = 0.11;
/** Spans nested deeper start a tree of their own, which also ends a circle of parents. */
const MAX_DEPTH = 100;

function spanTrees(spans: readonly Span[], startedAt: number): TimingNode[] {
  const ids = new Set(spans.map(({ traceId, spanId }) => traceId + spanId));
  const byParent = Map.groupBy(spans, ({ traceId, parentSpanId }) => traceId + parentSpanId);
  const left = new Set(spans);
  function grow(span: Span, depth: number): TimingNode[] {
    if (depth > MAX_DEPTH || !left.delete(span)) return [];
    const { name, startTime, endTime, error, traceId, spanId } = span;
    const children = (byParent.get(traceId + spanId) ?? []).flatMap((child) => grow(child, depth + 1));
    const times = { startMs: startTime - startedAt, durationMs: endTime - startTime };
    return [{ kind: "span", name, ...times, failed: error !== undefined, span, children }];
  }
  const roots = spans.filter(({ traceId, parentSpanId }) => !ids.has(traceId + parentSpanId));
  return [...roots, ...spans].flatMap((span) => grow(span, 0));
}

/**
 * Work belongs to the phase that started it, even if it outlasts that phase as a turn does after a timeout. Turns run
 * side by side, so one that lies within another's time is not part of it.
 */
function holds(parent: TimingNode, child: TimingNode): boolean {
  const end = parent.startMs + parent.durationMs;
  if (parent.kind === "phase") return child.kind !== "phase" || child.startMs < end - SLACK_MS;
  return child.kind === "command" && child.startMs + child.durationMs <= end + SLACK_MS;
}

export function timingTree(
  { steps, turns, judge, spans }: { steps: Step[]; turns: TurnRecord[]; judge: JudgeCall[]; spans: Span[] },
  startedAt: number,
): TimingNode[] {
  const spansByTurn = Map.groupBy(spans, ({ turn }) => (turns[turn] ? turn : -1));
  const treesOf = (turn: number): TimingNode[] => spanTrees(spansByTurn.get(turn) ?? [], startedAt);
  const nodes: TimingNode[] = [
    ...steps.map(
      ({ kind, failed = false, ...step }): TimingNode => ({ kind: kind ?? "phase", ...step, failed, children: [] }),
    ),
    ...turns.map(({ input, status, startMs, durationMs }, turn): TimingNode => {
      const failed = status === "failed" || status === "unfinished";
      const name = `turn ${turn + 1}: ${input.text}`;
      return { kind: "turn", name, startMs, durationMs, failed, children: treesOf(turn) };
    }),
    ...judge.map(({ name, model, startMs, durationMs }): TimingNode => {
      return { kind: "judge", name: `judge ${name} (${model})`, startMs, durationMs, failed: false, children: [] };
    }),
    ...treesOf(-1),
  ];

  const roots: TimingNode[] = [];
  let open: TimingNode[] = [];
  for (const node of nodes.sort((a, b) => a.startMs - b.startMs)) {
    open = open.filter(({ startMs, durationMs }) => startMs + durationMs + SLACK_MS >= node.startMs);
    (open.findLast((parent) => holds(parent, node))?.children ?? roots).push(node);
    if (node.kind === "phase" || node.kind === "turn") open.push(node);
  }
  for (const { children } of nodes) children.sort((a, b) => a.startMs - b.startMs);
  return roots;
}

export function timing({ read, summary, result, run }: OpenAttempt): Timing {
  const steps = read("steps");
  const turns = read("turns");
  const judge = read("judge");
  const spans = read("spans");
  const nodes = timingTree(
    { steps: steps.value ?? [], turns: turns.value ?? [], judge: judge.value ?? [], spans: spans.value ?? [] },
    result.startedAt,
  );
  const outcome = summary.verdict === "passed" ? undefined : read("outcome").value;
  const culprit = outcome && culpritAmong(nodes, outcome, run?.config.strict ?? false);
  if (culprit) culprit.culprit = true;
  return {
    summary,
    evidence: { steps: steps.state, turns: turns.state, judge: judge.state, spans: spans.state },
    nodes,
  };
}
