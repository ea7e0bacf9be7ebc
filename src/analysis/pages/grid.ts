import type { Verdict } from "../../model/attempt.ts";
import { formatLocator } from "../../model/locator.ts";
import type { EvalEntry } from "../../model/run.ts";
import type { Store } from "../../store/db/store.ts";
import { firstEvalIds } from "../../store/read/pages.ts";
import type { StoredRun } from "../../store/read/runs.ts";
import { type StoredAttempt, slotsByEval } from "../../store/read/slots.ts";
import { isReused } from "../costs.ts";
import { fillLatest, listLatest } from "../latest.ts";
import { outcomeOf } from "../outcome.ts";
import { type EvalSlots, entriesFrom, entriesOf, type Results, settingsOf } from "../results.ts";
import { scoreOf, trialsOf } from "../trials.ts";
import { worstFirst } from "../worst-first.ts";
import { isRanked, latestOf, summaryIfWhole } from "./latest.ts";

/** One way in which an attempt ended. */
export interface Ending {
  state: Verdict | "unrated" | "not-recorded";
  locator?: string;
  cause?: string;
}

/** An eval's latest attempts in one experiment, by the worst of them. */
export interface Cell extends Ending {
  /** The other ways in which its attempts ended, so that a search sees them all. */
  others?: Ending[];
  /** Only where it has several attempts. */
  passed?: [passed: number, attempts: number];
  /** The means of a score eval, and of the scores of an eval with no gate. */
  points?: { earned: number; outOf: number };
  score?: number;
  reused?: boolean;
  retried?: boolean;
  /** It comes from an older run than the experiment's newest. */
  earlier?: boolean;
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

function endingOf({ locator, result }: StoredAttempt): Ending {
  const state = outcomeOf(result) === "unrated" ? "unrated" : result.verdict;
  return { state, locator: formatLocator(locator), cause: result.cause };
}

function cellOf(own: EvalSlots, newest: StoredRun): Cell {
  const { run, slots } = own;
  const sorted = worstFirst(slots, ({ result }) => result.verdict);
  const [worst] = sorted;
  if (!worst) return { state: "not-recorded" };
  const endings = [...sorted, ...slots.flatMap(({ first }) => first ?? [])].map(endingOf);
  const [shown = endingOf(worst), ...others] = distinct(endings);
  const passed = slots.filter(({ result }) => result.verdict === "passed").length;
  const { earlyExit, attempts } = settingsOf(own);
  const expected = earlyExit ? slots.length : attempts;
  const points = slots.flatMap(({ result }) => result.points ?? []);
  const outOf = Math.max(0, ...points.map((each) => each.outOf));
  const score = outOf > 0 || shown.state === "unrated" ? scoreOf(trialsOf(own))?.[0] : undefined;
  return {
    ...shown,
    // Attempts that are missing could still fail.
    state: worst.result.verdict === "passed" && slots.length < expected ? "not-recorded" : shown.state,
    others: others.length > 0 ? others : undefined,
    passed: expected > 1 && worst.result.verdict !== "skipped" ? [passed, expected] : undefined,
    ...(outOf > 0 ? { points: { earned: (score ?? 0) * outOf, outOf } } : { score }),
    reused: isReused(worst.origin) || undefined,
    retried: slots.some(({ first }) => first) || undefined,
    earlier: run.key !== newest.key || undefined,
  };
}

function distinct(endings: Ending[]): Ending[] {
  if (endings.length < 2) return endings;
  return [...Map.groupBy(endings, ({ state, cause }) => `${state} ${cause}`).values()].flatMap(
    ([first]) => first ?? [],
  );
}

function gridOf(all: Results[]): Grid {
  const experimentIds = all.map(({ run }) => run.header.experimentId);
  const rows = new Map<string, GridRow>();
  for (const [column, { run, evals }] of all.entries()) {
    for (const slots of evals) {
      const { id, description, tags } = slots.entry;
      const row = rows.getOrInsertComputed(id, () => ({ id, description, tags, cells: experimentIds.map(() => null) }));
      row.cells[column] = cellOf(slots, run);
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
  const all = experimentIds.flatMap((id) => listLatest(store, id, { list: firstOf, takes: isRanked }) ?? []);
  for (const results of all) {
    results.evals.splice(enough);
    fillLatest(results);
  }
  const { rows, ...rest } = gridOf(all);
  return { ...rest, rows: rows.slice(0, count), whole: rows.length <= count };
}
