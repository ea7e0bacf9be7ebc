import { shellWord } from "../../analysis/shell-word.ts";
import { type DryRow, dryLines } from "../../report/rehearsal.ts";
import { readStore } from "../../store/db/store.ts";
import { type Invocation, load } from "../invocation.ts";
import { type ExpOptions, limitsOf } from "../options.ts";
import { expectedSlots } from "../plan/header.ts";
import type { PlannedRun, PlannedSlot } from "../plan/plan.ts";
import { planFor } from "../plan/prepare.ts";
import { receiptOf } from "../record/receipt.ts";
import { concurrencyOf, startOrder, workOf } from "../schedule/work.ts";

/** What a slot cost last time, if that is known. Recorded turns cost nothing, and leave only the judge. */
function lastCost({ earlier }: PlannedSlot, replay: boolean): number | undefined {
  const { costUSD, judgeCostUSD = 0, verdict } = earlier?.result ?? {};
  const agent = replay ? 0 : costUSD;
  return !verdict || verdict === "errored" || agent === undefined || judgeCostUSD === null
    ? undefined
    : agent + judgeCostUSD;
}

function reasonsOf(slots: PlannedSlot[]): string {
  const reasons = slots.map(({ decision }) => decision.reason);
  return reasons.filter((reason, index) => reasons.indexOf(reason) === index).join("; ");
}

function rowsOf({ experiment, slots }: PlannedRun, replay: boolean): DryRow[] {
  const meanOf = (judgeOnly: boolean): number => {
    const known = slots.flatMap((slot) => lastCost(slot, judgeOnly) ?? []);
    return known.reduce((sum, usd) => sum + usd, 0) / known.length;
  };
  const [mean, judgeMean] = [meanOf(replay), meanOf(true)];
  const costOf = (slot: PlannedSlot): number =>
    slot.decision.completes ? (lastCost(slot, true) ?? judgeMean) : (lastCost(slot, replay) ?? mean);
  return Array.from(
    Map.groupBy(slots, ({ of }) => of),
    ([{ entry }, own]) => {
      const due = own.filter(({ decision }) => decision.origin === "executed");
      const cost = entry.broken ? 0 : due.reduce((sum, slot) => sum + costOf(slot), 0);
      return {
        event: "plan",
        experimentId: experiment.id,
        evalId: entry.id,
        action: due.length > 0 ? "run" : "carry",
        reason: reasonsOf(due.length > 0 ? due : own),
        run: due.length,
        carry: own.length - due.length,
        replayable: (due.length > 0 && due.every(({ decision }) => decision.replayable)) || undefined,
        expectedCostUSD: Number.isNaN(cost) ? null : cost,
      };
    },
  );
}

/** The flags that chose what is carried, without which the next command would follow another plan. */
function modeOf({ rerun, resume, replay }: ExpOptions): string {
  if (replay !== undefined) return replay ? ` --replay=${shellWord(replay)}` : " --replay";
  return resume ? " --resume" : { default: "", passed: " --rerun", none: " --rerun all" }[rerun ?? "default"];
}

/** `exp --dry`: says what would run and why. It writes nothing. */
export async function dryRun(invocation: Invocation): Promise<number> {
  const { root, options, emit, identity } = invocation;
  const loaded = await load(invocation);
  loaded.close();
  const plan = await planFor(invocation, readStore(root), loaded);
  const rows = plan.flatMap((run) => rowsOf(run, options.mode === "replay"));
  const limits = limitsOf(loaded.catalog, options);
  const counts = {
    total: plan.reduce((sum, run) => sum + expectedSlots(run), 0),
    configs: plan.length,
    concurrency: concurrencyOf(
      plan.map((run) => workOf(run, startOrder(run, options, ""), 0, limits)),
      limits,
    ),
    reused: rows.reduce((sum, { carry }) => sum + carry, 0),
  };
  emit({ type: "rehearsed", counts, rows, lines: () => dryLines(rows, options.command, modeOf(options)) });
  emit({ type: "end", receipt: receiptOf(identity, [], "completed"), runs: [] });
  return 0;
}
