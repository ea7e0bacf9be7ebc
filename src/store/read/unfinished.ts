import type { AttemptResult } from "../../model/attempt.ts";
import { formatLocator } from "../../model/locator.ts";
import { addCosts } from "../../model/usage.ts";
import type { Store } from "../db/connection.ts";
import { eventsOf } from "./journal.ts";

type Costs = Pick<AttemptResult, "costUSD" | "judgeCostUSD">;

function spentBy(store: Store, locator: number): Costs {
  const spent: { agent: number | null; judge?: number | null } = { agent: 0 };
  try {
    for (const { payee, usd } of eventsOf(store, locator, "spend")) spent[payee] = addCosts(spent[payee], usd);
  } catch {
    return { judgeCostUSD: null };
  }
  return { costUSD: spent.agent ?? undefined, judgeCostUSD: spent.judge };
}

/** Stands in for the result of an attempt that has none, as an error, so that it never passes. */
export function resultSoFar(
  store: Store,
  locator: number,
  startedAt: number,
  restartedAs: number | null,
): AttemptResult {
  return {
    verdict: "errored",
    startedAt,
    durationMs: 0,
    agentMs: 0,
    unknown: "stopped",
    ...spentBy(store, locator),
    cause:
      restartedAs === null ? "it did not finish" : `it was lost, and started again as ${formatLocator(restartedAs)}`,
  };
}
