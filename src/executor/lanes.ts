// A lane is one unit of concurrency. The supervisor puts several jobs in one when they are so quick that a round trip
// for each would be most of the work.
import { Attempt, type Supervisor } from "../attempt/attempt.ts";
import { TEARDOWN_MS } from "../attempt/hooks.ts";
import { nextTurn, runAttempt } from "../attempt/lifecycle.ts";
import type { Evidence } from "../model/attempt.ts";
import { EVIDENCE_KINDS, type EvidenceText } from "../model/evidence.ts";
import { FINISHED, type Job, LANE_MS } from "../protocol/messages.ts";
import { stringify } from "../text/json.ts";
import { flush, hold, release, tell } from "./channel.ts";
import type { PlanOf } from "./plans.ts";

interface Lane {
  waiting: Job[];
  attempt?: Attempt;
}

/** Jobs that have waited this long in a lane go back to the supervisor, since another lane may be free. */
const MAX_WAIT_MS = 1.5 * LANE_MS;
/** A result that took no money and less time than this may wait for company. Any other is sent at once. */
const CHEAP_MS = 20;
const TICK_MS = 100;

const lanes = new Map<number, Lane>();
let started = 0;
let lastTick = performance.now();
let stalledBefore = 0;

/** For how long in all synchronous work has held the event loop. */
const stalledMs = (): number => stalledBefore + Math.max(0, performance.now() - lastTick - 2 * TICK_MS);

setInterval(() => {
  stalledBefore = stalledMs();
  lastTick = performance.now();
}, TICK_MS).unref();

export async function runLane(jobs: Job[], planOf: PlanOf, supervisor: Supervisor): Promise<void> {
  const id = jobs[0]?.locator ?? 0;
  const lane: Lane = { waiting: jobs };
  lanes.set(id, lane);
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
  lanes.delete(id);
  release();
}

async function runAndReport(attempt: Attempt, onIdle: () => void): Promise<void> {
  const { locator, timeoutMs } = attempt.job;
  const [number, hadCompany, stalledAtStart] = [++started, lanes.size > 1, stalledMs()];
  const { result, evidence } = await runAttempt(attempt, onIdle);
  if (attempt.cancelled) return tell({ type: "returned", locators: [locator] });
  if (attempt.error?.code === "timeout" && (hadCompany || started > number)) {
    if (stalledMs() - stalledAtStart > timeoutMs / 10) tell({ type: "stalled", locator });
  }
  hold(`${FINISHED}${locator}\t${JSON.stringify(result)}\t${piecesOf(evidence).join("\t")}`);
  if (result.verdict === "passed") attempt.reportedAsPassed();
  if (result.durationMs > CHEAP_MS || result.usage || result.judgeCostUSD !== undefined) flush();
}

function piecesOf(evidence: EvidenceText | Partial<Evidence>): EvidenceText {
  if (Array.isArray(evidence)) return evidence;
  return EVIDENCE_KINDS.map((kind) => (evidence as Partial<Evidence>)[kind]).map((piece) =>
    piece ? stringify(piece) : "",
  );
}

function giveBack(lane: Lane): void {
  if (lane.waiting.length > 0)
    tell({ type: "returned", locators: lane.waiting.splice(0).map(({ locator }) => locator) });
}

export function cancelLanes(): void {
  for (const lane of lanes.values()) {
    giveBack(lane);
    lane.attempt?.cancel();
  }
}

/** Times the lane's attempt out if that is due. Gives the time after which to ask again. */
export function overdue(id: number): number {
  const attempt = lanes.get(id)?.attempt;
  const left = attempt ? attempt.job.timeoutMs - attempt.clock.used() : 0;
  if (left > 0 && !attempt?.graded) return left;
  attempt?.timeOut();
  return TEARDOWN_MS;
}
