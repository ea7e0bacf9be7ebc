import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Comparison } from "../../src/analysis/compare/compare.ts";
import type { SlotRow } from "../../src/analysis/pages/run.ts";
import { worstFirst } from "../../src/analysis/worst-first.ts";
import { formatCount } from "../../src/text/format.ts";
import { AttemptCard } from "../evidence/attempt-card.tsx";
import { Transcript } from "../evidence/transcript.tsx";
import { Choice, matcher, Search } from "../parts/filters.tsx";
import { Card, Loaded } from "../parts/layout.tsx";
import { Tags } from "../parts/results.tsx";
import { Clipped, Table } from "../parts/table.tsx";
import { Badge, stateName } from "../parts/verdict.tsx";
import { useDocument } from "../shell/documents.ts";
import { hrefWith, useParam } from "../shell/route.ts";

/** An eval, with an attempt from each run. */
interface Pair {
  evalId: string;
  change?: "broken" | "fixed";
  edited?: boolean;
  summary: string;
  cause?: string | null;
  locators: [baseline?: string, candidate?: string];
}

function movedPairs({ moved }: Comparison): Pair[] {
  return moved
    .map(({ evalId, change, edited, baseline, candidate }): Pair => {
      const summary = `${baseline.passed}/${baseline.graded} → ${candidate.passed}/${candidate.graded}`;
      const cause = candidate.cause ?? baseline.cause;
      return { evalId, change, edited, summary, cause, locators: [baseline.locator, candidate.locator] };
    })
    .sort((a, b) => Number(a.change === "fixed") - Number(b.change === "fixed"));
}

/** The evals that both runs recorded and that neither broke nor were fixed, each by its worst attempts. */
function otherPairs({ moved }: Comparison, before: SlotRow[], after: SlotRow[]): Pair[] {
  const byEval = (slots: SlotRow[]): Map<string, SlotRow[]> =>
    Map.groupBy(
      worstFirst(
        slots.filter(({ locator, unfinished }) => locator && !unfinished),
        ({ state }) => state,
      ),
      ({ evalId }) => evalId,
    );
  const told = (own: SlotRow[]): string =>
    own[0] && own.length === 1
      ? stateName(own[0].state)
      : `${own.filter(({ state }) => state === "passed" || state === "unrated").length}/${own.length}`;
  const earlier = byEval(before);
  for (const { evalId } of moved) earlier.delete(evalId);
  return [...byEval(after)].flatMap(([evalId, now]): Pair[] => {
    const old = earlier.get(evalId);
    if (!old) return [];
    return [
      {
        evalId,
        summary: `${told(old)} → ${told(now)}`,
        cause: now[0]?.cause,
        locators: [old[0]?.locator, now[0]?.locator],
      },
    ];
  });
}

function Side({ title, locator, param }: { title: string; locator?: string; param: string }): VNode {
  const chosen = useParam(param) || locator;
  return (
    <Loaded answer={useDocument("attempt", chosen)}>
      {(attempt) => (
        <AttemptCard title={title} attempt={attempt} param={param}>
          <Transcript key={chosen} attempt={attempt} />
        </AttemptCard>
      )}
    </Loaded>
  );
}

/** The evals that broke or were fixed, and the two transcripts of the chosen one. */
export function Pairs({ comparison }: { comparison: Comparison }): VNode {
  const [query, only, wanted] = [useParam("q"), useParam("only"), useParam("eval")];
  const { baseline, candidate, broken, fixed } = comparison;
  const before = useDocument("run", only === "other" ? baseline.run.id : undefined)?.data;
  const after = useDocument("run", only === "other" ? candidate.run.id : undefined)?.data;
  const pairs = useMemo(() => {
    const all =
      before && after
        ? otherPairs(comparison, before.slots, after.slots)
        : movedPairs(comparison).filter(({ change }) => !only || change === only);
    const matches = matcher(query);
    return all.filter(({ evalId, cause }) => matches(evalId, cause));
  }, [comparison, before, after, only, query]);
  const isLoading = only === "other" && !(before && after);
  const chosen = pairs.find(({ evalId }) => evalId === wanted) ?? pairs[0];

  const options: [string, string][] = [
    ["broken", "Broken"],
    ["fixed", "Fixed"],
    ["other", "All other evals"],
  ];
  const tools = (
    <>
      <Search label="Search evals and causes" />
      <Choice param="only" label="Change" any="Broken or fixed" options={options} />
    </>
  );
  return (
    <>
      <div class="brief">
        <Card title={`${formatCount(broken.length)} broken, ${formatCount(fixed.length)} fixed`} tools={tools}>
          <Table
            label="Evals"
            rows={pairs}
            empty={isLoading ? "Loading…" : query || only ? undefined : "No eval broke or was fixed."}
            selected={(pair) => pair === chosen}
            columns={[
              only !== "other" && {
                label: "Change",
                width: 88,
                cell: ({ change }) =>
                  change && <Badge state={change === "fixed" ? "passed" : "failed"}>{change}</Badge>,
              },
              {
                label: "Eval",
                width: 170,
                grow: 2,
                cell: ({ evalId, edited }) => (
                  <>
                    <Clipped text={evalId} href={hrefWith({ eval: evalId })} />
                    {edited && <Tags tags={["edited"]} />}
                  </>
                ),
              },
              { label: "Passed", width: only === "other" ? 130 : 88, cell: ({ summary }) => summary },
              { label: "Cause", width: 120, grow: 2, cell: ({ cause }) => <Clipped muted text={cause} /> },
            ]}
          />
        </Card>
      </div>
      {chosen && (
        <>
          <Side title={`Baseline: ${chosen.evalId}`} locator={chosen.locators[0]} param={`before ${chosen.evalId}`} />
          <Side title={`Candidate: ${chosen.evalId}`} locator={chosen.locators[1]} param={`after ${chosen.evalId}`} />
        </>
      )}
    </>
  );
}
