// Pieces that several pages make their tables from.
import type { VNode } from "preact";
import type { Cell } from "../../src/analysis/pages/grid.ts";
import type { ListedRun } from "../../src/analysis/pages/runs.ts";
import type { RunInfo } from "../../src/analysis/results.ts";
import type { Summary } from "../../src/analysis/summary.ts";
import { formatPoints, formatScore } from "../../src/report/figures.ts";
import { formatCount } from "../../src/text/format.ts";
import { PassRate } from "../charts/interval.tsx";
import { isExported } from "../shell/embedded.ts";
import { href } from "../shell/route.ts";
import { Card, Empty } from "./layout.tsx";
import type { Column } from "./table.tsx";
import { formatDate } from "./text.tsx";
import { Mark, STATES, type State, stateName } from "./verdict.tsx";

export function NoResults(): VNode {
  return (
    <Card>
      <Empty command="niceeval exp">There are no results yet. Run an experiment, and this page fills in.</Empty>
    </Card>
  );
}

export function Tags({ tags = [] }: { tags?: string[] }): VNode {
  return (
    <>
      {tags.map((tag) => (
        <span key={tag} class="tag">
          {tag}
        </span>
      ))}
    </>
  );
}

export function tagsOf(rows: readonly { tags?: string[] }[]): string[] {
  return [...new Set(rows.flatMap(({ tags }) => tags ?? []))].sort();
}

function countIn(summary: Summary, state: State): number {
  if (state === "passed") return summary.passed - summary.unrated;
  return summary[state === "not-recorded" ? "notRecorded" : state];
}

/** How many attempts are in each state. */
export function Counts({ summary }: { summary: Summary }): VNode {
  return (
    <span class="counts">
      {STATES.map((state) => {
        const count = countIn(summary, state);
        return (
          count > 0 && (
            <span key={state} title={stateName(state)}>
              <Mark state={state} />
              {formatCount(count)}
            </span>
          )
        );
      })}
    </span>
  );
}

/** Links to the attempt that explains it. */
export function CellLink({ cell, name }: { cell: Cell | null; name: string }): VNode | null {
  if (!cell) return null;
  const { state, locator, cause, passed, points, score, reused, retried, earlier } = cell;
  const value = points ? formatPoints(points) : score !== undefined && formatScore(score);
  const notes = [
    points && `${value} points`,
    reused && "carried",
    retried && "retried",
    earlier && "from an earlier run",
  ];
  const label = [`${name}: ${stateName(state)}`, ...notes].filter(Boolean).join(", ");
  const Tag = locator ? "a" : "span";
  // Points say more than a tick, which any number of them would get.
  const byPoints = points && state === "passed";
  return (
    <Tag
      class={`cell ${byPoints ? "unrated" : state}${earlier ? " earlier" : ""}`}
      href={locator && href("attempt", locator)}
      title={cause ? `${label}\n${cause}` : label}
      aria-label={byPoints ? label : undefined}
    >
      {!byPoints && <Mark state={state} label={label} />}
      {value || passed?.join("/")}
      {reused && <span aria-hidden="true">↻</span>}
      {retried && <span aria-hidden="true">*</span>}
    </Tag>
  );
}

/** An exported page is one moment, so nothing in it is still running. */
export const isLive = ({ state }: Pick<RunInfo, "state">): boolean => state === "running" && !isExported;

/** How a run differs from a whole, finished one. */
export function runNotes({ state, mode, full, shard, against, variantOf }: RunInfo): string[] {
  return [
    state !== "completed" && (state === "running" && isExported ? "unfinished when exported" : state),
    mode !== "run" && mode,
    against !== undefined && (against.confirms ? "confirming" : "against"),
    variantOf !== undefined && "variant",
    shard ? `shard ${shard.index}/${shard.count}` : !full && "partial",
  ].filter((note) => note !== false);
}

/** A run in a drop-down list. The end of its id tells it from another of the same minute. */
export function runLabel(run: RunInfo): string {
  return [run.experimentId, formatDate(run.startedAt), `…${run.id.slice(-6)}`, ...runNotes(run)].join(" · ");
}

/** `--against` stops a run once it has its answer. A rate that counts the rest as misses would say nothing of the agent. */
export const stoppedEarly = ({ run, summary }: ListedRun): boolean =>
  run.against !== undefined && summary.notRecorded > 0;

export const costEach = ({ summary }: ListedRun): number | null => summary.meanCostUSD;

export function Progress({ summary }: Pick<ListedRun, "summary">): VNode {
  const total = summary.passed + summary.failed + summary.errored + summary.skipped + summary.notRecorded;
  return <progress aria-label="Attempts recorded" max={total} value={total - summary.notRecorded} />;
}

export const passRateColumn: Column<ListedRun> = {
  label: "Pass rate, 95% interval",
  width: 216,
  grow: 3,
  cell: (listed) => <PassRate rate={stoppedEarly(listed) ? null : listed.summary.passRate} />,
  sortBy: (listed) => (stoppedEarly(listed) ? null : listed.summary.passRate?.value),
};

export function countsColumn(rows: readonly ListedRun[]): Column<ListedRun> {
  const widthOf = ({ summary }: ListedRun): number =>
    STATES.map((state) => countIn(summary, state)).reduce(
      (sum, n) => sum + (n && Math.max(44, 23 + formatCount(n).length * 7.5)),
      8,
    );
  const width = rows.reduce((most, row) => Math.max(most, widthOf(row)), 80);
  return { label: "Attempts", width, cell: ({ summary }) => <Counts summary={summary} /> };
}
