// Pieces that several pages make their tables from.
import type { VNode } from "preact";
import type { Cell } from "../../src/analysis/pages/grid.ts";
import type { ListedRun } from "../../src/analysis/pages/runs.ts";
import type { RunInfo } from "../../src/analysis/results.ts";
import type { Summary } from "../../src/analysis/summary.ts";
import { formatCount } from "../../src/text/format.ts";
import { PassRate } from "../charts/interval.tsx";
import { href } from "../shell/route.ts";
import { Card, Empty } from "./layout.tsx";
import type { Column } from "./table.tsx";
import { Mark, STATES, stateName } from "./verdict.tsx";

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

/** How many attempts are in each state. */
export function Counts({ summary }: { summary: Summary }): VNode {
  return (
    <span class="counts">
      {STATES.map((state) => {
        const count = summary[state === "not-recorded" ? "notRecorded" : state];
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
  const { state, locator, cause, passed, reused } = cell;
  const label = `${name}: ${stateName(state)}${reused ? " (carried)" : ""}`;
  const Tag = locator ? "a" : "span";
  return (
    <Tag
      class={`cell ${state}`}
      href={locator && href("attempt", locator)}
      title={cause ? `${label}\n${cause}` : label}
    >
      <Mark state={state} label={label} />
      {passed?.join("/")}
      {reused && <span aria-hidden="true">↻</span>}
    </Tag>
  );
}

/** How a run differs from a whole, finished one. */
export function runNotes({ state, mode, full, shard }: RunInfo): string[] {
  return [
    state !== "completed" && state,
    mode !== "run" && mode,
    shard ? `shard ${shard.index}/${shard.count}` : !full && "partial",
  ].filter((note) => note !== false);
}

export const costEach = ({ summary }: ListedRun): number | null => summary.meanCostUSD;

export function Progress({ summary }: Pick<ListedRun, "summary">): VNode {
  const total = summary.passed + summary.failed + summary.errored + summary.skipped + summary.notRecorded;
  return <progress aria-label="Attempts recorded" max={total} value={total - summary.notRecorded} />;
}

export const passRateColumn: Column<ListedRun> = {
  label: "Pass rate, 95% interval",
  width: 216,
  grow: 3,
  cell: ({ summary }) => <PassRate rate={summary.passRate} />,
  sortBy: ({ summary }) => summary.passRate?.value,
};

export function countsColumn(rows: readonly ListedRun[]): Column<ListedRun> {
  const widthOf = ({ summary: { passed, failed, errored, skipped, notRecorded } }: ListedRun): number =>
    [passed, failed, errored, skipped, notRecorded].reduce(
      (sum, n) => sum + (n && Math.max(44, 23 + formatCount(n).length * 7.5)),
      8,
    );
  const width = rows.reduce((most, row) => Math.max(most, widthOf(row)), 80);
  return { label: "Attempts", width, cell: ({ summary }) => <Counts summary={summary} /> };
}
