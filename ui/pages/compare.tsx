import type { VNode } from "preact";
import type { Comparison } from "../../src/analysis/compare/compare.ts";
import type { Conclusion } from "../../src/analysis/compare/decision.ts";
import type { RunRow } from "../../src/analysis/pages/runs.ts";
import { caveats, conclusionText, leftOutGroups, measureRows } from "../../src/report/compare/conclusion.ts";
import { formatCount, plural } from "../../src/text/format.ts";
import { IntervalBar } from "../charts/interval.tsx";
import { Card, Empty, Loaded } from "../parts/layout.tsx";
import { runNotes } from "../parts/results.tsx";
import { Table } from "../parts/table.tsx";
import { formatDate, Text } from "../parts/text.tsx";
import { Mark, type State } from "../parts/verdict.tsx";
import { useDocument } from "../shell/documents.ts";
import { href, useParam } from "../shell/route.ts";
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

const MEASURE_WIDTHS = [116, 76, 76, 76, 124, 64];

function Measures({ comparison }: { comparison: Comparison }): VNode {
  const [header = [], ...rows] = measureRows(comparison);
  return (
    <Card title={plural(comparison.pairs, "paired eval")}>
      <Table<string[]>
        label="Measures"
        rows={rows}
        empty="There is nothing to measure."
        columns={header.map((label, index) => ({
          label: label || "measure",
          width: MEASURE_WIDTHS[index] ?? 0,
          grow: 1,
          align: index === 0 ? undefined : "numeric",
          cell: (cells) => cells[index],
        }))}
      />
      {leftOutGroups(comparison).map(([reason, ids]) => (
        <details key={reason} class="padded">
          <summary class="muted">
            Left out, {reason}: {formatCount(ids.length)}
          </summary>
          <Text value={ids.join(", ")} />
        </details>
      ))}
    </Card>
  );
}

function Chosen({ runs }: { runs: RunRow[] }): VNode {
  const [wantedA, wantedB] = [useParam("a"), useParam("b")];
  const b = wantedB || runs[0]?.run.id;
  const a = wantedA || runs.find(({ run }) => run.id === b)?.baselineId || runs[0]?.run.id;
  const picker = (label: string, side: "a" | "b"): VNode => (
    <label class="inline">
      <span class="muted">{label}</span>
      <select
        value={{ a, b }[side]}
        onChange={(event) => location.assign(href("compare", "", { a, b, [side]: event.currentTarget.value }))}
      >
        {runs.map(({ run }) => (
          <option key={run.id} value={run.id}>
            {[run.experimentId, formatDate(run.startedAt), `…${run.id.slice(-6)}`, ...runNotes(run)].join(" · ")}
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
