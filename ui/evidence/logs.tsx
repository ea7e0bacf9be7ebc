import type { VNode } from "preact";
import type { AttemptPage } from "../../src/analysis/pages/attempt.ts";
import { formatDuration } from "../../src/text/format.ts";
import { matcher, Search, wordsOf } from "../parts/filters.tsx";
import { Card, Empty } from "../parts/layout.tsx";
import { SearchWords, Text } from "../parts/text.tsx";
import { Virtual } from "../parts/virtual.tsx";
import { useParam } from "../shell/route.ts";
import { Missing } from "./missing.tsx";

export function Logs({ attempt: { logs, evidence } }: { attempt: AttemptPage }): VNode {
  const query = useParam("find");
  if (logs.length === 0) {
    return (
      <Card>
        <Missing state={evidence.logs}>Nothing was logged. What t.log() and console.log() write is shown here.</Missing>
      </Card>
    );
  }
  const matches = matcher(query);
  const shown = logs.filter(({ text }) => matches(text));
  return (
    <Card title="Logs" tools={<Search label="Find in the logs" param="find" />}>
      {shown.length === 0 && <Empty>Nothing matches.</Empty>}
      <SearchWords.Provider value={wordsOf(query)}>
        <Virtual items={shown} label="Logs" height={32}>
          {({ stream, text, atMs }) => (
            <div class={`entry ${stream}`} data-row tabIndex={-1}>
              <span title={formatDuration(atMs)}>{stream}</span>
              <Text value={text} />
            </div>
          )}
        </Virtual>
      </SearchWords.Provider>
    </Card>
  );
}
