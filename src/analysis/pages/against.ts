import type { Store } from "../../store/db/store.ts";
import { runAt, type StoredRun } from "../../store/read/runs.ts";
import { resultsOfRun } from "../results.ts";
import { type Evidence, evidenceOf } from "../sequential/contest.ts";

/** A chart has no room for more. */
const MOST_POINTS = 400;

export interface AgainstPage extends Pick<Evidence, "result"> {
  /** `pairs` is the number of evals that had been taken. */
  series: (Evidence["series"][number] & { pairs: number })[];
}

/** How the evidence of an `--against` run built up. Null unless its baseline is among these results. */
export function againstPage(store: Store, run: StoredRun): AgainstPage | null {
  const { against } = run.header;
  const baseline = against && !against.confirms && runAt(store, against.baseline);
  if (!baseline) return null;
  const { result, series } = evidenceOf(resultsOfRun(store, baseline), resultsOfRun(store, run), against);
  const stride = Math.ceil(series.length / MOST_POINTS);
  const points = series.map((point, index) => ({ ...point, pairs: index + 1 }));
  return { result, series: points.filter(({ pairs }) => (series.length - pairs) % stride === 0) };
}
