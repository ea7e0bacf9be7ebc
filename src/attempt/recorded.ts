// Sessions that start from a log: one that is graded as it stands, and one that the agent carries on.
import type { TurnRecord } from "../model/attempt.ts";
import { UserError } from "../model/errors.ts";
import { parse } from "../model/parse.ts";
import { EvidenceCoverage } from "../model/turn.ts";
import type { Site } from "../project/call-site.ts";
import type { Attempt } from "./attempt.ts";
import type { Conversation, Message } from "./conversation.ts";
import type { LoggedTurn } from "./logged/read.ts";
import { snapshot } from "./snapshot.ts";

export interface RecordedOptions {
  /** What the log holds in full, such as `{ actions: "complete" }` for one that has no tool call because none was made. */
  evidenceCoverage?: EvidenceCoverage;
}

/** The readers load on first use, and `require` does that without making the test wait. */
function readLog(log: unknown, caller: string): LoggedTurn[] {
  return (require("./logged/read.ts") as typeof import("./logged/read.ts")).readLog(log, caller);
}

export function addRecordedTurns(
  attempt: Attempt,
  conversation: Conversation,
  log: unknown,
  options: RecordedOptions,
  at: Site,
): void {
  const declared = parse(EvidenceCoverage, options.evidenceCoverage ?? {}, "t.recorded()", { code: "bad-argument" });
  const turns = readLog(log, "t.recorded()");
  // With no answer to it, a last message would leave an empty reply, on which every `excludes` passes.
  const last = turns.at(-1);
  if (last?.events.length === 0 && last.unread.length === 0 && !last.answered) turns.pop();
  if (turns.every(({ events }) => events.length === 0)) {
    throw new UserError("t.recorded() found nothing that an agent said or did.", {
      code: "no-expectation",
      fix: "Check that the log has an assistant's message or tool call.",
    });
  }
  // Many applications log only what was said, so a log with no tool call at all does not prove that there was none.
  const listsCalls = turns.some(({ events }) => events.some(({ type }) => type === "action.called"));
  for (const { text, events, usage, unread, hidesFailures } of turns) {
    const seen = listsCalls && unread.length === 0 ? "complete" : "partial";
    const record: TurnRecord = {
      session: conversation.index,
      input: { text },
      status: "completed",
      events: snapshot(events),
      usage,
      coverage: { events: seen, actions: seen, ...declared },
      logged: true,
      hidesFailures,
      startMs: attempt.clock.now(),
      durationMs: 0,
    };
    attempt.emit({ type: "turn", index: attempt.turnRecords.push(record) - 1, turn: record });
    attempt.turns.push(conversation.add(record, at));
  }
  const unread = [...new Set(turns.flatMap((turn) => turn.unread))].join(", ");
  if (!unread) return;
  const message = `t.recorded() does not know these parts, so some tool calls may be missing: ${unread}.`;
  attempt.diagnostic({ code: "log-partly-read", level: "warning", message });
}

/** What was said in a log, as `ctx.session.history()` gives it. */
export function historyOf(log: unknown): Message[] {
  return readLog(log, "newSession()").flatMap(({ text, events }) => [
    ...(text ? [{ role: "user", text } as const] : []),
    ...events.flatMap((event) => (event.type === "message" ? [{ role: event.role, text: event.text }] : [])),
  ]);
}
