import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { TimingNode } from "../../src/analysis/attempt/timing.ts";
import type { AttemptPage } from "../../src/analysis/pages/attempt.ts";
import type { TracedEval } from "../../src/analysis/pages/traces.ts";
import { AttemptCard } from "../evidence/attempt-card.tsx";
import { Damaged } from "../evidence/missing.tsx";
import { type Bar, barsOf, extentOf, Waterfall } from "../evidence/waterfall.tsx";
import { Choice, matcher, Search } from "../parts/filters.tsx";
import { Card, Empty, Loaded } from "../parts/layout.tsx";
import { Clipped, Table } from "../parts/table.tsx";
import { useDocument } from "../shell/documents.ts";
import { href, useParam } from "../shell/route.ts";

const isCanonical = ({ span }: TimingNode): boolean => span?.operation !== undefined;

/** A gap shorter than this share of the trace would only be clutter. */
const LEAST_GAP = 0.02;

/** Adds a bar for each wait between turns, in which the agent was not at work. */
function withWaits(bars: Bar[]): Bar[] {
  const least = Math.max(1, extentOf(bars).length * LEAST_GAP);
  let end: number | undefined;
  return bars.flatMap((bar): Bar[] => {
    const { kind, startMs, durationMs } = bar.node;
    if (kind !== "turn") return [bar];
    const from = end ?? startMs;
    end = Math.max(from, startMs + durationMs);
    if (startMs - from < least) return [bar];
    const name = "between turns: waiting for the test";
    const node: TimingNode = {
      kind: "phase",
      name,
      startMs: from,
      durationMs: startMs - from,
      failed: false,
      children: [],
    };
    return [{ node, depth: bar.depth }, bar];
  });
}

interface TraceProps {
  param: string;
  attempt: AttemptPage;
  /** The length of the shared time axis. */
  length: number;
  onLength: (length: number) => void;
}

function Trace({ attempt, param, length, onLength }: TraceProps): VNode {
  const everySpan = useParam("spans") === "all";
  const bars = useMemo(() => {
    const all = everySpan || barsOf(attempt.nodes, isCanonical).length === 0;
    const isShown = (node: TimingNode): boolean => node.kind === "span" && (all || node.failed || isCanonical(node));
    return withWaits(barsOf(attempt.nodes, (node) => node.kind === "turn" || isShown(node)));
  }, [attempt, everySpan]);
  useLayoutEffect(() => onLength(extentOf(bars).length), [bars]);
  const { experimentId } = attempt.summary;
  return (
    <AttemptCard title={experimentId} attempt={attempt} param={param}>
      <Damaged evidence={{ spans: attempt.evidence.spans }} />
      <Waterfall label={`Trace of ${experimentId}`} bars={bars} length={length} />
    </AttemptCard>
  );
}

function LoadedTrace({ locator, ...rest }: { locator: string } & Omit<TraceProps, "attempt">): VNode {
  const chosen = useParam(rest.param) || locator;
  return <Loaded answer={useDocument("attempt", chosen)}>{(attempt) => <Trace attempt={attempt} {...rest} />}</Loaded>;
}

/** One eval's trace in each experiment, on one time axis. */
function Aligned({ evalId, locators }: TracedEval): VNode {
  const [lengths, setLengths] = useState<Record<string, number>>({});
  const length = Math.max(...locators.map((locator) => lengths[locator] ?? 0));
  return (
    <div class={locators.length > 1 ? "stack short" : "stack"}>
      <div class="inline">
        <h2 class="lead">{evalId}</h2>
        <div class="inline end">
          <Search label="Find a span" param="find" />
          <Choice param="spans" label="Spans" any="GenAI spans" options={[["all", "All spans"]]} />
        </div>
      </div>
      {locators.map((locator) => (
        <LoadedTrace
          key={locator}
          locator={locator}
          param={locator}
          length={length}
          onLength={(own) => setLengths((known) => ({ ...known, [locator]: own }))}
        />
      ))}
    </div>
  );
}

function Traced({ id, evals }: { id: string; evals: TracedEval[] }): VNode {
  const [q, spans] = [useParam("q"), useParam("spans")];
  const rows = useMemo(() => evals.filter(({ evalId }) => matcher(q)(evalId)), [evals, q]);
  const chosen = id ? evals.find(({ evalId }) => evalId === id) : rows[0];
  return (
    <div class="columns traces">
      <Card title="Traced" tools={<Search label="Search evals" />}>
        <Table
          label="Evals with spans"
          rows={rows}
          selected={(row) => row === chosen}
          columns={[
            {
              label: "Eval",
              width: 160,
              grow: 1,
              cell: ({ evalId }) => <Clipped text={evalId} href={href("traces", evalId, { q, spans })} />,
            },
          ]}
        />
      </Card>
      {chosen ? (
        <Aligned key={chosen.evalId} {...chosen} />
      ) : (
        <Empty>{id && `The latest results of ${id} have no spans.`}</Empty>
      )}
    </div>
  );
}

export function Traces({ id }: { id: string }): VNode {
  return (
    <>
      <h1>Traces</h1>
      <Loaded answer={useDocument("traces")}>
        {(evals) =>
          evals.length > 0 ? (
            <Traced id={id} evals={evals} />
          ) : (
            <Card>
              <Empty command="niceeval docs tracing">
                The latest results have no spans. Declare <b>tracing</b> on the agent, and send the application's
                OpenTelemetry spans to niceeval.
              </Empty>
            </Card>
          )
        }
      </Loaded>
    </>
  );
}
