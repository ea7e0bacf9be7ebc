// What a run measured besides its pass rate.
import type { VNode } from "preact";
import type { AgainstPage } from "../../src/analysis/pages/against.ts";
import type { RunInfo } from "../../src/analysis/results.ts";
import type { Summary } from "../../src/analysis/summary.ts";
import { confusionRows, confusionTitle, namedRows } from "../../src/report/summary-notes.ts";
import { formatCount, formatPercent, plural } from "../../src/text/format.ts";
import { linearAxis, Plot } from "../charts/plot.tsx";
import { Card, Empty, Loaded } from "../parts/layout.tsx";
import { TextTable } from "../parts/table.tsx";
import { useDocument } from "../shell/documents.ts";
import { href } from "../shell/route.ts";

export function Figures({ summary }: { summary: Summary }): VNode | null {
  if (summary.measures.length === 0) return null;
  return (
    <div class="columns brief">
      <Card title="Scores and metrics">
        <TextTable label="Scores and metrics" rows={namedRows(summary)} />
      </Card>
      {summary.classifications.map((confusion) => (
        <Card key={confusion.name} title={confusionTitle(confusion)}>
          <TextTable label={`Confusion matrix of ${confusion.name}`} rows={confusionRows(confusion)} />
        </Card>
      ))}
    </div>
  );
}

const LINES = [
  ["worse", "worse", "var(--failed)"],
  ["noWorse", "no worse", "var(--passed)"],
] as const;

function EvidenceChart({ series }: AgainstPage): VNode {
  const x = linearAxis(0, series.at(-1)?.pairs ?? 1, formatCount);
  const y = linearAxis(0, 1, formatPercent);
  return (
    <>
      <Plot label="Evidence after each eval" height={180} x={{ ...x, ticks: x.ticks.filter(Number.isInteger) }} y={y}>
        {() =>
          LINES.map(([field, , color]) => (
            <g key={field} class="series" style={{ color }}>
              <polyline
                points={series.map((at) => `${x.scale(at.pairs)},${y.scale(Math.min(1, at[field]))}`).join(" ")}
              />
            </g>
          ))
        }
      </Plot>
      <div class="inline padded legend">
        {LINES.map(([field, name, color]) => (
          <span key={field} style={{ color }}>
            ― {name}
          </span>
        ))}
        <span>The run stops when either reaches 100%.</span>
      </div>
    </>
  );
}

/** How the evidence of an `--against` run built up, eval by eval. */
export function Against({ run }: { run: RunInfo }): VNode {
  const baseline = run.against?.baseline ?? "";
  return (
    <Loaded answer={useDocument("against", run.id)}>
      {(page) =>
        page ? (
          <Card
            title={`Against the baseline: ${page.result.conclusion} after ${plural(page.result.pairs, "eval")}`}
            tools={<a href={href("runs", baseline)}>The baseline</a>}
          >
            <EvidenceChart {...page} />
          </Card>
        ) : (
          <Card title="Against the baseline">
            <Empty command="niceeval import FILE">
              The evidence needs run {baseline}, which is not among these results.
            </Empty>
          </Card>
        )
      }
    </Loaded>
  );
}
