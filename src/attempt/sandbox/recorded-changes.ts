import type { TurnChanges } from "../../model/workspace.ts";
import type { Job } from "../../protocol/messages.ts";
import { unmask } from "../../secrets/mask.ts";
import { cannotReplay } from "../replay.ts";

/** What the recorded send at `place` changed, or the `handover` that followed it, with its secrets restored. */
export function recordedChanges(job: Job, place: number, handover?: string): TurnChanges {
  const recorded = job.replay?.changes?.findLast((changes) => changes.turn === place && changes.handover === handover);
  if (!recorded || recorded.incomplete) {
    const what = handover
      ? "the artifacts that the task asks for, from its environment as it is now, were"
      : `what send ${place + 1} did in the sandbox was`;
    throw cannotReplay(`${what} not stored${recorded ? `, since ${recorded.incomplete}` : ""}.`, job);
  }
  return unmask(recorded, (name) => {
    throw cannotReplay(`send ${place + 1} wrote the secret ${name} to a file, and it is not known now.`, job);
  });
}
