// Whether a worker has the files that a pin covers. Its results are stored under the pin of the machine that runs `exp`.
import type { Catalog } from "../../model/catalog.ts";
import type { PlannedRun } from "./plan.ts";
import { pinsOf } from "./prepare.ts";

/** By pinned experiment: the hashes of its files. */
export type Checkouts = Record<string, string[]>;

export function checkoutsOf(plan: PlannedRun[]): Checkouts {
  return Object.fromEntries(plan.flatMap(({ experiment, pin }) => (pin ? [[experiment.id, pin.checkout()]] : [])));
}

export interface OwnCheckout {
  /** Why this machine must not take the experiment's attempts, if it must not. */
  difference(experimentId: string): string | undefined;
  /** Notes the files that its attempts wrote, so that they make no difference next time. */
  close(): Promise<void>;
}

/** `since` is when the project began to load. */
export async function compareCheckout(
  root: string,
  catalog: Catalog,
  wanted: Checkouts,
  since: number,
): Promise<OwnCheckout> {
  const reader = await pinsOf(root, catalog, since);
  // One side may be a copy with no git, where every file counts as tracked.
  const differing = [...(reader?.pins ?? [])].flatMap(([id, pin]) =>
    wanted[id]?.some((hash) => pin.checkout().includes(hash)) === false ? id : [],
  );
  return {
    difference: (experimentId) =>
      differing.includes(experimentId)
        ? "the files that the pin covers differ there. Compare `git status` and the commit on both machines"
        : undefined,
    close: async () => reader?.finish(),
  };
}
