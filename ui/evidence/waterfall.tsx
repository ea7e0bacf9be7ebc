import { scaleLinear } from "d3-scale";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { TimingNode } from "../../src/analysis/attempt/timing.ts";
import { formatCount, formatDuration } from "../../src/text/format.ts";
import { matcher } from "../parts/filters.tsx";
import { Empty } from "../parts/layout.tsx";
import { Fields } from "../parts/text.tsx";
import { useToggles } from "../parts/toggles.ts";
import { Mark } from "../parts/verdict.tsx";
import { Virtual } from "../parts/virtual.tsx";
import { useParam } from "../shell/route.ts";

export interface Bar {
  node: TimingNode;
  depth: number;
}

const DEEPEST_INDENT = 10;

/** A tree as rows. The children of a node that is not kept move up into its place. */
export function barsOf(nodes: TimingNode[], keep: (node: TimingNode) => boolean = () => true, depth = 0): Bar[] {
  return nodes.flatMap((node) =>
    keep(node) ? [{ node, depth }, ...barsOf(node.children, keep, depth + 1)] : barsOf(node.children, keep, depth),
  );
}

/** When the first bar starts, and how long it is until the last one ends. */
export function extentOf(bars: Bar[]): { from: number; length: number } {
  const from = bars.reduce((first, { node }) => Math.min(first, node.startMs), Number.POSITIVE_INFINITY);
  return { from, length: bars.reduce((most, { node }) => Math.max(most, node.startMs + node.durationMs - from), 0) };
}

/** A GenAI span is named by its operation, whatever its library called it, so that different agents read alike. */
function nameOf({ name, span }: TimingNode): string {
  const subject = span?.toolName ?? span?.model;
  return span?.operation && subject ? `${span.operation} ${subject}` : name;
}

function hueOf({ kind, span, failed }: TimingNode): string {
  if (failed) return "failed";
  if (kind === "command" || span?.operation === "execute_tool") return "tool";
  if (kind === "turn" || span?.operation?.endsWith("_agent")) return "agent";
  return kind === "judge" || span?.operation ? "model" : "other";
}

function detailsOf({ name, startMs, exitCode, output, span }: TimingNode): Record<string, unknown> {
  const count = (tokens: number | undefined): string | undefined => (tokens ? formatCount(tokens) : undefined);
  return {
    ...span?.attributes,
    name,
    starts: formatDuration(startMs),
    "exit code": exitCode,
    output,
    error: span?.error,
    service: span?.service,
    "input tokens": count(span?.inputTokens),
    "output tokens": count(span?.outputTokens),
    placed: span?.inferred ? "by its time alone (inferred): the application dropped traceparent" : undefined,
  };
}

interface Props {
  label: string;
  bars: Bar[];
  /** The length of the time axis, where several waterfalls share one. */
  length?: number;
}

export function Waterfall({ label, bars, length }: Props): VNode {
  const query = useParam("find");
  const [isOpen, toggle] = useToggles<number>();
  const extent = useMemo(() => extentOf(bars), [bars]);
  const shown = useMemo(() => {
    const matches = matcher(query);
    return [...bars.entries()].filter(([, { node }]) => matches(node.name, nameOf(node), node.span?.error));
  }, [bars, query]);
  if (shown.length === 0) return <Empty>Nothing matches.</Empty>;

  const scale = scaleLinear([0, (length ?? extent.length) || 1], [0, 100]);
  const header = (
    <div class="span axis" aria-hidden="true">
      <span />
      <span />
      <span class="timeline">
        {scale
          .ticks(5)
          .filter((tick) => scale(tick) < 92)
          .map((tick) => (
            <span key={tick} style={{ left: `${scale(tick)}%` }}>
              {formatDuration(tick)}
            </span>
          ))}
      </span>
    </div>
  );
  return (
    <Virtual
      items={shown}
      label={label}
      height={24}
      header={header}
      reveal={shown.findIndex(([, bar]) => bar.node.culprit)}
    >
      {([index, { node, depth }]) => (
        <div data-row class={node.culprit ? "culprit" : undefined}>
          <button type="button" class="plain span" aria-expanded={isOpen(index)} onClick={() => toggle(index)}>
            <span class="clipped" style={{ paddingLeft: `${Math.min(depth, DEEPEST_INDENT) * 12}px` }}>
              {node.failed && <Mark state="failed" label={node.culprit ? "the failure that decided" : "failed"} />}{" "}
              {nameOf(node).slice(0, 200)}
              {node.span?.inferred && <span class="muted"> (inferred)</span>}
            </span>
            <span class="muted">{formatDuration(node.durationMs)}</span>
            <span class="timeline">
              <i
                class={hueOf(node)}
                style={{ left: `${scale(node.startMs - extent.from)}%`, width: `${scale(node.durationMs)}%` }}
              />
            </span>
          </button>
          {isOpen(index) && <Fields fields={detailsOf(node)} />}
        </div>
      )}
    </Virtual>
  );
}
