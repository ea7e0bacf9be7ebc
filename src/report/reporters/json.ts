import { attemptSummary } from "../../analysis/attempt/summary.ts";
import { type ExperimentOverview, evalOverview, missingSlots, showDocument } from "../../analysis/overview.ts";
import { countSummary, type EvalSlots, eachEval, entriesOf, runInfo } from "../../analysis/results.ts";
import { unfinishedAttempts } from "../../store/read/slots.ts";
import type { Reported } from "./cases.ts";

/** The JSON of a value that ends in an empty array, up to that array's opening bracket. */
const opening = (value: object): string => JSON.stringify(value).replace(/\]\}+$/, "");

/** The document of `show --run ID --json`, with only a few attempts in memory at a time. */
export function jsonReport({ store, runs }: Reported, write: (text: string) => void): void {
  function writeItems(items: IteratorObject<object>): void {
    items.forEach((item, index) => {
      write(`${index > 0 ? "," : ""}${JSON.stringify(item)}`);
    });
  }

  write(opening(showDocument("run", { experiments: [] })));
  const listed = runs.map((run, index) => {
    const damagedRuns: string[] = [];
    const entries = entriesOf(store, run, damagedRuns);
    const evals = (): Generator<EvalSlots> => eachEval(store, run, entries);
    // In the order that `show` adds them up, or a sum of costs could differ in its last digit.
    const summary = countSummary(
      store,
      run,
      evals().flatMap(({ slots }) => slots),
    );
    const { experimentId } = run.header;
    const experiment: ExperimentOverview = { experimentId, runs: [runInfo(run)], damagedRuns, summary, evals: [] };
    write(`${index > 0 ? "," : ""}${opening(experiment)}`);
    writeItems(evals().map(evalOverview));
    write("]}");
    return { evals, lacksSlots: summary.notRecorded > 0 };
  });
  const evalsIn = (some: typeof listed): IteratorObject<EvalSlots> => some.values().flatMap(({ evals }) => evals());
  write('],"attempts":[');
  writeItems(evalsIn(listed).flatMap(({ slots }) => slots.map(attemptSummary)));
  write('],"notRecorded":[');
  writeItems(evalsIn(listed.filter(({ lacksSlots }) => lacksSlots)).flatMap(missingSlots));
  write('],"unfinished":[');
  writeItems(runs.values().flatMap(({ header }) => unfinishedAttempts(store, header.id).map(attemptSummary)));
  write("]}}\n");
}
