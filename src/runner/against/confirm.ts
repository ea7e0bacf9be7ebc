import { addCosts } from "../../model/usage.ts";
import type { Listener, Receipt } from "../../report/events.ts";
import type { Store } from "../../store/db/store.ts";
import { plural } from "../../text/format.ts";
import { execute } from "../execute.ts";
import { type Invocation, load } from "../invocation.ts";
import type { PlannedRun } from "../plan/plan.ts";
import { planFor } from "../plan/prepare.ts";

/**
 * `--confirm`: tries the evals that broke again, in a run of their own that no rate counts. It adds that run and its cost
 * to the receipt.
 */
export async function confirm(
  first: Invocation,
  store: Store,
  planned: PlannedRun,
  broken: string[],
  receipt: Receipt,
): Promise<void> {
  const left = (budget: number | undefined): number | undefined => budget && budget - (receipt.costUSD ?? budget);
  const [budget, ownBudget] = [left(first.options.budget), left(planned.config.budget)];
  if (Math.min(budget ?? 1, ownBudget ?? 1) <= 0) {
    return first.emit({
      type: "warning",
      message: "The budget has no room for --confirm, so no break was tried again.",
    });
  }
  first.emit({ type: "status", text: `Trying ${plural(broken.length, "broken eval")} again` });
  // The outputs and reporters are following the first run, and must not take these attempts for its own.
  const emit: Listener = (event) => {
    if (event.type === "warning" || event.type === "print" || event.type === "spent") first.emit(event);
    else if (event.type === "stopped")
      first.emit({ type: "warning", message: `--confirm was cut short: ${event.fault.message}` });
  };
  const invocation: Invocation = {
    ...first,
    emit,
    options: { ...first.options, attempts: first.options.confirm, reuse: "none", budget },
  };
  const loaded = await load(invocation);
  try {
    const wanted = new Set(broken);
    const plan = (await planFor(invocation, store, loaded, (_, { entry }) => wanted.has(entry.id))).map((run) => ({
      ...run,
      full: false,
      config: { ...run.config, earlyExit: false, budget: ownBudget },
      against: planned.against && { ...planned.against, confirms: true as const },
    }));
    const { runs, error } = await execute(invocation, store, loaded, plan, emit);
    for (const { header, summary } of runs) {
      receipt.runIds.push(header.id);
      receipt.costUSD = addCosts(receipt.costUSD, summary.spent.usd);
    }
    if (error) throw error;
  } finally {
    loaded.close();
  }
}
