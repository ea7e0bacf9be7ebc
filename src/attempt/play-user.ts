import * as z from "zod";
import type { JudgeCall } from "../model/attempt.ts";
import { UserError } from "../model/errors.ts";
import { contentHash } from "../model/hash.ts";
import { parse, strict } from "../model/parse.ts";
import { chat } from "../scoring/judge/chat.ts";
import { asJudgeFault } from "../scoring/judge/judge.ts";
import { FREE } from "../scoring/judge/requests.ts";
import { resolveJudge } from "../scoring/judge/settings.ts";
import { type Move, readMove, userPrompt } from "../scoring/judge/simulated-user.ts";
import { unmask } from "../secrets/mask.ts";
import type { Attempt } from "./attempt.ts";
import type { Conversation } from "./conversation.ts";
import { judgeIo, recordJudgeCall } from "./judge-io.ts";
import { cannotReplay } from "./replay.ts";
import { isReplayed } from "./send.ts";
import type { Session } from "./session.ts";
import type { SimulatedConversation, SimulatedUser } from "./simulate-user.ts";
import type { TurnResult } from "./turn-result.ts";

const User = strict({ goal: z.string().trim().min(1), persona: z.string().optional(), maxTurns: z.int().positive() });

/** A move as it is recorded, with a hash of the goal and persona that made it. */
type Line = Move & { role: string };

export async function playUser(
  attempt: Attempt,
  session: Session,
  conversation: Conversation,
  user: SimulatedUser,
): Promise<SimulatedConversation> {
  const { goal, persona, maxTurns } = parse(User, user, "simulateUser()", { code: "no-expectation" });
  const { mode } = attempt.plan.options;
  // A solution stands in for the agent, and there is nobody to talk to.
  if (mode === "validate") return { outcome: "achieved", turns: [await session.send(goal)] };
  const role = contentHash(JSON.stringify([goal, persona]));

  async function nextMove(): Promise<Move> {
    const recorded = isReplayed(attempt) && recordedMove(attempt, conversation.index, role);
    if (recorded) return recorded;
    if (mode === "replay") throw cannotReplay("the simulated user's next line was not recorded.", attempt.job);
    const { text, images } = userPrompt(goal, persona, conversation.turns);
    const read = (answer: string, call: JudgeCall): Move => {
      const line: Line = { ...readMove(answer, text, conversation.turns), role };
      call.line = { session: conversation.index, answer: JSON.stringify(line) };
      return line;
    };
    try {
      return await chat(
        { name: "simulateUser", text, images, read },
        resolveJudge(attempt.plan.judge, attempt.plan.options.offline),
        await judgeIo(attempt),
      );
    } catch (error) {
      throw error instanceof UserError ? asJudgeFault(error) : error;
    }
  }

  const turns: TurnResult[] = [];
  for (;;) {
    const move = await nextMove();
    if (move.status !== "continue") return { outcome: move.status, reason: move.reason, turns };
    if (turns.length === maxTurns) return { outcome: "max-turns", turns };
    turns.push(await session.send(move.message));
    // Read from the record, since reading a turn's `status` would count as the test having checked it.
    const status = conversation.turns.at(-1)?.record.status;
    if (status === "waiting" || status === "failed") return { outcome: status, turns };
  }
}

function recordedMove(attempt: Attempt, session: number, role: string): Move | undefined {
  const { job, judgeCalls, clock } = attempt;
  const isOwn = ({ line }: JudgeCall): boolean => line?.session === session;
  const recorded = job.replay?.judge.filter(isOwn)[judgeCalls.filter(isOwn).length];
  if (!recorded?.line) return undefined;
  const line = unmask<Line>(JSON.parse(recorded.line.answer), (name) => {
    throw cannotReplay(`the simulated user said the secret ${name}, which is not known now.`, job);
  });
  if (line.role !== role) throw cannotReplay("the simulated user's goal or persona has changed.", job);
  recordJudgeCall(attempt, { ...recorded, usage: FREE, reused: true, startMs: clock.now(), durationMs: 0 });
  return line;
}
