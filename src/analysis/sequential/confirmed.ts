import { runsOf } from "../../store/read/runs.ts";
import { eachSlot } from "../../store/read/slots.ts";
import { outcomeOf } from "../outcome.ts";
import type { Results } from "../results.ts";

/** The evals that broke in this run, and then passed when `--confirm` tried them again. */
export function flakyIn({ store, run: { header } }: Results): Set<string> {
  const confirming =
    header.against &&
    runsOf(store, header.experimentId).find(
      (run) => run.header.invocationId === header.invocationId && run.header.against?.confirms,
    );
  const slots = confirming ? [...eachSlot(store, confirming.key)] : [];
  return new Set(slots.flatMap(({ evalId, result }) => (outcomeOf(result) === "pass" ? evalId : [])));
}
