import type { RunHeader } from "../../model/run.ts";
import type { Store } from "../../store/db/store.ts";
import type { Invocation } from "../invocation.ts";
import type { PlannedRun } from "./plan.ts";

export interface GuardedRun {
  planned: PlannedRun;
  key: number;
  header: RunHeader;
}

export function guardPins(_invocation: Invocation, _store: Store, _runs: GuardedRun[]): { finish(): Promise<void> } {
  return { finish: async () => {} };
}
