import type { Verdict } from "../../model/attempt.ts";
import { formatLocator } from "../../model/locator.ts";
import type { EvalEntry } from "../../model/run.ts";
import { listedEvals, runsOf } from "../../store/read.ts";
import { firstEvalIds } from "../../store/read-pages.ts";
import { slotsOfEval } from "../../store/read-slots.ts";
import type { Store } from "../../store/store.ts";
import { type EvalSlots, latestResults, summaryOfRun } from "../results.ts";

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

/** The first `count` evals. Where one run holds them all, the cost does not grow with its size. */
function firstEvals(store: Store, experimentId: string, count: number): EvalSlots[] {
  const ids = new Set<string>();
  for (const run of runsOf(store, experimentId)) {
    if (ids.size === 0 && run.header.full && run.state === "completed" && run.header.evals > count) {
      if (summaryOfRun(store, run).evals.open === 0) {
        return firstEvalIds(store, run.key, count).map((id) => {
          const slots = slotsOfEval(store, run.key, id);
          return { entry: { id, file: "", tags: slots[0]?.tags }, run, slots };
        });
      }
    }
    for (const { id } of listedEvals(store, run.key) ?? []) ids.add(id);
    if (run.header.full) break;
  }
  return (
    latestResults(store, experimentId, ids.size > count ? [...ids].sort().slice(0, count) : undefined)?.evals ?? []
  );
}

/** Each eval's latest results in these experiments, in the order of ids. */
export function grid(store: Store, experimentIds: string[], limit?: number): Grid {
  const rows = new Map<string, GridRow>();
  for (const [column, experimentId] of experimentIds.entries()) {
    const evals = limit ? firstEvals(store, experimentId, limit + 1) : latestResults(store, experimentId)?.evals;
    for (const slots of evals ?? []) {
      const { id, description, tags } = slots.entry;
      const row = rows.getOrInsertComputed(id, () => ({ id, description, tags, cells: experimentIds.map(() => null) }));
      row.cells[column] = cellOf(slots);
    }
  }
  const sorted = [...rows.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
  return { experimentIds, rows: sorted.slice(0, limit), whole: !limit || rows.size <= limit };
}
