import type { Job } from "../../protocol/messages.ts";
import type { ExpOptions, Limits } from "../options.ts";
import { type PlannedRun, type PlannedSlot, shuffleKey } from "../plan/plan.ts";
import type { Work } from "./scheduler.ts";

/** Differences in duration below this are noise, and leave the evals in their own order. */
const SLOW_MS = 20;

/** The slots that need an executor. */
export function dueSlots({ slots }: PlannedRun): PlannedSlot[] {
  return slots.filter(({ of, decision }) => of.pairing && decision.origin === "executed");
}

/** Those slots in the order they should start. */
export function startOrder(planned: PlannedRun, { budget }: ExpOptions, seed: string): PlannedSlot[] {
  const { config } = planned;
  const due = dueSlots(planned);
  if (budget !== undefined || config.budget !== undefined) {
    const keys = new Map(due.map(({ of }) => [of, shuffleKey(seed, of.entry.id)]));
    return due.sort((a, b) => a.attempt - b.attempt || (keys.get(a.of) ?? 0) - (keys.get(b.of) ?? 0));
  }
  // An eval's attempts stay together and in order, which an early exit relies on.
  const slowest = new Map<PlannedSlot["of"], number>();
  for (const { of, earlier } of due) {
    const durationMs = earlier?.result.durationMs ?? 0;
    if (durationMs > (slowest.get(of) ?? SLOW_MS)) slowest.set(of, durationMs);
  }
  return slowest.size === 0 ? due : due.sort((a, b) => (slowest.get(b.of) ?? 0) - (slowest.get(a.of) ?? 0));
}

/** Makes a job of each slot. Their locators count up from `firstLocator`. */
export function workOf(
  { experiment, config, evals }: PlannedRun,
  slots: PlannedSlot[],
  firstLocator: number,
  limits: Limits,
): Work {
  const experimentId = experiment.id;
  const sandboxed = new Set<Job>();
  const jobs = slots.map(({ of, attempt }, index): Job => {
    const job = {
      locator: firstLocator + index,
      experimentId,
      evalId: of.entry.id,
      attempt,
      timeoutMs: of.timeoutMs,
      fingerprint: of.fingerprint,
      // It is set as each job starts, and a field that is there already costs less to set.
      replay: undefined,
    };
    if (of.pairing?.sandboxed) sandboxed.add(job);
    return job;
  });
  const cap = { total: limits.of(experiment, false), sandboxed: limits.of(experiment, true) };
  return { experimentId, config, entries: evals.map(({ entry }) => entry), jobs, sandboxed, cap, settled: [] };
}

/** The most attempts that will run at once. */
export function concurrencyOf(work: Work[], limits: Limits): number {
  const allSandboxed =
    work.some(({ jobs }) => jobs.length > 0) && work.every(({ jobs, sandboxed }) => sandboxed.size === jobs.length);
  const kind = allSandboxed ? "sandboxed" : "total";
  return Math.min(
    limits[kind],
    work.reduce((sum, { cap }) => sum + cap[kind], 0),
  );
}
