// A lane is one unit of concurrency. The supervisor puts several jobs in one when they are so quick that a round trip
// for each would be most of the work.

import type { Attempt, Supervisor } from "../attempt/attempt.ts";
import { TEARDOWN_MS } from "../attempt/hooks.ts";
import { nextTurn, runAttempt } from "../attempt/lifecycle.ts";
import { heldMs, joinLoop, leaveLoop, watchLoop } from "../platform/event-loop.ts";
import { BEAT_MS, type Job, LANE_MS } from "../protocol/messages.ts";
import { hold, sendHeld, tell } from "./channel.ts";
import { Crowding } from "./crowding.ts";
import { EventSender } from "./event-sender.ts";
import type { PlanOf } from "./plans.ts";

interface Lane {
  waiting: Job[];
  current?: EventSender;
}

/** Jobs that have waited this long in a lane go back to the supervisor, since another lane may be free. */
const MAX_WAIT_MS = 1.5 * LANE_MS;

const lanes = new Set<Lane>();
const crowding = new Crowding();
let jobsGiven = 0;
let lastBeat = 0;

export async function runLane(jobs: Job[], planOf: PlanOf, ask: Supervisor["ask"]): Promise<void> {
  const lane: Lane = { waiting: jobs };
  lanes.add(lane);
  jobsGiven += jobs.length;
  const timer = jobs.length > 1 ? setTimeout(() => giveBack(lane), MAX_WAIT_MS) : undefined;
  await nextTurn();
  if (crowding.handsOverLane(lanes.size)) giveBack(lane);

  let last: Promise<void> | undefined;
  for (let job = lane.waiting.shift(); job; job = lane.waiting.shift()) {
    // With only one job here, a crash is final, and leaves no second try to tell what came before it.
    const sender = new EventSender(job, planOf(job), ask, jobsGiven > 1);
    lane.current = sender;
    // The next attempt starts as soon as this one has run its last project code, and not once it is reported. Its
    // request would otherwise wait behind every answer that came at the same time.
    await new Promise<void>((free, fail) => {
      last = runAndReport(sender, free).then(free, fail);
    });
  }
  await last;
  clearTimeout(timer);
  lanes.delete(lane);
  sendHeld();
}

async function runAndReport(sender: EventSender, onIdle: () => void): Promise<void> {
  const { attempt } = sender;
  crowding.noteStart();
  joinLoop(attempt);
  const finished = await runAttempt(attempt, onIdle);
  leaveLoop(attempt);
  if (attempt.cancelled) return sender.giveBack();
  sender.emit(finished);
  if (finished.result.verdict === "passed") attempt.reportedAsPassed();
}

function giveBack(lane: Lane): void {
  if (lane.waiting.length > 0)
    tell({ type: "returned", locators: lane.waiting.splice(0).map(({ locator }) => locator) });
}

export function cancelLanes(): void {
  for (const lane of lanes) {
    giveBack(lane);
    lane.current?.attempt.cancel();
  }
}

const timeLeft = (attempt: Attempt): number => attempt.job.timeoutMs - attempt.clock.used();

function timeOutOverdue(): void {
  // Holds of unknown owner count against nobody, until they add up to more than all the attempts here may take.
  let allowedMs = 0;
  for (const { current } of lanes) allowedMs += current?.attempt.job.timeoutMs ?? 0;
  for (const { current } of lanes) {
    const attempt = current?.attempt;
    if (attempt && (timeLeft(attempt) <= 0 || heldMs(attempt).byUnknown > allowedMs)) attempt.timeOut();
  }
}

/** Tells the supervisor's watchdog that this process is not stuck. */
function beat(): void {
  const now = performance.now();
  if (now - lastBeat < BEAT_MS || lanes.size === 0) return;
  lastBeat = now;
  let leftMs = 0;
  for (const { waiting, current } of lanes) {
    const attempt = current?.attempt;
    const own = !attempt || attempt.signal.aborted || attempt.graded ? TEARDOWN_MS : timeLeft(attempt);
    leftMs = Math.max(leftMs, own, waiting[0]?.timeoutMs ?? 0);
  }
  const crowded = crowding.isCrowded(now) && lanes.size > 1;
  hold({ type: "alive", bytes: process.memoryUsage.rss(), leftMs, crowded });
  sendHeld();
}

watchLoop({
  tick() {
    timeOutOverdue();
    for (const { current } of lanes) current?.announceIfSlow();
    beat();
    sendHeld();
  },
  held(attempt, ms) {
    crowding.add(attempt, ms);
    // Attempts may take turns at holding the loop for long. One that is past its own time is no sign of life.
    if (timeLeft(attempt as Attempt) > 0) beat();
  },
});
