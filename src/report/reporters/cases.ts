import { isDecisive, missedAssertions } from "../../analysis/attempt/missed.ts";
import { type AttemptSummary, attemptSummary } from "../../analysis/attempt/summary.ts";
import { outcomeOf } from "../../analysis/outcome.ts";
import { type EvalSlots, eachEval, settingsOf } from "../../analysis/results.ts";
import { OUTSIDE } from "../../model/outside.ts";
import type { Store } from "../../store/db/store.ts";
import { readEvidence, sourceLineOf } from "../../store/read/evidence.ts";
import type { StoredRun } from "../../store/read/runs.ts";
import type { StoredSlot } from "../../store/read/slots.ts";
import { missLines } from "../misses.ts";

/** What a report is made from. Its attempts are read as they are written out. */
export interface Reported {
  store: Store;
  runs: readonly StoredRun[];
}

/** One expected slot of a run. */
export interface Case {
  experimentId: string;
  evalId: string;
  attempt: number;
  /** The eval's id, with the attempt's number, counted from 1, where there are several. */
  title: string;
  /** Undefined for a slot that is not recorded. */
  summary: AttemptSummary | undefined;
  /** Why its miss was expected. Undefined for anything else. */
  excuse: string | undefined;
  /** Reads the evidence, so call it only for the attempts that are reported in full. */
  explain(): Explanation;
}

export interface Explanation {
  /** The misses as `show` words them, in plain text, and the command for the rest. */
  text: string;
  /** The line that decided the verdict, else the eval's file. */
  file: string;
  line?: number;
}

const WIDTH = 120;

function explain(store: Store, { entry, run }: EvalSlots, slot: StoredSlot | undefined): Explanation {
  if (!slot) return { text: `The attempt was not made. The run is ${run.state}.`, file: entry.file };
  const { strict } = run.header.config;
  const outcome = readEvidence(store, slot.locator, "outcome").value ?? { assertions: [] };
  const sourceLine = sourceLineOf(store, slot.fingerprint);
  const lines = missLines(outcome, sourceLine, { width: WIDTH, strict }).map((line) => Bun.stripANSI(line));
  if (slot.result.unknown) lines.push(`This counts as unknown: ${OUTSIDE[slot.result.unknown]}.`);
  const decisive = missedAssertions(outcome.assertions, strict).find((miss) => isDecisive(miss, strict));
  const { file = entry.file, line } = outcome.error ?? decisive ?? {};
  return { text: [...lines, `More: niceeval show ${attemptSummary(slot).locator}`].join("\n"), file, line };
}

/** Every slot that a run expected, filled or not. */
export function casesOf(store: Store, run: StoredRun): IteratorObject<Case> {
  const { experimentId } = run.header;
  return eachEval(store, run).flatMap((evalSlots) => {
    const { id: evalId, expectFail } = evalSlots.entry;
    const config = settingsOf(evalSlots);
    const filled = new Map(evalSlots.slots.map((slot) => [slot.attempt, slot]));
    return Array.from({ length: config.attempts }, (_, attempt): Case => {
      const slot = filled.get(attempt);
      return {
        experimentId,
        evalId,
        attempt,
        title: config.attempts > 1 ? `${evalId} #${attempt + 1}` : evalId,
        summary: slot && attemptSummary(slot),
        excuse: outcomeOf(slot?.result) === "miss" ? expectFail : undefined,
        explain: () => explain(store, evalSlots, slot),
      };
    });
  });
}

/** Whether an attempt is unknown, or a miss that was not expected. */
export function isProblem({ summary, excuse }: Case): boolean {
  return summary?.outcome === "unknown" || (summary?.outcome === "miss" && excuse === undefined);
}

/** Up to `most` attempts that are problems, with the first at each eval ahead of any repeats. */
export function problemsOf({ store, runs }: Reported, most: number): Case[] {
  const firsts: Case[] = [];
  const repeats: Case[] = [];
  for (const each of runs.values().flatMap((run) => casesOf(store, run))) {
    if (firsts.length === most) break;
    if (!isProblem(each)) continue;
    const last = firsts.at(-1);
    if (last?.evalId !== each.evalId || last.experimentId !== each.experimentId) firsts.push(each);
    else if (repeats.length < most) repeats.push(each);
  }
  return [...firsts, ...repeats].slice(0, most);
}
