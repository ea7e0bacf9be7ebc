import { attemptSummary } from "../../analysis/attempt/summary.ts";
import { evalOverview, missingSlots, showDocument } from "../../analysis/overview.ts";
import { countSummary, type EvalSlots, eachEval, entriesOf, runInfo } from "../../analysis/results.ts";
import { unfinishedAttempts } from "../../store/read/slots.ts";
import { writeJson } from "../../text/json.ts";
import type { Reported } from "./cases.ts";

/** The document of `show --run ID --json`, with only a few attempts in memory at a time. */
export function jsonReport({ store, runs }: Reported, write: (text: string) => void): void {
  const listed = runs.map((run) => {
    const damagedRuns: string[] = [];
    const entries = entriesOf(store, run, damagedRuns);
    const evals = (): Generator<EvalSlots> => eachEval(store, run, entries);
    // In the order that `show` adds them up, or a sum of costs could differ in its last digit.
    const summary = countSummary(
      store,
      run,
      evals().flatMap(({ slots }) => slots),
    );
    return { experimentId: run.header.experimentId, runs: [runInfo(run)], damagedRuns, summary, evals };
  });
  const evalsIn = (some: typeof listed): IteratorObject<EvalSlots> => some.values().flatMap(({ evals }) => evals());
  const document = showDocument("run", {
    experiments: listed.map((experiment) => ({ ...experiment, evals: experiment.evals().map(evalOverview) })),
    attempts: evalsIn(listed).flatMap(({ slots }) => slots.map(attemptSummary)),
    notRecorded: evalsIn(listed.filter(({ summary }) => summary.notRecorded > 0)).flatMap(missingSlots),
    unfinished: runs.values().flatMap(({ header }) => unfinishedAttempts(store, header.id).map(attemptSummary)),
  });
  writeJson(document, write);
  write("\n");
}
