import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Comparison } from "../../src/analysis/compare/compare.ts";
import type { SlotRow } from "../../src/analysis/pages/runs.ts";
import { formatCount } from "../../src/text/format.ts";
import { AttemptCard } from "../evidence/attempt-card.tsx";
import { Transcript } from "../evidence/transcript.tsx";
import { Choice, matcher, Search } from "../parts/filters.tsx";
import { Card, Loaded } from "../parts/layout.tsx";
import { Clipped, Table } from "../parts/table.tsx";
import { Badge } from "../parts/verdict.tsx";
import { useDocument } from "../shell/documents.ts";
import { hrefWith, useParam } from "../shell/route.ts";

/** An eval, with an attempt from each run. */
interface Pair {
  evalId: string;
  change?: "broken" | "fixed";
  summary: string;
  cause?: string | null;
  locators: [baseline?: string, candidate?: string];
}

function movedPairs({ moved }: Comparison): Pair[] {
  return moved
    .map(({ evalId, change, baseline, candidate }): Pair => {
      const summary = `${baseline.passed}/${baseline.graded} → ${candidate.passed}/${candidate.graded}`;
      const cause = candidate.cause ?? baseline.cause;
      return { evalId, change, summary, cause, locators: [baseline.locator, candidate.locator] };
    })
    .sort((a, b) => Number(a.change === "fixed") - Number(b.change === "fixed"));
}

/** The first attempts of the evals that both runs recorded, and that neither broke nor were fixed. */
function otherPairs({ moved }: Comparison, before: SlotRow[], after: SlotRow[]): Pair[] {
  const isFirst = ({ attempt, locator }: SlotRow): boolean => attempt === 0 && locator !== undefined;
  const earlier = new Map(before.filter(isFirst).map((slot) => [slot.evalId, slot]));
  for (const { evalId } of moved) earlier.delete(evalId);
  return after.filter(isFirst).flatMap(({ evalId, state, cause, locator }): Pair[] => {
    const old = earlier.get(evalId);
    return old ? [{ evalId, summary: `${old.state} → ${state}`, cause, locators: [old.locator, locator] }] : [];
  });
}

function Side({ title, locator }: { title: string; locator?: string }): VNode {
  return (
    <Loaded answer={useDocument("attempt", locator)}>
      {(attempt) => (
        <AttemptCard title={title} attempt={attempt}>
          <Transcript key={locator} attempt={attempt} />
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
            empty={query || only ? undefined : "No eval broke or was fixed."}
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
                cell: ({ evalId }) => <Clipped text={evalId} href={hrefWith({ eval: evalId })} />,
              },
              { label: "Passed", width: only === "other" ? 130 : 88, cell: ({ summary }) => summary },
              { label: "Cause", width: 120, grow: 2, cell: ({ cause }) => <Clipped muted text={cause} /> },
            ]}
          />
        </Card>
      </div>
      {chosen && (
        <>
          <Side title={`Baseline: ${chosen.evalId}`} locator={chosen.locators[0]} />
          <Side title={`Candidate: ${chosen.evalId}`} locator={chosen.locators[1]} />
        </>
      )}
    </>
  );
}
