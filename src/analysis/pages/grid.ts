import type { Verdict } from "../../model/attempt.ts";
import { formatLocator } from "../../model/locator.ts";
import type { EvalEntry } from "../../model/run.ts";
import { runsOf } from "../../store/read.ts";
import { firstEvalIds } from "../../store/read-pages.ts";
import { slotsOfRun } from "../../store/read-slots.ts";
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

/** At least the first `limit` evals. Where one run holds them all, the cost does not grow with its size. */
function latestEvals(store: Store, experimentId: string, limit: number): EvalSlots[] {
  const [run] = runsOf(store, experimentId);
  if (run?.header.full && run.state === "completed" && run.header.evals > limit) {
    if (summaryOfRun(store, run).evals.open === 0) {
      return firstEvalIds(store, run.key, limit + 1).map((id) => {
        const slots = slotsOfRun(store, run.key, id);
        return { entry: { id, file: "", tags: slots[0]?.tags }, run, slots };
      });
    }
  }
  return latestResults(store, experimentId)?.evals ?? [];
}

/** Each eval's latest results in these experiments, in the order of ids. */
export function grid(store: Store, experimentIds: string[], limit = Number.POSITIVE_INFINITY): Grid {
  const rows = new Map<string, GridRow>();
  for (const [column, experimentId] of experimentIds.entries()) {
    for (const slots of latestEvals(store, experimentId, limit)) {
      const { id, description, tags } = slots.entry;
      const row = rows.getOrInsertComputed(id, () => ({ id, description, tags, cells: experimentIds.map(() => null) }));
      row.cells[column] = cellOf(slots);
    }
  }
  const sorted = [...rows.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
  return { experimentIds, rows: sorted.slice(0, limit), whole: rows.size <= limit };
}
