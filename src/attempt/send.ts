import type { TurnRecord } from "../model/attempt.ts";
import { UserError } from "../model/errors.ts";
import { contentHash } from "../model/hash.ts";
import type { TurnInput } from "../model/turn.ts";
import type { Site } from "../project/call-site.ts";
import type { SeenTurn } from "../scoring/scope.ts";
import type { Assertions } from "./assertions.ts";
import type { Attempt } from "./attempt.ts";
import { AgentCall } from "./call-agent.ts";
import type { Conversation } from "./conversation.ts";
import { testWork } from "./pending-work.ts";
import { errorOfUnanswered, recordedTurn } from "./replay.ts";
import type { AttemptSandbox } from "./sandbox.ts";
import { snapshot } from "./snapshot.ts";

/** What the sessions of one test share. */
export interface Stage {
  readonly attempt: Attempt;
  readonly assertions: Assertions;
  readonly sandbox: AttemptSandbox;
  sessions: number;
}

/** Makes one turn and records it. Any fault on the way errors the attempt, whether or not the test catches it. */
export async function sendTurn(
  stage: Stage,
  conversation: Conversation,
  input: TurnInput,
  at: Site,
  timeoutMs = stage.attempt.plan.definition.agentTimeoutMs ?? stage.attempt.plan.experiment.agentTimeoutMs,
): Promise<SeenTurn> {
  const { attempt, sandbox } = stage;
  attempt.requireUngraded("send()");
  attempt.signal.throwIfAborted();
  if (conversation.sending) {
    const fix = "Await each send. For conversations side by side, use t.newSession().";
    throw attempt.fail(
      new UserError("send() was called while the send before it was still running.", {
        code: "missing-await",
        fix,
        at: at(),
      }),
    );
  }
  const record: TurnRecord = {
    session: conversation.index,
    input: recordedInput(input, conversation),
    status: "unfinished",
    events: [],
    startMs: attempt.clock.now(),
    durationMs: 0,
  };
  const index = attempt.turnRecords.push(record) - 1;
  conversation.sending = true;
  try {
    if (isReplayed(attempt)) await replay(stage, conversation, record, index);
    else {
      const call = new AgentCall(attempt, conversation, record, index, timeoutMs);
      const send = (): Promise<void> => call.run(input, sandbox.forAgent);
      await testWork.run(undefined, () => sandbox.duringSend(send, { index, signal: call.signal }));
    }
    attempt.signal.throwIfAborted();
  } catch (error) {
    throw attempt.signal.aborted ? attempt.signal.reason : attempt.fail(error, at());
  } finally {
    conversation.sending = false;
  }

  const turn = conversation.add(record, at, input.files);
  attempt.turns.push(turn);
  return turn;
}

/** A larger file is recorded by its hash alone. This is 8 MiB, in base64. */
const MAX_KEPT = (8 * 1024 * 1024 * 4) / 3 + 4;

function recordedInput(
  { text, data, files, responses }: TurnInput,
  { earlier, turns }: Conversation,
): TurnRecord["input"] {
  return {
    text,
    data: snapshot(data),
    files: files?.map(({ dataBase64, ...file }) => ({
      ...file,
      hash: contentHash(dataBase64),
      dataBase64: dataBase64.length <= MAX_KEPT ? dataBase64 : undefined,
    })),
    history: turns.length === 0 ? earlier : undefined,
    responses,
  };
}

/** Recorded turns answer its sends, and no agent is set up or called. */
export function isReplayed({ job, plan }: Attempt): boolean {
  return job.replay !== undefined || plan.options.mode === "replay";
}

async function replay(
  { attempt, sandbox }: Stage,
  conversation: Conversation,
  record: TurnRecord,
  index: number,
): Promise<void> {
  const { turn, place } = recordedTurn(attempt.job, record, conversation.turns.length);
  Object.assign(record, snapshot(turn), { startMs: record.startMs, traceId: undefined });
  conversation.capture(turn.sessionId);
  attempt.emit({ type: "turn", index, turn: record });
  if (turn.status === "unfinished") throw errorOfUnanswered(turn, attempt.job);
  await sandbox.replaySend(place);
}
