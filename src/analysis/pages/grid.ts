import type { Verdict } from "../../model/attempt.ts";
import { formatLocator } from "../../model/locator.ts";
import type { EvalEntry } from "../../model/run.ts";
import type { Store } from "../../store/db/store.ts";
import { firstEvalIds } from "../../store/read/pages.ts";
import { slotsByEval } from "../../store/read/slots.ts";
import { fillLatest, listLatest } from "../latest.ts";
import { type EvalSlots, entriesFrom, entriesOf, type Results } from "../results.ts";
import { latestOf, summaryIfWhole } from "./latest.ts";

/** An eval's latest attempts in one experiment, by the worst of them. */
export interface Cell {
  state: Verdict | "not-recorded";
  locator?: string;
  cause?: string;
  /** Only where it has several attempts. */
  passed?: [passed: number, attempts: number];
  reused?: boolean;
}

export interface GridRow extends Pick<EvalEntry, "id" | "description" | "tags"> {
  /** One for each experiment. Null where the experiment does not take this eval. */
  cells: (Cell | null)[];
}

export interface Grid {
  experimentIds: string[];
  rows: GridRow[];
  /** False when there are more rows than were asked for. */
  whole: boolean;
}

const WORST_FIRST: Verdict[] = ["failed", "errored", "passed", "skipped"];

function cellOf({ run, slots }: EvalSlots): Cell {
  const [worst] = WORST_FIRST.flatMap((verdict) => slots.find(({ result }) => result.verdict === verdict) ?? []);
  if (!worst) return { state: "not-recorded" };
  const passed = slots.filter(({ result }) => result.verdict === "passed").length;
  const { earlyExit, attempts } = run.header.config;
  const expected = earlyExit ? slots.length : attempts;
  return {
    // Attempts that are missing could still fail.
    state: worst.result.verdict === "passed" && slots.length < expected ? "not-recorded" : worst.result.verdict,
    locator: formatLocator(worst.locator),
    cause: worst.result.cause,
    passed: expected > 1 && worst.result.verdict !== "skipped" ? [passed, expected] : undefined,
    reused: worst.origin === "carried" || worst.origin === "accepted" || undefined,
  };
}

function gridOf(all: Results[]): Grid {
  const experimentIds = all.map(({ run }) => run.header.experimentId);
  const rows = new Map<string, GridRow>();
  for (const [column, { evals }] of all.entries()) {
    for (const slots of evals) {
      const { id, description, tags } = slots.entry;
      const row = rows.getOrInsertComputed(id, () => ({ id, description, tags, cells: experimentIds.map(() => null) }));
      row.cells[column] = cellOf(slots);
    }
  }
  return { experimentIds, rows: [...rows.values()].sort((a, b) => (a.id < b.id ? -1 : 1)), whole: true };
}

/** Each eval's latest results in these experiments, in the order of ids. */
export async function grid(store: Store, experimentIds: string[]): Promise<Grid> {
  return gridOf(await latestOf(store, experimentIds));
}

/** The grid's first rows. Their cost does not grow with a full run's size, once it has completed. */
export function gridStart(store: Store, experimentIds: string[], count: number): Grid {
  // One more tells whether there are more.
  const enough = count + 1;
  const firstOf: typeof entriesOf = (_, run, damagedRuns) =>
    run.header.evals > enough && summaryIfWhole(store, run)
      ? entriesFrom(slotsByEval(store, run.key, firstEvalIds(store, run.key, enough)))
      : entriesOf(store, run, damagedRuns);
  const all = experimentIds.flatMap((id) => listLatest(store, id, firstOf) ?? []);
  for (const results of all) {
    results.evals.splice(enough);
    fillLatest(results);
  }
  const { rows, ...rest } = gridOf(all);
  return { ...rest, rows: rows.slice(0, count), whole: rows.length <= count };
}
