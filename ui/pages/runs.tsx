import type { VNode } from "preact";
import { keyOf } from "../../src/analysis/named.ts";
import type { ListedRun } from "../../src/analysis/pages/runs.ts";
import { formatCostSum, formatGit, formatNumber } from "../../src/report/figures.ts";
import { formatPercent, plural } from "../../src/text/format.ts";
import { formatDollars } from "../charts/plot.tsx";
import { Legend, Trend, type TrendPoint } from "../charts/trend.tsx";
import { Choice, matcher, Search } from "../parts/filters.tsx";
import { Card, Empty, Loaded } from "../parts/layout.tsx";
import {
  costEach,
  countsColumn,
  isLive,
  NoResults,
  Progress,
  passRateColumn,
  runNotes,
  Tags,
} from "../parts/results.tsx";
import { Clipped, Table } from "../parts/table.tsx";
import { formatDate } from "../parts/text.tsx";
import { useDocument } from "../shell/documents.ts";
import { href, useParam } from "../shell/route.ts";

const CHARTED_INVOCATIONS = 40;

/** A run of only some evals would look like a rise or a fall, so it is not charted. */
function Trends({ runs }: { runs: ListedRun[] }): VNode | null {
  const wanted = useParam("measure");
  const whole = runs.filter(({ run }) => run.full && run.state === "completed" && !run.against);
  const invocations = [...Map.groupBy(whole, ({ run }) => run.invocationId).values()]
    .slice(0, CHARTED_INVOCATIONS)
    .reverse();
  if (invocations.length === 0) return null;
  const series = [...new Set(invocations.flat().map(({ run }) => run.experimentId))].sort();
  const times = invocations.map(([first]) => first?.run.startedAt ?? "");

  const names = new Map(
    invocations
      .flat()
      .flatMap(({ summary }) => summary.measures.map((each) => [keyOf(each), each.name] as [string, string])),
  );
  const chosen = names.get(wanted);
  const choice = <Choice param="measure" label="Score or metric" any="Pass rate" options={[...names]} />;
  function named({ summary }: ListedRun): Pick<TrendPoint, "value" | "interval"> | null {
    const measure = summary.measures.find((each) => keyOf(each) === wanted);
    return measure ? { value: measure.value, interval: measure.interval ?? undefined } : null;
  }

  function chart(
    label: string,
    format: (value: number) => string,
    read: (listed: ListedRun) => Pick<TrendPoint, "value" | "interval"> | null,
    tools?: VNode,
  ): VNode {
    const points = invocations.flatMap((own, step) =>
      own.flatMap((listed) => {
        const [measure, { id, experimentId }] = [read(listed), listed.run];
        return measure ? [{ ...measure, step, series: experimentId, href: href("runs", id) }] : [];
      }),
    );
    return (
      <Card title={label} tools={tools}>
        {points.length > 0 ? (
          <Trend {...{ label, series, times, points, format }} />
        ) : (
          <Empty>Not known for any run.</Empty>
        )}
      </Card>
    );
  }
  return (
    <div class="stack tight">
      <div class="columns even">
        {chosen === undefined
          ? chart("Pass rate of full runs", formatPercent, ({ summary }) => summary.passRate, choice)
          : chart(`${chosen} in full runs`, formatNumber, named, choice)}
        {chart("Cost of one attempt", formatDollars, (listed) => {
          const value = costEach(listed);
          return value === null ? null : { value };
        })}
      </div>
      <Legend series={series} />
    </div>
  );
}

function List({ all }: { all: ListedRun[] }): VNode {
  const [matches, experiment] = [matcher(useParam("q")), useParam("experiment")];
  const runs = all.filter(
    ({ run }) =>
      (!experiment || run.experimentId === experiment) &&
      matches(run.id, run.experimentId, run.config.model, run.git?.commit, ...runNotes(run)),
  );
  const experimentIds = [...new Set(all.map(({ run }) => run.experimentId))].sort();
  const tools = (
    <>
      <Search label="Search runs" />
      <Choice param="experiment" label="Experiment" any="Any experiment" options={experimentIds} />
    </>
  );
  return (
    <>
      <Trends runs={runs} />
      <Card title={plural(runs.length, "run")} tools={tools}>
        <Table
          label="Runs"
          rows={runs}
          columns={[
            {
              label: "Experiment",
              width: 170,
              grow: 2,
              cell: ({ run }) => (
                <>
                  <Clipped text={run.experimentId} href={href("runs", run.id)} />
                  <Tags tags={runNotes(run)} />
                </>
              ),
              sortBy: ({ run }) => run.experimentId,
            },
            {
              label: "Started",
              width: 112,
              cell: ({ run }) => formatDate(run.startedAt),
              sortBy: ({ run }) => run.startedAt,
            },
            {
              ...passRateColumn,
              cell: (listed) => (isLive(listed.run) ? <Progress {...listed} /> : passRateColumn.cell(listed)),
            },
            countsColumn(runs),
            {
              label: "Spent",
              width: 90,
              align: "numeric",
              cell: ({ summary }) => formatCostSum(summary.spent),
              sortBy: ({ summary }) => summary.spent.knownUSD,
            },
            { label: "Model", width: 100, grow: 1, cell: ({ run }) => <Clipped muted text={run.config.model} /> },
            runs.some(({ run }) => run.git) && {
              label: "Commit",
              width: 130,
              cell: ({ run }) => <code class="muted">{formatGit(run.git)}</code>,
            },
            { label: "Run", width: 210, cell: ({ run }) => <code class="muted">{run.id}</code> },
          ]}
        />
      </Card>
    </>
  );
}

export function Runs(): VNode {
  return (
    <>
      <h1>Runs</h1>
      <Loaded answer={useDocument("runs")}>{(runs) => (runs.length > 0 ? <List all={runs} /> : <NoResults />)}</Loaded>
    </>
  );
}
