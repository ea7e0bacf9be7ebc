import type { CallItem, Execution, ExecutionItem, ExecutionTurn } from "../../analysis/attempt/execution.ts";
import type { ModelCallItem } from "../../analysis/attempt/model-calls.ts";
import { totalTokens } from "../../model/usage.ts";
import { formatCost, formatCount, formatDuration, plural } from "../../text/format.ts";
import { color } from "../color.ts";
import { CUT, hanging, limit, type Page, paragraphs } from "../layout.ts";
import { oneLine } from "../text.ts";
import { absent, attemptHeading, facts, valueText } from "./heading.ts";

/** A line to be drawn: a turn's title where it has no label. */
export type Entry = [label: string, text: string];

const MOST_ENTRIES = 120;
const MOST_LOGS = 30;

function callEntries({ type, name, input, output, status, resumed, startMs, durationMs }: CallItem): Entry[] {
  const times =
    durationMs === undefined ? "" : `  [at ${formatDuration(startMs ?? 0)}, took ${formatDuration(durationMs)}]`;
  const call = resumed ? `${name}, called in an earlier turn` : `${name} ${valueText(input)}`.trimEnd();
  const result = status === "pending" ? "no result in this turn" : valueText(output);
  return [
    [type, call + times],
    [`  ${status === "completed" ? "result" : status}`, result],
  ];
}

function itemEntries(item: ExecutionItem): Entry[] {
  switch (item.type) {
    case "message":
      return [[item.role, item.text]];
    case "thinking":
      return [["thinking", item.text]];
    case "tool":
    case "subagent":
      return callEntries(item);
    case "input.requested": {
      const { id, action, input, prompt, options } = item.request;
      const subject = prompt ?? (action ? `${action} ${valueText(input)}` : id);
      return [["asks", `${subject}${options ? ` [${options.map((option) => option.id).join(" / ")}]` : ""}`]];
    }
    case "skill.loaded":
      return [["skill", item.skill]];
    case "compaction":
      return [["compaction", item.reason ?? ""]];
    case "error":
      return [["error", item.message]];
  }
}

export function turnEntries(turn: ExecutionTurn, index: number, manySessions: boolean): Entry[] {
  const { input, session, status, retries, durationMs, items, data } = turn;
  const title = facts(
    `Turn ${index + 1}`,
    manySessions && `session ${session + 1}`,
    turn.timedOut ? "stopped at its time limit" : status,
    turn.reusedCalls
      ? `${plural(turn.reusedCalls, "model answer")} reused`
      : turn.logged
        ? "from a log"
        : formatDuration(durationMs),
    Boolean(retries) && `retried ${plural(retries ?? 0, "time")}`,
  );
  const given = (label: string, value: unknown): Entry[] => (value === undefined ? [] : [[label, valueText(value)]]);
  return [
    ["", title],
    ...(input.history ?? []).map(({ role, text }): Entry => ["earlier", `${role}: ${text}`]),
    ...(input.responses?.map(({ optionId, text }): Entry => ["answer", optionId ?? text ?? ""]) ??
      given("user", input.text)),
    ...given("  data", input.data),
    ...(input.files ?? []).map(({ filename, mimeType, dataBase64 }): Entry => {
      const size = dataBase64 !== undefined && plural(Buffer.byteLength(dataBase64, "base64"), "byte");
      return ["  file", `${filename} (${facts(mimeType, size)})`];
    }),
    ...items.flatMap(itemEntries),
    ...given("data", data),
    ...given("error", turn.error?.message),
  ];
}

export function modelCallEntries(call: ModelCallItem, index: number): Entry[] {
  const { turn, usage, reused, durationMs, firstTokenMs, prompt, events, error } = call;
  const title = facts(
    `Model call ${index + 1}`,
    turn === undefined ? "no turn" : `turn ${turn + 1}`,
    reused && "reused",
    usage?.model ?? call.model,
    usage && `${formatCount(totalTokens(usage) - usage.outputTokens)} in, ${formatCount(usage.outputTokens)} out`,
    usage && !reused && formatCost(usage.costUSD),
    durationMs !== undefined && formatDuration(durationMs),
    firstTokenMs !== undefined && `first token ${formatDuration(firstTokenMs)}`,
  );
  const answer = events.flatMap((event): Entry[] => {
    if (event.type === "action.called") return [["calls", `${event.name} ${valueText(event.input)}`.trimEnd()]];
    return "callId" in event ? [] : itemEntries(event);
  });
  return [
    ["", title],
    // What the model said itself is shown with the call that it answered.
    ...prompt
      .filter(({ role }) => index === 0 || role !== "assistant")
      .map(({ role, text }): Entry => [`> ${oneLine(role, 8)}`, text]),
    ...answer,
    ...(error === undefined ? [] : [["error", error] satisfies Entry]),
  ];
}

/** The middle of a long list goes, since the cause of a failure tends to lie near its end. */
export function draw(entries: Entry[], most: number, page: Page): string[] {
  const shown = Math.min(entries.length, most);
  const height = limit(page, shown <= 20 ? 10 : shown <= 60 ? 4 : 2);
  const lines = (some: Entry[]): string[] =>
    some.flatMap(([label, text]) => {
      if (label === "") return hanging("", text, page.width).map(color.bold);
      const paint = /failed|error|stderr/.test(label) ? color.red : color.dim;
      return hanging(`  ${paint(label.padEnd(11))}`, text, page.width, height);
    });
  if (entries.length <= most) return lines(entries);
  const gap = color.dim(`  … ${plural(entries.length - most, "step")} ${CUT}`);
  return [...lines(entries.slice(0, most / 3)), gap, ...lines(entries.slice((-2 * most) / 3))];
}

export function executionPage(data: Execution, page: Page): string[] {
  const { turns, modelCalls, logs, evidence } = data;
  const manySessions = new Set(turns.map(({ session }) => session)).size > 1;
  const logged = logs.map(({ stream, text }): Entry => [stream, text]);
  return paragraphs(
    attemptHeading(data, page),
    absent(
      evidence.turns === "recorded" && turns.length === 0 ? "unavailable" : evidence.turns,
      "no turn was recorded.",
      page,
    ),
    draw(
      turns.flatMap((turn, index) => turnEntries(turn, index, manySessions)),
      limit(page, MOST_ENTRIES),
      page,
    ),
    draw(modelCalls.flatMap(modelCallEntries), limit(page, MOST_ENTRIES), page),
    logs.length > 0 ? [color.bold("Logs"), ...draw(logged, limit(page, MOST_LOGS), page)] : [],
  );
}
