import type { TurnRecord } from "../model/attempt.ts";
import { UserError } from "../model/errors.ts";
import { unknownCause } from "../model/outside.ts";
import type { Job } from "../protocol/messages.ts";
import { firstDifference } from "../scoring/difference.ts";
import { maskedJson } from "../secrets/content.ts";
import { unmask } from "../secrets/mask.ts";

export function cannotReplay(why: string, { experimentId, evalId }: Job): UserError {
  return new UserError(`Cannot replay: ${why}`, {
    code: "replay-mismatch",
    fix: `Record it afresh with: niceeval exp ${experimentId} ${evalId} --rerun all`,
  });
}

/** A file is compared by its hash, since its bytes may be masked or not kept. */
function withoutBytes(input: TurnRecord["input"]): TurnRecord["input"] {
  return { ...input, files: input.files?.map(({ filename, hash }) => ({ filename, hash, mimeType: "" })) };
}

/** The recorded answer to a session's send number `position`, with its secrets restored, and its place among all sends. */
export function recordedTurn(
  job: Job,
  sent: Pick<TurnRecord, "session" | "input">,
  position: number,
): { turn: TurnRecord; place: number } {
  if (!job.replay) throw cannotReplay("no attempt of this eval was recorded.", job);
  const which = `send ${position + 1}${sent.session > 0 ? ` of session ${sent.session + 1}` : ""}`;
  const recorded = job.replay.turns.filter(({ session }) => session === sent.session)[position];
  const { input } = JSON.parse(maskedJson({ input: withoutBytes(sent.input) }));
  if (!recorded) throw cannotReplay(`${which}, ${JSON.stringify(input.text)}, was not recorded.`, job);
  const difference = firstDifference(withoutBytes(recorded.input), input, "input");
  if (difference)
    throw cannotReplay(
      `${which} differs from the recorded one. ${difference.replace(": expected", ": recorded")}`,
      job,
    );
  const answer = unmask({ ...recorded, input: undefined }, (name) => {
    throw cannotReplay(`the answer to ${which} held the secret ${name}, which is not known now.`, job);
  });
  return { turn: { ...answer, input: sent.input }, place: job.replay.turns.indexOf(recorded) };
}

/** A send that the agent never answered is counted as it was then, or a replay would turn a miss into unknown. */
export function errorOfUnanswered(turn: TurnRecord, job: Job): UserError {
  const { error } = turn;
  const { message, fix } = cannotReplay(`the agent never answered.${error ? ` ${error.message}` : ""}`, job);
  const outside = error && unknownCause({ outcome: { assertions: [], error }, turns: [turn] });
  return new UserError(message, { code: "replay-unanswered", fix, outside });
}
