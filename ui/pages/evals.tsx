import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Grid, GridRow } from "../../src/analysis/pages/grid.ts";
import { worstFirst } from "../../src/analysis/worst-first.ts";
import type { EvalEntry } from "../../src/model/run.ts";
import { plural } from "../../src/text/format.ts";
import { Choice, matcher, Search } from "../parts/filters.tsx";
import { Card, Empty, Loaded, Notice } from "../parts/layout.tsx";
import { CellLink, Tags, tagsOf } from "../parts/results.tsx";
import { Clipped, Table } from "../parts/table.tsx";
import { useDocument } from "../shell/documents.ts";
import { href, useParam } from "../shell/route.ts";

const hasRun = ({ cells }: GridRow): boolean => cells.some((cell) => cell?.locator);

/** The evals that have results, and those that the project defines today, which have the last word on tags. */
function merged(recorded: GridRow[], defined: EvalEntry[]): GridRow[] {
  const rows = new Map(recorded.map((row) => [row.id, row]));
  for (const { id, description, tags } of defined)
    rows.set(id, { id, description, tags, cells: rows.get(id)?.cells ?? [] });
  return [...rows.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
}

/** More would not fit in the column. */
const MOST_CELLS = 10;

/** Where there are too many, the worst are shown, and a link leads to the rest. */
function LatestCells({ row, experimentIds }: { row: GridRow; experimentIds: string[] }): VNode {
  if (!hasRun(row)) return <span class="muted">No results</span>;
  const all = row.cells.flatMap((cell, index) => (cell ? { cell, name: experimentIds[index] ?? "" } : []));
  const more = all.length - MOST_CELLS;
  const shown = more > 0 ? worstFirst(all, ({ cell }) => cell.state).slice(0, MOST_CELLS) : all;
  return (
    <div class="cells">
      {shown.map(({ cell, name }) => (
        <CellLink key={name} cell={cell} name={name} />
      ))}
      {more > 0 && <a href={href("evals", row.id)}>+{more}</a>}
    </div>
  );
}

function Catalog({ grid, defined }: { grid: Grid; defined?: EvalEntry[] }): VNode {
  const [query, tag, only] = [useParam("q"), useParam("tag"), useParam("only")];
  const all = useMemo(() => merged(grid.rows, defined ?? []), [grid, defined]);
  const tags = useMemo(() => tagsOf(all), [all]);
  const rows = useMemo(() => {
    const matches = matcher(query);
    return all.filter(
      (row) => matches(row.id, row.description) && (!tag || row.tags?.includes(tag)) && (!only || !hasRun(row)),
    );
  }, [all, query, tag, only]);
  if (all.length === 0) {
    return (
      <Card>
        {defined && <Empty command="niceeval init">There are no evals here yet. Start with one that passes.</Empty>}
      </Card>
    );
  }

  const tools = (
    <>
      <Search label="Search evals" />
      <Choice param="only" label="Results" any="Run or not" options={[["unrun", "No results"]]} />
      <Choice param="tag" label="Tag" any="Any tag" options={tags} />
    </>
  );
  return (
    <Card title={plural(rows.length, "eval")} tools={tools}>
      <Table
        label="Evals"
        rows={rows}
        columns={[
          { label: "Eval", width: 180, grow: 2, cell: ({ id }) => <Clipped text={id} href={href("evals", id)} /> },
          {
            label: "Latest in each experiment",
            width: grid.experimentIds.length > 6 ? 330 : 180,
            grow: 2,
            cell: (row) => <LatestCells row={row} experimentIds={grid.experimentIds} />,
          },
          {
            label: "Description",
            width: 160,
            grow: 3,
            cell: ({ description }) => <Clipped muted text={description} />,
          },
          { label: "Tags", width: 160, grow: 1.5, cell: (row) => <Tags tags={row.tags} /> },
        ]}
      />
    </Card>
  );
}

export function Evals(): VNode {
  // Loading the project can be slow or fail, so the evals that have results do not wait for it.
  const definitions = useDocument("definitions")?.data;
  return (
    <>
      <h1>Evals</h1>
      {definitions?.problems.map((problem) => (
        <Notice key={problem.message} {...problem} />
      ))}
      <Loaded answer={useDocument("catalog")}>{(grid) => <Catalog grid={grid} defined={definitions?.evals} />}</Loaded>
    </>
  );
}
