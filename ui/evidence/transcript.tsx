import type { ComponentChildren, VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { CallItem, ExecutionItem, ExecutionTurn } from "../../src/analysis/attempt/execution.ts";
import type { AttemptPage } from "../../src/analysis/pages/attempt.ts";
import { formatCost, formatDuration } from "../../src/text/format.ts";
import { matcher } from "../parts/filters.tsx";
import { Empty } from "../parts/layout.tsx";
import { asText, Fields, Text } from "../parts/text.tsx";
import { useToggles } from "../parts/toggles.ts";
import { Badge, Mark, type State } from "../parts/verdict.tsx";
import { Virtual } from "../parts/virtual.tsx";
import { useParam } from "../shell/route.ts";
import { Missing } from "./missing.tsx";

type Entry =
  | ExecutionItem
  | { type: "turn"; number: number; turn: Omit<ExecutionTurn, "items" | "input"> }
  | ({ type: "sent" } & ExecutionTurn["input"])
  | { type: "data"; data: unknown };

const CALL_STATES: Record<CallItem["status"], State> = {
  completed: "passed",
  failed: "failed",
  rejected: "skipped",
  pending: "not-recorded",
};

function entriesOf(turns: ExecutionTurn[]): Entry[] {
  return turns.flatMap(({ input, items, ...turn }, index): Entry[] => [
    { type: "turn", number: index + 1, turn },
    { type: "sent", ...input },
    ...items,
    ...(turn.data === undefined ? [] : [{ type: "data" as const, data: turn.data }]),
  ]);
}

function Call({ call, open, toggle }: { call: CallItem; open: boolean; toggle: () => void }): VNode {
  const { name, status, input, output, durationMs } = call;
  return (
    <div data-row>
      <button type="button" class="plain fold" aria-expanded={open} onClick={toggle}>
        <code class="name clipped">{name}</code>
        <code class="muted clipped">{asText(input, 0).slice(0, 200)}</code>
        <span class="muted end">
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
function describe(entry: Exclude<Entry, CallItem | { type: "turn" }>): [string, ComponentChildren] {
  switch (entry.type) {
    case "sent": {
      const { text, data, files, responses } = entry;
      const fields = {
        data: data === undefined ? undefined : asText(data, 0),
        files: files?.map(({ filename }) => filename).join(", "),
        answers: responses && asText(responses, 0),
      };
      return ["user", [<Text key="text" prose value={text} />, <Fields key="fields" fields={fields} />]];
    }
    case "message":
      return [entry.role === "user" ? "user" : "agent", <Text key="text" prose value={entry.text} />];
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
  const query = useParam("find");
  const [isOpen, toggle] = useToggles<number>();
  const all = useMemo(() => [...entriesOf(turns).entries()], [turns]);
  const entries = useMemo(() => {
    const matches = matcher(query);
    const texts = (entry: Entry): string[] => Object.values(entry).map((value) => asText(value, 0));
    return query ? all.filter(([, entry]) => matches(...texts(entry))) : all;
  }, [all, query]);
  if (turns.length === 0) return <Missing state={evidence.turns}>Nothing was sent to the agent.</Missing>;
  if (entries.length === 0) return <Empty>Nothing matches.</Empty>;

  return (
    <Virtual items={entries} label={`Transcript of ${summary.locator}`} height={32}>
      {([index, entry]) => {
        if (entry.type === "turn") return <TurnHeading {...entry} />;
        const [label, body] =
          "callId" in entry
            ? [entry.type, <Call key="call" call={entry} open={isOpen(index)} toggle={() => toggle(index)} />]
            : describe(entry);
        return (
          <div class={`entry ${label}`} key={index}>
            <span>{label}</span>
            <div>{body}</div>
          </div>
        );
      }}
    </Virtual>
  );
}
