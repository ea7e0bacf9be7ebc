// Finds text in attempts' transcripts.
import type { Store } from "../../store/db/connection.ts";
import { evidenceOf } from "../../store/read/evidence.ts";
import type { Results } from "../results.ts";
import { type ExecutionItem, pairCalls } from "./execution.ts";
import { modelCallsOf } from "./model-calls.ts";
import { type AttemptSummary, attemptSummary } from "./summary.ts";

export interface Hit {
  /** The index of its turn. Null for a log line, and for a model call that has none. */
  turn: number | null;
  /** Such as `user`, `assistant`, `tool lookup`, `model call 3` or `stdout`. */
  where: string;
  /** The first match in that text, and what lies around it. */
  before: string;
  match: string;
  after: string;
}

/** The data of `show --grep`. */
export interface Search {
  text: string;
  /** How many attempts were searched, and how many of them have a transcript that is damaged. */
  searched: number;
  damaged: number;
  attempts: (AttemptSummary & { hits: Hit[] })[];
}

const CONTEXT = 80;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's codes start with one
const COLOUR = /\x1b\[[\d;]*m/g;

/** The strings inside a value, rather than its JSON, in which quotes and line breaks are escaped. */
function wordsOf(value: unknown): string {
  if (typeof value !== "object" || value === null) return value === undefined ? "" : String(value);
  const parts = Array.isArray(value) ? value : Object.entries(value).map(([key, item]) => `${key}: ${wordsOf(item)}`);
  return parts.map(wordsOf).join(", ");
}

function passageOf(item: ExecutionItem): [where: string, value: unknown] {
  if (item.type === "message") return [item.role, item.text];
  if ("callId" in item)
    return [`${item.type} ${item.name}`, [item.name, item.input, item.output].filter((part) => part !== undefined)];
  const { type, ...rest } = item;
  return [type, Object.values(rest)];
}

/** The text is taken as it is, in any case, with accents composed or not, and through a terminal's colours. */
export function searchAttempt(store: Store, locator: number, text: string): { hits: Hit[]; damaged: boolean } {
  const pattern = new RegExp(RegExp.escape(text.normalize()), "iu");
  const hits: Hit[] = [];
  function search(turn: number | null, where: string, value: unknown): void {
    const words = wordsOf(value).replace(COLOUR, "").normalize();
    const found = pattern.exec(words);
    if (!found) return;
    const { index, 0: match } = found;
    const before = words.slice(Math.max(0, index - CONTEXT), index).toWellFormed();
    const after = words.slice(index + match.length, index + match.length + CONTEXT).toWellFormed();
    hits.push({ turn, where, before, match, after });
  }

  const read = evidenceOf(store, locator);
  const [turns, logs, calls] = [read("turns"), read("logs"), modelCallsOf({ store, locator })];
  for (const [index, { input, items, data }] of pairCalls(turns.value ?? []).entries()) {
    search(index, "user", [input.history, input.text, input.data, input.responses].filter(Boolean));
    for (const item of items) search(index, ...passageOf(item));
    search(index, "data", data);
  }
  for (const [index, { turn, prompt, events, error }] of (calls.value ?? []).entries()) {
    const said = events.map(({ type: _, ...event }) => ("text" in event ? event.text : event));
    search(turn ?? null, `model call ${index + 1}`, [...prompt.map((message) => message.text), ...said, error]);
  }
  for (const line of logs.value ?? []) search(null, line.stream, line.text);
  return { hits, damaged: [turns, logs, calls].some(({ state }) => state === "invalid") };
}

export function searchResults(all: readonly Results[], text: string): Search {
  const found: Search = { text, searched: 0, damaged: 0, attempts: [] };
  for (const { store, evals } of all) {
    for (const slot of evals.flatMap(({ slots }) => slots)) {
      for (const attempt of slot.first ? [slot.first, slot] : [slot]) {
        const { hits, damaged } = searchAttempt(store, attempt.locator, text);
        found.searched++;
        found.damaged += Number(damaged);
        if (hits.length > 0) found.attempts.push({ ...attemptSummary(attempt), hits });
      }
    }
  }
  return found;
}
