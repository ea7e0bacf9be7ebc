import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Cell, Ending, Grid, GridRow } from "../../src/analysis/pages/grid.ts";
import { plural } from "../../src/text/format.ts";
import { Choice, matcher, Search, wordsOf } from "../parts/filters.tsx";
import { Card, Loaded } from "../parts/layout.tsx";
import { CellLink, tagsOf } from "../parts/results.tsx";
import { Clipped, type Column, Table, widthFor } from "../parts/table.tsx";
import { Mark, STATES, stateName } from "../parts/verdict.tsx";
import { useDocument } from "../shell/documents.ts";
import { placeOfList } from "../shell/place.ts";
import { href, useParam } from "../shell/route.ts";
import { nameIn } from "./standings.tsx";

const endingsOf = ({ cells }: GridRow): Ending[] =>
  cells.flatMap((cell) => (cell ? [cell, ...(cell.others ?? [])] : []));
const ended = (row: GridRow, ...states: string[]): boolean =>
  endingsOf(row).some(({ state }) => states.includes(state));
const shownResultOf = (cell: Cell | null): string | never[] => (cell ? [cell.state, cell.points?.earned].join() : []);

const LABEL = "Evals by experiment";

const FILTERS = new Map<string, [text: string, keep: (row: GridRow) => boolean]>([
  ["failed", ["Failed somewhere", (row) => ended(row, "failed")]],
  ["errored", ["Errored somewhere", (row) => ended(row, "errored")]],
  ["differ", ["Experiments differ", (row) => new Set(row.cells.flatMap(shownResultOf)).size > 1]],
  [
    "unsolved",
    ["Passed nowhere", (row) => !ended(row, "passed", "unrated") && !row.cells.some((cell) => cell?.passed?.[0])],
  ],
]);

interface Props {
  group: string;
  /** The first rows. The rest are loaded when they are needed. */
  start: Grid;
  order: string[];
}

export function EvalGrid({ group, start, order }: Props): VNode {
  const [query, tag, only, sort] = [useParam("q"), useParam("tag"), useParam("only"), useParam("sort")];
  const [approached, setApproached] = useState(false);
  const [wasScrolled] = useState(() => Boolean(placeOfList(LABEL)?.offset));
  const filtered = Boolean(wasScrolled || query || tag || only || order.some((id) => sort.endsWith(nameIn(group, id))));
  const rest = useDocument("grid", !start.whole && (approached || filtered) ? group : undefined);
  const answer = rest ?? (start.whole || !filtered ? { data: start } : undefined);
  const grid = answer?.data ?? start;

  const tags = useMemo(() => tagsOf(grid.rows), [grid]);
  const rows = useMemo(() => {
    const [matches, keep] = [matcher(query), FILTERS.get(only)?.[1]];
    return grid.rows.filter(
      (row) =>
        matches(row.id, row.description, ...endingsOf(row).map(({ cause }) => cause)) &&
        (!tag || row.tags?.includes(tag)) &&
        (!keep || keep(row)),
    );
  }, [grid, query, tag, only]);

  /** The cause that the search or the filter found, which need not be that of a cell's worst attempt. */
  function causeOf(row: GridRow): VNode {
    const caused = endingsOf(row).filter(({ cause }) => cause);
    const words = wordsOf(query).map(matcher);
    const found =
      caused.find(({ cause }) => words.some((matches) => matches(cause))) ?? caused.find(({ state }) => state === only);
    return <Clipped muted text={(found ?? caused[0])?.cause} href={found?.locator && href("attempt", found.locator)} />;
  }

  const columns = order.map((experimentId): Column<GridRow> => {
    const [label, index] = [nameIn(group, experimentId), grid.experimentIds.indexOf(experimentId)];
    return {
      label,
      width: widthFor([label], 72, 104),
      grow: 0.6,
      align: "centred",
      cell: ({ cells }) => <CellLink cell={cells[index] ?? null} name={experimentId} />,
      sortBy: ({ cells }) => cells[index]?.points?.earned ?? cells[index]?.state,
    };
  });
  const tools = (
    <div class="inline" onFocusIn={() => setApproached(true)} onPointerEnter={() => setApproached(true)}>
      <Search label="Search evals and causes" />
      <Choice param="only" label="Result" any="Any result" options={[...FILTERS].map(([id, [text]]) => [id, text])} />
      <Choice param="tag" label="Tag" any="Any tag" options={tags} />
    </div>
  );
  return (
    <Card title={grid.whole ? plural(rows.length, "eval") : "Evals"} tools={tools}>
      <Loaded answer={answer}>
        {() => (
          <Table
            label={LABEL}
            rows={rows}
            onEnd={() => setApproached(true)}
            columns={[
              {
                label: "Eval",
                width: 170,
                grow: 1.5,
                cell: ({ id }) => <Clipped text={id} href={href("evals", id)} />,
              },
              ...columns,
              {
                label: "Cause",
                width: 200,
                grow: 3,
                cell: causeOf,
              },
            ]}
          />
        )}
      </Loaded>
      <div class="inline padded legend">
        {STATES.map((state) => (
          <span key={state}>
            <Mark state={state} />
            {stateName(state)}
          </span>
        ))}
        <span>↻ carried</span>
        <span>* retried</span>
        <span class="earlier">from an earlier run</span>
      </div>
    </Card>
  );
}
