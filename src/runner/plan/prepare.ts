// Gathers what the planner needs from the disk and the store.
import { shellWord } from "../../analysis/shell-word.ts";
import { type Catalog, isPinned } from "../../model/catalog.ts";
import type { PinReader } from "../../project/pin/reader.ts";
import type { Store } from "../../store/db/store.ts";
import { plural } from "../../text/format.ts";
import type { Invocation } from "../invocation.ts";
import { listed, subjectOf } from "./changes.ts";
import { type PlannedEval, type PlannedRun, plan } from "./plan.ts";
import { backgrounds } from "./run-history.ts";

export type Wanted = (experimentId: string, planned: PlannedEval) => boolean;

/** Undefined when no agent is pinned, and then nothing is read or even loaded. */
export async function pinsOf(
  root: string,
  catalog: Catalog,
  since = performance.timeOrigin,
  junit?: string,
): Promise<PinReader | undefined> {
  if (!catalog.experiments.some(isPinned)) return undefined;
  return (await import("../../project/pin/reader.ts")).openPins(root, catalog, since, junit);
}

export async function planFor(
  { root, options, emit, identity }: Invocation,
  store: Store,
  { catalog }: { catalog: Catalog },
  wanted?: Wanted,
): Promise<PlannedRun[]> {
  const warn = (message: string): void => emit({ type: "warning", message });
  const since = options.watch ? Date.parse(identity.startedAt) : undefined;
  const reader = options.mode === "validate" ? undefined : await pinsOf(root, catalog, since, options.junit);
  const lastSavedAt =
    options.reuse === "resume" && !catalog.experiments.every(isPinned)
      ? await (await import("../../project/pin/reader.ts")).lastSavedAt(root)
      : undefined;
  const backgroundOf = backgrounds(root, store, catalog, options, warn, {
    pins: reader?.pins ?? new Map(),
    lastSavedAt,
  });
  const runs = plan(catalog, options, backgroundOf, wanted);
  for (const run of runs.filter(({ pin }) => pin)) {
    run.pinReader = reader;
    const notice = options.watch ? undefined : pinNotice(run);
    if (notice) warn(notice);
  }
  return runs;
}

/** Names what makes results run again although neither the eval nor the agent imports it, and the ways out. */
function pinNotice({ experiment: { id, file }, slots }: PlannedRun): string | undefined {
  const due = slots.flatMap(({ decision }) => decision.unpinnedBy ?? []);
  const changes = [...new Map([...new Set(due)].flatMap((each) => [...each]))];
  const [first] = changes;
  if (!first) return undefined;
  return [
    `${listed(changes.map(([name, how]) => `${subjectOf(name)} ${how}`))}, so ${id} has ${plural(due.length, "result")} to run again.`,
    `If that cannot affect them, keep them with: niceeval accept --exp ${shellWord(id)}`,
    `To leave it out from now on, first add ${JSON.stringify(`!${first[0]}`)} to \`inputs\` in ${file}.`,
  ].join("\n");
}
