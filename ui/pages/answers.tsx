// A run as a table of what was asked and answered, with other runs beside it.
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { namedValue } from "../../src/analysis/named.ts";
import type { RunPage, SlotRow } from "../../src/analysis/pages/run.ts";
import { formatReading } from "../../src/report/figures.ts";
import { plural } from "../../src/text/format.ts";
import { Choice } from "../parts/filters.tsx";
import { Card } from "../parts/layout.tsx";
import { runLabel } from "../parts/results.tsx";
import { type Column, Table, widthFor } from "../parts/table.tsx";
import { Mark } from "../parts/verdict.tsx";
import { useDocument } from "../shell/documents.ts";
import { href, useParam } from "../shell/route.ts";

/** The scores and metrics that get a column, for each run. */
const MOST_COLUMNS = 8;

const placeOf = ({ evalId, attempt }: SlotRow): string => `${attempt} ${evalId}`;

/** Each row asks for its own text once it is in view, so that a large run opens at once. */
function ExchangeText({ locator, part }: { locator?: string; part: "asked" | "answered" }): VNode | null {
  const exchange = useDocument("exchange", locator)?.data;
  if (!exchange) return null;
  const text = exchange[part];
  return (
    <span class={text === null ? "answer muted" : "answer"} dir="auto" title={text ?? undefined}>
      {part === "answered" && exchange.turns > 1 && <span class="muted">(turn {exchange.turns}) </span>}
      {text ?? "Nothing"}
    </span>
  );
}

/** One run's answer and figures. `suffix` tells its columns from another run's. */
function columnsOf({ run, summary, slots }: RunPage, suffix: string): Column<SlotRow>[] {
  const byPlace = new Map(slots.map((slot) => [placeOf(slot), slot]));
  const own = (row: SlotRow): SlotRow | undefined => byPlace.get(placeOf(row));
  const answer = (slot: SlotRow | undefined): VNode | undefined =>
    slot && (
      <>
        <a href={slot.locator && href("attempt", slot.locator)} title={slot.cause ?? undefined}>
          <Mark state={slot.state} />
        </a>
        <ExchangeText locator={slot.locator} part="answered" />
      </>
    );
  const figures = summary.measures.slice(0, MOST_COLUMNS).map(
    (measure): Column<SlotRow> => ({
      label: measure.name + suffix,
      width: widthFor([measure.name + suffix], 72, 140),
      align: "numeric",
      cell: (row) => formatReading(namedValue(own(row) ?? {}, measure) ?? null, measure),
      sortBy: (row) => namedValue(own(row) ?? {}, measure),
    }),
  );
  const label = run.experimentId + suffix;
  return [
    { label, width: 260, grow: 3, cell: (row) => answer(own(row)), sortBy: (row) => own(row)?.state },
    ...figures,
  ];
}

export function Answers({ page, rows, tools }: { page: RunPage; rows: SlotRow[]; tools: VNode }): VNode {
  const [secondId, thirdId] = [useParam("beside"), useParam("also")];
  const second = useDocument("run", secondId || undefined)?.data;
  const third = useDocument("run", (secondId && thirdId) || undefined)?.data;
  const options = (useDocument("runs")?.data ?? [])
    .filter(({ run }) => run.id !== page.run.id)
    .map(({ run }): [string, string] => [run.id, runLabel(run)]);
  const columns = useMemo(
    () =>
      [page, second, third].flatMap((each, index) => (each ? columnsOf(each, index > 0 ? ` (${index + 1})` : "") : [])),
    [page, second, third],
  );
  const choices = (
    <>
      {tools}
      <Choice param="beside" label="Second run" any="Beside…" options={options} />
      {secondId && <Choice param="also" label="Third run" any="And…" options={options} />}
    </>
  );
  return (
    <Card title={plural(rows.length, "answer")} tools={choices}>
      <Table
        key={columns.length}
        label="Answers"
        stacked
        rows={rows}
        columns={[
          {
            label: "Eval",
            width: 130,
            grow: 1,
            cell: ({ evalId, attempt, locator }) => (
              <a class="wrapped" href={locator && href("attempt", locator)}>
                {evalId}
                {attempt > 0 && ` #${attempt + 1}`}
              </a>
            ),
            sortBy: ({ evalId }) => evalId,
          },
          {
            label: "Asked",
            width: 200,
            grow: 2,
            cell: ({ locator }) => <ExchangeText locator={locator} part="asked" />,
          },
          ...columns,
        ]}
      />
    </Card>
  );
}
