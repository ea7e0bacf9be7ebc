// Gathers what the planner needs from the disk and the store.
import type { Catalog } from "../../model/catalog.ts";
import { expectRunOf } from "../../platform/tuning.ts";
import type { Store } from "../../store/db/store.ts";
import type { Invocation } from "../invocation.ts";
import { type PlannedEval, type PlannedRun, plan } from "./plan.ts";
import { pastOf } from "./run-history.ts";

export type Wanted = (experimentId: string, planned: PlannedEval) => boolean;

export async function planFor(
  { root, options, emit }: Invocation,
  store: Store,
  { catalog }: { catalog: Catalog },
  wanted?: Wanted,
): Promise<PlannedRun[]> {
  expectRunOf(catalog);
  const warn = (message: string): void => emit({ type: "warning", message });
  return plan(catalog, options, pastOf(root, store, catalog, options, warn), wanted);
}
