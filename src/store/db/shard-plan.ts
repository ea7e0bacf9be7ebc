import type { EvalEntry } from "../../model/run.ts";
import { putBlob } from "./blobs.ts";
import type { Store } from "./connection.ts";

/** What the shards of one plan cover between them. Each keeps it, so that a join knows what a missing one held. */
export interface ShardPlan {
  /** Whether the run would have covered all of its experiment's evals without `--shard`. */
  full: boolean;
  evals: EvalEntry[];
}

export function putShardPlan(store: Store, planHash: string, plan: ShardPlan): void {
  putBlob(store, planHash, JSON.stringify(plan));
}
