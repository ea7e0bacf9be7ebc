import type { AttemptResult } from "../../model/attempt.ts";
import { formatLocator } from "../../model/locator.ts";
import { addCosts } from "../../model/usage.ts";
import type { Payee } from "../../protocol/attempt-events.ts";
import type { Store } from "../db/connection.ts";
import { pieceOf } from "./evidence.ts";
import { eventsOf } from "./journal.ts";

type Costs = Pick<AttemptResult, "costUSD" | "judgeCostUSD" | "knownUSD">;

function spentBy(store: Store, locator: number): Costs {
  const total: { agent: number | null; judge?: number | null } = { agent: 0 };
  const known = { agent: 0, judge: 0 };
  const spends = pieceOf(() => eventsOf(store, locator, "spend")).value;
  if (!spends) return { judgeCostUSD: null };
  for (const { payee, usd } of spends) {
    total[payee] = addCosts(total[payee], usd);
    known[payee] += usd ?? 0;
  }
  const partOf = (payee: Payee): number | undefined => (total[payee] === null ? known[payee] : undefined);
  return {
    costUSD: total.agent ?? undefined,
    judgeCostUSD: total.judge,
    knownUSD: { agent: partOf("agent"), judge: partOf("judge") },
  };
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
