import { messageOf, UserError } from "../../model/errors.ts";
import type { AgentEvent } from "../../model/events.ts";
import type { Usage } from "../../model/turn.ts";
import { addUsage } from "../../model/usage.ts";
import { written } from "../../scoring/finding.ts";
import { requireAwaited } from "../../scoring/matcher.ts";
import { clip } from "../../secrets/mask.ts";
import { decodeJson } from "../../tracing/decode-json.ts";
import { readStep } from "./atif.ts";
import { type Entry, fieldsOf } from "./entries.ts";
import { readMessage } from "./messages.ts";
import { readSpans } from "./spans.ts";

/** A user's message in a log, and all that the agent did until the next one. */
export interface LoggedTurn {
  /** Empty where the agent spoke first. */
  text: string;
  /** Empty for a last message that was never answered. */
  events: AgentEvent[];
  /** The model answered, if only with empty text. */
  answered?: true;
  /** Absent unless the log gives it for every answer of the model. */
  usage: Usage | undefined;
  /** The kinds of part that could not be read. */
  unread: string[];
  /** It has a tool's result in a format that cannot say that a call failed. */
  hidesFailures?: true;
}

const FORMATS = "Pass a list of OpenAI, Anthropic, AI SDK or LangChain messages, an ATIF trajectory, or GenAI spans.";

/** A logged conversation, in any format that is known, as turns. `caller` names what was given it, in an error. */
export function readLog(log: unknown, caller: string): LoggedTurn[] {
  requireAwaited(caller, log);
  const turns: LoggedTurn[] = [];
  let answers = 0;
  let openCalls = 0;
  for (const entry of entriesOf(log, caller)) {
    const isUser = entry.type === "message" && entry.role === "user";
    let turn = turns.at(-1);
    if (!turn || (isUser && turn.events.length + answers > 0)) {
      turn = { text: "", events: [], usage: undefined, unread: [] };
      turns.push(turn);
      answers = 0;
    }
    if (entry.type === "action.called") openCalls++;
    else if (entry.type === "action.result" && openCalls > 0) openCalls--;
    else if (entry.type === "action.result") turn.unread.push("a tool's result with no call");

    if (isUser) turn.text += `${turn.text && "\n\n"}${entry.text}`;
    else if (entry.type === "unread") turn.unread.push(entry.what);
    else if (entry.type === "status-unknown") turn.hidesFailures = true;
    else if (entry.type !== "answered") turn.events.push(entry);
    else if (answers++ === 0) Object.assign(turn, { usage: entry.usage, answered: true });
    else turn.usage = turn.usage && entry.usage && addUsage(turn.usage, entry.usage);
  }
  return turns;
}

function entriesOf(log: unknown, caller: string): Entry[] {
  const refusal = (what: string, value: unknown): UserError =>
    new UserError(`${caller} cannot read ${what}: ${clip(written(value), 200)}`, {
      code: "no-expectation",
      fix: FORMATS,
    });
  const { messages, steps, resourceSpans, continued_trajectory_ref } = fieldsOf(log);
  if (resourceSpans) return readSpans(exportedSpans(log, caller));
  const items = messages ?? steps ?? log;
  if (!Array.isArray(items)) throw refusal("what it was given", log);
  if (items.some((item) => fieldsOf(item).attributes)) return readSpans(items);
  const entries = items.flatMap((item, index) => {
    const read = steps ? readStep(item) : readMessage(item);
    if (!read) throw refusal(`${steps ? "step" : "message"} ${index + 1}`, item);
    return read;
  });
  return continued_trajectory_ref ? [...entries, { type: "unread", what: "the trajectory's continuation" }] : entries;
}

function exportedSpans(log: unknown, caller: string): readonly unknown[] {
  try {
    return decodeJson(Buffer.from(JSON.stringify(log))).spans;
  } catch (error) {
    throw new UserError(`${caller} cannot read these spans: ${messageOf(error)}`, {
      code: "no-expectation",
      fix: FORMATS,
    });
  }
}
