import type { AttemptResult } from "../../model/attempt.ts";
import { countingOf } from "../../model/outside.ts";
import { evidenceOf } from "../read/evidence.ts";
import { runAt } from "../read/runs.ts";
import { attemptAt } from "../read/slots.ts";
import type { Store } from "./connection.ts";
import { checksumOf } from "./intact.ts";

function classified(store: Store, locator: number, result: AttemptResult, strict: boolean): AttemptResult {
  const { verdict, agentTimedOut, points } = result;
  const read = evidenceOf(store, locator);
  const outcome = read("outcome").value;
  const decided = verdict === "passed" || verdict === "failed";
  const turns = decided ? { state: "unavailable", value: [] } : read("turns");
  // Without its evidence, nothing shows that an error was the agent's, or that a skip came before any send.
  if (!outcome || turns.state === "invalid")
    return decided || agentTimedOut ? result : { ...result, unknown: "stopped" };
  const ending = { outcome, turns: turns.value ?? [], agentTimedOut, strict };
  return { ...result, ...countingOf(ending, verdict, points !== undefined) };
}

/** Adds to the results in these runs what format 1 did not record: which are unknown, ungated or have soft misses. */
export function reclassify(store: Store, runIds: readonly string[]): void {
  const done = new Set<number>();
  for (const run of runIds.flatMap((id) => runAt(store, id) ?? [])) {
    const slots = store.query<{ locator: number }, [number]>("SELECT locator FROM slots WHERE run = ?").all(run.key);
    for (const { locator } of slots) {
      const attempt = done.has(locator) ? undefined : attemptAt(store, locator);
      done.add(locator);
      if (!attempt || attempt.damaged) continue;
      const json = JSON.stringify(classified(store, locator, attempt.result, run.header.config.strict));
      store
        .query("UPDATE attempts SET checksum = ?, result = ?2 WHERE locator = ? AND result != ?2")
        .run(checksumOf(json), json, locator);
    }
  }
}
