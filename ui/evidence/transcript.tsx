import type { ComponentChildren, VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { CallItem, ExecutionItem, ExecutionTurn } from "../../src/analysis/attempt/execution.ts";
import type { AttemptPage } from "../../src/analysis/pages/attempt.ts";
import { formatCost, formatDuration } from "../../src/text/format.ts";
import { matcher, wordsOf } from "../parts/filters.tsx";
import { Empty } from "../parts/layout.tsx";
import { Media } from "../parts/media.tsx";
import { asText, Fields, SearchWords, Text } from "../parts/text.tsx";
import { useToggles } from "../parts/toggles.ts";
import { Badge, Mark, type State } from "../parts/verdict.tsx";
import { Virtual } from "../parts/virtual.tsx";
import { useParam } from "../shell/route.ts";
import { Missing } from "./missing.tsx";

type Entry =
  | ExecutionItem
  | { type: "turn"; number: number; turn: Omit<ExecutionTurn, "items" | "input"> }
  | ({ type: "sent" } & ExecutionTurn["input"])
  | { type: "history"; role: string; text: string }
  | { type: "data"; data: unknown };

const CALL_STATES: Record<CallItem["status"], State> = {
  completed: "passed",
  failed: "failed",
  rejected: "skipped",
  pending: "not-recorded",
};

/** A call that waited, as for an approval, is recorded again in the turn that has its result. It is shown only there. */
function callsFinishedLater(turns: ExecutionTurn[]): Set<ExecutionItem> {
  const pending = new Map<string, CallItem[]>();
  const finished = new Set<ExecutionItem>();
  for (const { session, items } of turns) {
    for (const item of items) {
      if (!("callId" in item)) continue;
      const key = `${session} ${item.type} ${item.callId}`;
      const waiting = pending.get(key) ?? [];
      const earlier = item.resumed && waiting.pop();
      if (earlier) finished.add(earlier);
      else if (item.status === "pending") pending.set(key, [...waiting, item]);
    }
  }
  return finished;
}

function entriesOf(turns: ExecutionTurn[]): Entry[] {
  const finishedLater = callsFinishedLater(turns);
  return turns.flatMap(({ input, items, ...turn }, index): Entry[] => [
    { type: "turn", number: index + 1, turn },
    ...(input.history ?? []).map(({ role, text }): Entry => ({ type: "history", role, text })),
    { type: "sent", ...input },
    ...items.filter((item) => !finishedLater.has(item)),
    ...(turn.data === undefined ? [] : [{ type: "data" as const, data: turn.data }]),
    ...(turn.error ? [{ type: "error" as const, message: turn.error.message }] : []),
  ]);
}

/** What a search looks through: the words of an entry, without its files' bytes. */
function textOf(entry: Entry): string {
  if (entry.type === "turn") return "";
  const said = entry.type === "sent" ? [entry.text, entry.data, entry.responses] : Object.values(entry);
  return said.map((value) => asText(value, 0)).join(" ");
}

interface Shown {
  index: number;
  entry: Entry;
  /** It is there only because it lies beside a match. */
  neighbour?: boolean;
}

/** The entries that match, each under its turn's heading and between its neighbours. */
function aroundMatches(entries: Entry[], query: string): Shown[] {
  const matches = matcher(query);
  const hits = entries.map((entry) => matches(textOf(entry)));
  const shown: Shown[] = [];
  let heading: Shown | undefined;
  for (const [index, entry] of entries.entries()) {
    if (entry.type === "turn") heading = { index, entry };
    else if (hits[index - 1] || hits[index] || hits[index + 1]) {
      shown.push(...(heading ? [heading] : []), { index, entry, neighbour: !hits[index] });
      heading = undefined;
    }
  }
  return shown;
}

function Call({ call, open, toggle }: { call: CallItem; open: boolean; toggle: () => void }): VNode {
  const { name, status, input, output, durationMs } = call;
  return (
    <div>
      <button type="button" class="plain fold" aria-expanded={open} onClick={toggle}>
        <code class="name clipped">{name}</code>
        <code class="muted clipped">{asText(input, 0).slice(0, 200)}</code>
        <span class="muted end">
          {call.resumed && "after waiting "}
          {status !== "completed" && `${status} `}
          {durationMs !== undefined && formatDuration(durationMs)}
        </span>
        <Mark state={CALL_STATES[status]} label={status} />
      </button>
      {open && <Fields fields={{ input, output, id: call.callId, "canonical name": call.tool }} />}
    </div>
  );
}

function TurnHeading({ number, turn }: Extract<Entry, { type: "turn" }>): VNode {
  const { session, status, durationMs, usage, retries } = turn;
  const notes = [
    session > 0 && `session ${session + 1}`,
    formatDuration(durationMs),
    usage?.costUSD !== undefined && formatCost(usage.costUSD),
    turn.logged && "from a log",
    turn.timedOut && "stopped at agentTimeoutMs",
    retries && `retried ${retries}×`,
  ];
  return (
    <div class="turn inline">
      <strong>Turn {number}</strong>
      {status !== "completed" && <Badge state={status === "waiting" ? "not-recorded" : "errored"}>{status}</Badge>}
      <span class="muted end">{notes.filter(Boolean).join(" · ")}</span>
    </div>
  );
}

/** The label in the margin, and what stands beside it. */
function describe(entry: Exclude<Entry, CallItem | { type: "turn" }>, markdown: boolean): [string, ComponentChildren] {
  switch (entry.type) {
    case "sent": {
      const { text, data, files, responses } = entry;
      const fields = {
        data: data === undefined ? undefined : asText(data, 0),
        files: files?.map(({ filename }) => filename).join(", "),
        answers: responses && asText(responses, 0),
      };
      const media = (files ?? []).map(
        ({ filename, mimeType, dataBase64 }) =>
          dataBase64 !== undefined && (
            <Media key={filename} name={filename} mimeType={mimeType} dataBase64={dataBase64} />
          ),
      );
      return ["user", [<Text key="text" prose value={text} />, <Fields key="fields" fields={fields} />, media]];
    }
    case "history":
      return [`earlier ${entry.role}`, <Text key="text" prose value={entry.text} />];
    case "message":
      if (entry.role === "user") return ["user", <Text key="text" prose value={entry.text} />];
      return ["agent", <Text key="text" prose markdown={markdown} value={entry.text} />];
    case "thinking":
      return ["thinking", <Text key="text" prose value={entry.text} />];
    case "input.requested": {
      const { prompt, action, input, options } = entry.request;
      const fields = { prompt, action, input, options: options?.map(({ id, label }) => label ?? id).join(", ") };
      return ["asks", <Fields key="fields" fields={fields} />];
    }
    case "skill.loaded":
      return ["skill", <Text key="text" value={entry.skill} />];
    case "compaction":
      return ["compaction", entry.reason];
    case "error":
      return ["error", <Text key="text" value={entry.message} />];
    case "data":
      return ["data", <Text key="text" value={entry.data} />];
  }
}

/** An attempt's turns. The URL's `find` narrows them, since the browser's own search sees only the rows in view. */
export function Transcript({ attempt: { turns, evidence, summary } }: { attempt: AttemptPage }): VNode {
  const [query, raw] = [useParam("find").trim(), useParam("raw") !== ""];
  const [isToggled, toggle] = useToggles<string>();
  const all = useMemo(() => entriesOf(turns), [turns]);
  const shown = useMemo(
    () => (query ? aroundMatches(all, query) : all.map((entry, index): Shown => ({ index, entry }))),
    [all, query],
  );
  const words = useMemo(() => wordsOf(query), [query]);
  const none = summary.state === "recorded" ? "Nothing was sent to the agent." : "No turn has ended.";
  if (turns.length === 0) return <Missing state={evidence.turns}>{none}</Missing>;
  if (shown.length === 0) return <Empty>Nothing matches.</Empty>;

  function draw({ index, entry, neighbour }: Shown): VNode {
    if (entry.type === "turn") return <TurnHeading {...entry} />;
    // A call that matches starts open, since the match may lie inside it.
    const isHit = query !== "" && !neighbour;
    const key = `${index} ${isHit}`;
    const [label, body] =
      "callId" in entry
        ? [entry.type, <Call key="call" call={entry} open={isToggled(key) !== isHit} toggle={() => toggle(key)} />]
        : describe(entry, !raw);
    return (
      <div class={`entry ${label}${neighbour ? " neighbour" : ""}`} key={index} data-row tabIndex={-1}>
        <span>{label}</span>
        <div>{body}</div>
      </div>
    );
  }
  return (
    <SearchWords.Provider value={words}>
      <Virtual items={shown} label={`Transcript of ${summary.locator}`} height={32}>
        {draw}
      </Virtual>
    </SearchWords.Provider>
  );
}
