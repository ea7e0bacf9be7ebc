// An attempt's journal, read as it grows.
import type { JudgeCall } from "../../model/attempt.ts";
import type { AttemptEvent } from "../../protocol/attempt-events.ts";
import { parseIfSound } from "../../store/db/intact.ts";
import { pieceOf } from "../../store/read/evidence.ts";
import { journalOf, turnEventsOf } from "../../store/read/journal.ts";
import { callPairer, type ExecutionTurn } from "./execution.ts";
import { type ModelCallItem, modelCallReader } from "./model-calls.ts";
import type { OpenAttempt } from "./open.ts";
import type { AttemptSummary } from "./summary.ts";

/** The data of each line of `show @locator --follow --json`. */
export type Followed =
  | { type: "turn"; index: number; turn: ExecutionTurn }
  | { type: "model-call"; index: number; call: ModelCallItem }
  | { type: "judge-answer"; index: number; call: JudgeCall }
  | { type: "damaged" }
  /** Its process was lost, and what follows is another try. */
  | { type: "restarted" }
  | { type: "end"; summary: AttemptSummary };

const FOLLOWED: ReadonlySet<string> = new Set(["turn", "model-call", "judge-answer"]);

function eventReader(): (event: AttemptEvent | undefined) => Followed {
  const pair = callPairer();
  const readCall = modelCallReader();
  let calls = 0;
  return (event) => {
    if (event?.type === "turn") return { ...event, turn: pair(event.turn) };
    if (event?.type === "model-call") return { type: event.type, index: calls++, call: readCall(event.call) };
    return event?.type === "judge-answer" ? event : { type: "damaged" };
  };
}

/** Gives a function that takes the attempt as it is now, and returns what has happened since it was last called. */
export function follower(): (attempt: Pick<OpenAttempt, "store" | "locator">) => Followed[] {
  let read = eventReader();
  let last = 0;
  return ({ store, locator }) => {
    const entries = journalOf(store, locator);
    // An attempt that was stored all at once may have its turns in its own row.
    const hasOwn = last === 0 && !entries.some(({ type }) => type === "turn");
    const own = hasOwn ? (pieceOf(() => turnEventsOf(store, locator)).value ?? [undefined]) : [];
    // The events of a lost try move to another locator.
    const restarted = last > 0 && !entries.some(({ position }) => position === last);
    if (restarted) [read, last] = [eventReader(), 0];
    const news = entries.filter(({ position, type }) => position > last && FOLLOWED.has(type));
    last = entries.at(-1)?.position ?? last;
    const followed = [...news.map(({ json }) => parseIfSound<AttemptEvent>(json)), ...own].map(read);
    return restarted ? [{ type: "restarted" }, ...followed] : followed;
  };
}
