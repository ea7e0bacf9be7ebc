// A search through the text of a run's transcripts.
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Hit } from "../../src/analysis/attempt/search.ts";
import type { RunPage, SlotRow } from "../../src/analysis/pages/run.ts";
import { formatCount, plural } from "../../src/text/format.ts";
import { Card, Empty, Loaded, Notice } from "../parts/layout.tsx";
import { Clipped, Table } from "../parts/table.tsx";
import { Mark } from "../parts/verdict.tsx";
import { useDocument } from "../shell/documents.ts";
import { href, setParams, useParam } from "../shell/route.ts";

/** The tab of an attempt's page that shows a hit. The transcript is on the first. */
function tabOf({ where, turn }: Hit): string | undefined {
  if (where.startsWith("model call")) return "calls";
  return turn === null ? "logs" : undefined;
}

/** It searches on Enter and not on each letter, since a search reads every transcript. */
export function Matches({ run, slots }: RunPage): VNode {
  const text = useParam("grep");
  const answer = useDocument("search", run.id, text || undefined);
  const slotAt = useMemo(() => {
    const byLocator = new Map<string | undefined, SlotRow>();
    for (const slot of slots) {
      byLocator.set(slot.locator, slot);
      if (slot.first) byLocator.set(slot.first.locator, slot);
    }
    return byLocator;
  }, [slots]);
  const box = (
    <input
      type="search"
      aria-label="Text to find, then Enter"
      placeholder="Text to find, then Enter"
      defaultValue={text}
      onKeyDown={(event) => event.key === "Enter" && setParams({ grep: event.currentTarget.value })}
    />
  );
  return (
    <Card title={answer?.data ? plural(answer.data.found.length, "attempt") : "Search the transcripts"} tools={box}>
      {text === "" ? (
        <Empty command="niceeval show --grep TEXT">
          This finds text in messages, tool calls, model calls and logs.
        </Empty>
      ) : (
        <Loaded answer={answer}>
          {({ found, damaged }) => (
            <>
              {damaged > 0 && <Notice message={`${plural(damaged, "transcript")} could not be read (invalid).`} />}
              <Table
                label="Matches"
                stacked
                rows={found}
                columns={[
                  {
                    label: "Eval",
                    width: 170,
                    grow: 1,
                    cell: ({ locator, hit }) => {
                      const slot = slotAt.get(locator);
                      const state = slot?.first?.locator === locator ? slot.first.verdict : slot?.state;
                      return (
                        <>
                          {state && <Mark state={state} />}
                          <Clipped
                            text={slot?.evalId ?? locator}
                            href={href("attempt", locator, { tab: tabOf(hit), find: text })}
                          />
                        </>
                      );
                    },
                  },
                  {
                    label: "Where",
                    width: 150,
                    cell: ({ hit }) => (
                      <Clipped muted text={`${hit.turn === null ? "" : `turn ${hit.turn + 1}, `}${hit.where}`} />
                    ),
                  },
                  {
                    label: "First match",
                    width: 260,
                    grow: 4,
                    cell: ({ hit: { before, match, after } }) => (
                      <span class="answer match">
                        {before}
                        <mark>{match}</mark>
                        {after}
                      </span>
                    ),
                  },
                  { label: "Matches", width: 72, align: "numeric", cell: ({ hits }) => formatCount(hits) },
                ]}
              />
            </>
          )}
        </Loaded>
      )}
    </Card>
  );
}
