import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { ModelCallItem } from "../../src/analysis/attempt/model-calls.ts";
import type { AttemptPage } from "../../src/analysis/pages/attempt.ts";
import { formatCost, formatCount, formatDuration } from "../../src/text/format.ts";
import { matcher, Search, wordsOf } from "../parts/filters.tsx";
import { Card, Empty } from "../parts/layout.tsx";
import { asText, SearchWords, Text } from "../parts/text.tsx";
import { Virtual } from "../parts/virtual.tsx";
import { useParam } from "../shell/route.ts";
import { Missing } from "./missing.tsx";

type Row = { number: number; call: ModelCallItem } | { label: string; value: unknown };

function rowsOf(call: ModelCallItem, index: number): Row[] {
  const answers = call.events.map((event): Row => {
    if (event.type === "action.called") return { label: "calls", value: { name: event.name, input: event.input } };
    return "text" in event
      ? { label: event.type === "message" ? "answer" : event.type, value: event.text }
      : { label: event.type, value: event };
  });
  return [
    { number: index + 1, call },
    ...call.prompt.map(({ role, text }) => ({ label: role, value: text })),
    ...answers,
    ...(call.error === undefined ? [] : [{ label: "error", value: call.error }]),
  ];
}

function Heading({ number, call }: { number: number; call: ModelCallItem }): VNode {
  const { turn, model, usage, durationMs, firstTokenMs, reused } = call;
  const notes = [
    turn !== undefined && `turn ${turn + 1}`,
    usage?.model ?? model,
    usage && `${formatCount(usage.inputTokens)} in, ${formatCount(usage.outputTokens)} out`,
    reused ? "from a recording" : usage?.costUSD !== undefined && formatCost(usage.costUSD),
    durationMs !== undefined && formatDuration(durationMs),
    firstTokenMs !== undefined && `first token ${formatDuration(firstTokenMs)}`,
  ];
  return (
    <div class="turn inline">
      <strong>Call {number}</strong>
      <span class="muted end wrapped">{notes.filter(Boolean).join(" · ")}</span>
    </div>
  );
}

/** Each request that went through the gateway: what its prompt added to those before, and the answer. */
export function ModelCalls({ attempt: { modelCalls, evidence } }: { attempt: AttemptPage }): VNode {
  const query = useParam("find");
  const rows = useMemo(() => {
    const matches = matcher(query);
    const isFound = (row: Row): boolean => "value" in row && matches(asText(row.value, 0));
    return modelCalls
      .map(rowsOf)
      .filter((own) => !query || own.some(isFound))
      .flat();
  }, [modelCalls, query]);
  const tools = (
    <>
      <span class="muted">Each prompt shows only what is new</span>
      <Search label="Find in the model calls" param="find" />
    </>
  );
  return (
    <Card title="Model calls" tools={tools}>
      {modelCalls.length > 0 && rows.length === 0 && <Empty>Nothing matches.</Empty>}
      {modelCalls.length > 0 ? (
        <SearchWords.Provider value={wordsOf(query)}>
          <Virtual items={rows} label="Model calls" height={32}>
            {(row) =>
              "call" in row ? (
                <Heading {...row} />
              ) : (
                <div
                  class={`entry ${row.label === "answer" ? "agent" : row.label === "error" ? "error" : ""}`}
                  data-row
                  tabIndex={-1}
                >
                  <span>{row.label}</span>
                  <Text prose={typeof row.value === "string"} value={row.value} />
                </div>
              )
            }
          </Virtual>
        </SearchWords.Provider>
      ) : (
        <Missing state={evidence.modelCalls}>No model call went through the gateway.</Missing>
      )}
    </Card>
  );
}
