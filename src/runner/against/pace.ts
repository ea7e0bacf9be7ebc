import type { EvalSlots, Results } from "../../analysis/results.ts";
import type { SequentialContest } from "../../analysis/sequential/contest.ts";
import { lookAhead } from "../../analysis/sequential/test.ts";
import { isSample } from "../../analysis/tally.ts";
import type { AttemptResult } from "../../model/attempt.ts";
import type { StoredAttempt } from "../../store/read/slots.ts";
import type { PlannedRun, PlannedSlot } from "../plan/plan.ts";
import type { Pace } from "../schedule/pace.ts";

export interface PaceSettings {
  planned: PlannedRun;
  /** Its evals gain their slots as results come. */
  candidate: Results;
  contest: SequentialContest;
  concurrency: number;
  /** Evals that run first, and whatever the test says short of `worse`, since a gate asks about each of them. */
  watched: ReadonlySet<string>;
  /** Called when the test has taken more evals. */
  advanced(): void;
}

/** Starts evals in the contest's order, and gives it their results in that order, however they finish. */
export function paceOf({ planned, candidate, contest, concurrency, watched, advanced }: PaceSettings): Pace {
  const { config, experiment } = planned;
  const places = new Map(contest.order.map(({ id }, place) => [id, place]));
  // An eval that the baseline lacks says nothing of a change, so it comes last.
  const placeOf = (evalId: string): number => (watched.has(evalId) ? -1 : (places.get(evalId) ?? places.size));
  const evals = new Map(candidate.evals.map((own) => [own.entry.id, own]));
  /** For each eval, the slots that its rate still waits for. */
  const awaited = Map.groupBy(
    planned.slots.filter(({ attempt }) => isSample(config, attempt)),
    ({ of }) => of.entry.id,
  );

  function fill(slot: PlannedSlot, { locator, result }: Pick<StoredAttempt, "locator" | "result">): void {
    const { attempt, of, decision } = slot;
    const evalId = of.entry.id;
    const names = { runId: "", runKey: 0, experimentId: experiment.id, evalId, attempt, fingerprint: of.fingerprint };
    evals
      .get(evalId)
      ?.slots.push({ ...names, locator, result, tags: [], damaged: false, origin: decision.origin, reason: null });
    awaited.set(evalId, awaited.get(evalId)?.filter((other) => other !== slot) ?? []);
  }

  function advance(): void {
    const before = contest.pairs;
    for (let id = contest.next; id !== undefined && !awaited.get(id)?.length; id = contest.next)
      contest.take(evals.get(id) as EvalSlots);
    if (contest.pairs > before) advanced();
  }

  for (const slot of [...awaited.values()].flat()) {
    // Rates keep a slot's first result, so a retry has nothing to tell the test.
    const known = slot.first ?? (slot.decision.origin === "executed" ? undefined : slot.earlier);
    if (known) fill(slot, known);
  }
  advance();

  return {
    order: (due) => due.toSorted((a, b) => placeOf(a.of.entry.id) - placeOf(b.of.entry.id) || a.attempt - b.attempt),
    allows({ evalId }) {
      if (contest.conclusion === "worse") return "stop";
      if (watched.has(evalId)) return "start";
      if (contest.conclusion === "no-worse") return "stop";
      const ahead = Math.ceil(lookAhead(contest.progress, concurrency) / config.attempts);
      return contest.next === undefined || placeOf(evalId) < contest.pairs + ahead ? "start" : "wait";
    },
    finished({ evalId, attempt, locator }, result: AttemptResult) {
      const slot = awaited.get(evalId)?.find((each) => each.attempt === attempt);
      if (slot) fill(slot, { locator, result });
      advance();
    },
  };
}
