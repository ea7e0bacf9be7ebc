// Under `--replay`, a check that had missed may pass on another value. The eval may now take a better value from the
// turns. Or the value is from the world, such as a database, which no agent has touched this time. Only a live run can tell.
import { mask } from "../secrets/mask.ts";
import { type Assertions, JudgeHandle } from "./assertions.ts";

/** A check that passes keeps only so much of its value. */
const COMPARED_LENGTH = 200;

/** Warns of such a check, and keeps the attempt from being carried. */
export function checkReplayedMisses({ attempt, evaluated }: Assertions): void {
  const misses = attempt.job.replay?.misses ?? [];
  const start = (text = ""): string => mask(text).slice(0, COMPARED_LENGTH);
  for (const handle of misses.length > 0 ? evaluated : []) {
    const now = handle.record();
    // One with a kind reads the turns or the recorded workspace.
    if (now?.outcome !== "passed" || now.kind || handle instanceof JudgeHandle) continue;
    const before = misses.filter(({ name }) => name === mask(now.name));
    if (before.length === 0 || before.some(({ received }) => start(received) === start(now.received))) continue;
    const stillMisses = evaluated.filter(
      (each) => each.record()?.name === now.name && each.record()?.outcome === "failed",
    );
    if (stillMisses.length >= before.length) continue;
    const message =
      `${now.name} had missed, and passes on another value without the agent. ` +
      "Such a replay is not carried, so the next run checks it with the agent.";
    attempt.isUnconfirmed = true;
    attempt.warn("replay-unconfirmed", message);
    return;
  }
}
