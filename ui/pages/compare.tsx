import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { Comparison } from "../../src/analysis/compare/compare.ts";
import type { Conclusion } from "../../src/analysis/compare/decision.ts";
import type { RunRow } from "../../src/analysis/pages/runs.ts";
import {
  caveats,
  conclusionText,
  leftOutGroups,
  measureRows,
  unknownGroups,
} from "../../src/report/compare/conclusion.ts";
import { formatCount, plural } from "../../src/text/format.ts";
import { IntervalBar } from "../charts/interval.tsx";
import { Card, Empty, Loaded } from "../parts/layout.tsx";
import { runLabel } from "../parts/results.tsx";
import { TextTable } from "../parts/table.tsx";
import { Text } from "../parts/text.tsx";
import { Mark, type State } from "../parts/verdict.tsx";
import { useDocument } from "../shell/documents.ts";
import { href, setParams, useParam } from "../shell/route.ts";
import { Pairs } from "./pairs.tsx";

const TONES: Record<Conclusion, State> = { better: "passed", worse: "failed", inconclusive: "skipped" };

function Finding({ comparison }: { comparison: Comparison }): VNode {
  const { conclusion, delta, interval } = comparison;
  const reach = Math.max(...(interval ?? []).map(Math.abs), 0.01) * 1.25;
  return (
    <Card>
      <div class={`reason finding ${TONES[conclusion]}`}>
        <div>
          <p class="lead">
            <Mark state={TONES[conclusion]} label={conclusion} /> <strong>{conclusionText(comparison)}</strong>
          </p>
          <p class="muted">{caveats(comparison).join(" ")}</p>
        </div>
        {delta !== null && interval && (
          <div>
            <IntervalBar
              value={delta}
              interval={interval}
              domain={[-reach, reach]}
              label="The change and its 95% interval"
            />
            <div class="ends muted">
              <span>worse</span>
              <span>no change</span>
              <span>better</span>
            </div>
          </div>
        )}
      </div>
    </Card>
  );
}

const MOST_CAUSES = 10;

function Measures({ comparison }: { comparison: Comparison }): VNode {
  const groups = [
    ...unknownGroups(comparison)
      .slice(0, MOST_CAUSES)
      .map(([cause, ids]) => [`Unknown, ${cause}`, ids] as const),
    ...leftOutGroups(comparison).map(([reason, ids]) => [`Left out, ${reason}`, ids] as const),
    ...(comparison.flaky.length > 0 ? [["Flaky", comparison.flaky] as const] : []),
    ...(comparison.edited.length > 0 ? [["Edited", comparison.edited] as const] : []),
  ];
  return (
    <Card title={plural(comparison.pairs, "paired eval")}>
      <TextTable label="Measures" rows={measureRows(comparison)} empty="There is nothing to measure." />
      {groups.map(([title, ids]) => (
        <details key={title} class="padded">
          <summary class="muted">
            {title}: {formatCount(ids.length)}
          </summary>
          <Text value={ids.join(", ")} />
        </details>
      ))}
    </Card>
  );
}

function Chosen({ runs }: { runs: RunRow[] }): VNode {
  const [wantedA, wantedB] = [useParam("a"), useParam("b")];
  const wanted = runs.find(({ run }) => run.id === wantedB) ?? runs[0];
  // The oldest run has nothing before it, so it is the baseline of the run that follows it.
  const isOldest = !wantedA && wanted?.baselineId === undefined;
  const next = runs.findLast(({ baselineId }) => baselineId === wanted?.run.id);
  const b = isOldest ? next?.run.id : wantedB || wanted?.run.id;
  const a = isOldest ? wanted?.run.id : wantedA || wanted?.baselineId;
  useEffect(() => {
    if (!wantedA || !wantedB) setParams({ a, b });
  }, [wantedA, wantedB]);
  const picker = (label: string, side: "a" | "b"): VNode => (
    <label class="inline">
      <span class="muted">{label}</span>
      <select
        value={{ a, b }[side]}
        onChange={(event) => location.assign(href("compare", "", { a, b, [side]: event.currentTarget.value }))}
      >
        {runs.map(({ run }) => (
          <option key={run.id} value={run.id}>
            {runLabel(run)}
          </option>
        ))}
      </select>
    </label>
  );
  return (
    <>
      <div class="inline">
        {picker("Baseline", "a")}
        {picker("Candidate", "b")}
        <a href={href("compare", "", { a: b, b: a })}>Swap</a>
      </div>
      <Loaded answer={useDocument("comparison", a, b)}>
        {(comparison) => (
          <>
            <Finding comparison={comparison} />
            <div class="columns even">
              <Measures comparison={comparison} />
              <Pairs comparison={comparison} />
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}

export function Compare(): VNode {
  return (
    <>
      <h1>Compare</h1>
      <Loaded answer={useDocument("runs")}>
        {(runs) =>
          runs.length > 1 ? (
            <Chosen runs={runs} />
          ) : (
            <Card>
              <Empty command="niceeval exp">A comparison needs two runs. Make a change, then run again.</Empty>
            </Card>
          )
        }
      </Loaded>
    </>
  );
}
