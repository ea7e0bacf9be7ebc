// A lane is one unit of concurrency. The supervisor puts several jobs in one when they are so quick that a round trip
// for each would be most of the work.

import { Attempt, type Supervisor } from "../attempt/attempt.ts";
import { TEARDOWN_MS } from "../attempt/hooks.ts";
import { nextTurn, runAttempt } from "../attempt/lifecycle.ts";
import { heldMs, joinLoop, leaveLoop, watchLoop } from "../platform/event-loop.ts";
import type { AttemptEvent } from "../protocol/attempt-events.ts";
import { BEAT_MS, type Job, LANE_MS } from "../protocol/messages.ts";
import { flush, hold, release, tell } from "./channel.ts";
import { Crowding } from "./crowding.ts";
import type { PlanOf } from "./plans.ts";

interface Lane {
  waiting: Job[];
  attempt?: Attempt;
}

/** Jobs that have waited this long in a lane go back to the supervisor, since another lane may be free. */
const MAX_WAIT_MS = 1.5 * LANE_MS;
/** An attempt that has paid for nothing and is younger than this is cheap to make again, so its events may be batched. */
const CHEAP_MS = 100;
/** A turn that took longer than this may have asked a server through a synchronous call. */
const INSTANT_MS = 5;

const lanes = new Set<Lane>();
/** The attempts whose `started` has not been sent, because all that they have done is cheap. */
const unannounced = new Map<number, Attempt>();
/** The attempts that started since the event loop last turned, and so have not waited for any server. */
const fresh = new Set<Attempt>();
const crowding = new Crowding();
let given = 0;
let lastBeat = 0;

/** Sends an attempt's event at once, unless it is cheap enough to go with others and save a write. */
function emit(locator: number, event: AttemptEvent): void {
  const attempt = unannounced.get(locator);
  // With only one job here, a crash is final, and leaves no second try to tell what came before it.
  const cheap = attempt !== undefined && given > 1 && isFree(event, attempt) && attempt.clock.now() < CHEAP_MS;
  if (event.type === "finished") unannounced.delete(locator);
  else if (attempt && !cheap) announce(attempt);
  hold({ type: "attempt", locator, event });
  if (!cheap) flush();
}

function isFree(event: AttemptEvent, attempt: Attempt): boolean {
  if (event.type !== "turn") return event.type === "finished";
  return fresh.has(attempt) && !event.turn.usage && event.turn.durationMs < INSTANT_MS;
}

function announce({ job: { locator }, clock }: Attempt): void {
  unannounced.delete(locator);
  hold({ type: "attempt", locator, event: { type: "started", startedAt: clock.startedAt } });
}

export async function runLane(jobs: Job[], planOf: PlanOf, ask: Supervisor["ask"]): Promise<void> {
  const supervisor: Supervisor = {
    tell: (message) => (message.type === "attempt" ? emit(message.locator, message.event) : tell(message)),
    ask,
  };
  const lane: Lane = { waiting: jobs };
  lanes.add(lane);
  given += jobs.length;
  const timer = jobs.length > 1 ? setTimeout(() => giveBack(lane), MAX_WAIT_MS) : undefined;
  await nextTurn();

  let last: Promise<void> | undefined;
  for (let job = lane.waiting.shift(); job; job = lane.waiting.shift()) {
    const attempt = new Attempt(job, planOf(job), supervisor);
    lane.attempt = attempt;
    // The next request would otherwise wait behind every answer that came at the same time.
    await new Promise<void>((free, fail) => {
      last = runAndReport(attempt, free).then(free, fail);
    });
  }
  await last;
  clearTimeout(timer);
  lanes.delete(lane);
  release();
}

async function runAndReport(attempt: Attempt, onIdle: () => void): Promise<void> {
  const { locator } = attempt.job;
  unannounced.set(locator, attempt);
  if (fresh.add(attempt).size === 1) setImmediate(() => fresh.clear());
  crowding.noteStart();
  joinLoop(attempt);
  const { result, evidence } = await runAttempt(attempt, onIdle);
  leaveLoop(attempt);
  if (attempt.cancelled) {
    unannounced.delete(locator);
    return tell({ type: "returned", locators: [locator] });
  }
  emit(locator, { type: "finished", result, evidence });
  if (result.verdict === "passed") attempt.reportedAsPassed();
}

function giveBack(lane: Lane): void {
  if (lane.waiting.length > 0)
    tell({ type: "returned", locators: lane.waiting.splice(0).map(({ locator }) => locator) });
}

export function cancelLanes(): void {
  for (const lane of lanes) {
    giveBack(lane);
    lane.attempt?.cancel();
  }
}

const timeLeft = (attempt: Attempt): number => attempt.job.timeoutMs - attempt.clock.used();

function timeOutOverdue(): void {
  // Holds of unknown owner count against nobody, until they add up to more than all the attempts here may take.
  let allowedMs = 0;
  for (const { attempt } of lanes) allowedMs += attempt?.job.timeoutMs ?? 0;
  for (const { attempt } of lanes)
    if (attempt && (timeLeft(attempt) <= 0 || heldMs(attempt).byUnknown > allowedMs)) attempt.timeOut();
}

/** Tells the supervisor's watchdog that this process is not stuck. */
function beat(): void {
  const now = performance.now();
  if (now - lastBeat < BEAT_MS || lanes.size === 0) return;
  lastBeat = now;
  let leftMs = 0;
  for (const { waiting, attempt } of lanes) {
    const own = !attempt || attempt.signal.aborted || attempt.graded ? TEARDOWN_MS : timeLeft(attempt);
    leftMs = Math.max(leftMs, own, waiting[0]?.timeoutMs ?? 0);
  }
  const crowded = crowding.isCrowded(now) && lanes.size > 1;
  hold({ type: "alive", bytes: process.memoryUsage.rss(), leftMs, crowded });
  release();
}

watchLoop({
  tick() {
    timeOutOverdue();
    for (const attempt of unannounced.values()) if (attempt.clock.now() >= CHEAP_MS) announce(attempt);
    beat();
    release();
  },
  held(attempt, ms) {
    crowding.add(attempt, ms);
    // Attempts may take turns at holding the loop for long. One that is past its own time is no sign of life.
    if (timeLeft(attempt as Attempt) > 0) beat();
  },
});
