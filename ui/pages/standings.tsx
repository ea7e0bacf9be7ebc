import type { ComponentChildren, VNode } from "preact";
import type { RankedExperiment, Ranking } from "../../src/analysis/compare/ranking.ts";
import type { LeaderboardRow } from "../../src/analysis/pages/leaderboard.ts";
import type { ListedRun } from "../../src/analysis/pages/runs.ts";
import type { Summary } from "../../src/analysis/summary.ts";
import { rankingBasis, tookText } from "../../src/report/compare/ranking.ts";
import { formatPercentiles, formatPoints, formatRate, NONE } from "../../src/report/figures.ts";
import { formatCost, formatDuration, formatPercent, plural } from "../../src/text/format.ts";
import { type Contender, Frontier } from "../charts/frontier.tsx";
import { formatDollars } from "../charts/plot.tsx";
import { Card } from "../parts/layout.tsx";
import { costEach, countsColumn, passRateColumn, runNotes, Tags } from "../parts/results.tsx";
import { type Column, leastWidth, Table, widthFor } from "../parts/table.tsx";
import { href } from "../shell/route.ts";

interface Props {
  group: string;
  /** The best first. */
  rows: LeaderboardRow[];
  ranking: Ranking | undefined;
}

export const nameIn = (group: string, id: string): string => (group ? id.slice(group.length + 1) : id);

const pointShare = ({ points }: Summary): number | undefined => (points ? points.earned / points.outOf : undefined);

const rankOf = (ranking: Ranking | undefined, { run }: ListedRun): RankedExperiment | undefined =>
  ranking?.experiments.find(({ experimentId }) => experimentId === run.experimentId);

/** In the order of `niceeval compare GROUP`. Until that is known, by the number of evals that each passed. */
export function inOrder(rows: LeaderboardRow[], ranking: Ranking | undefined): LeaderboardRow[] {
  const place = ({ run, summary: { passRate } }: LeaderboardRow): number =>
    ranking?.experiments.findIndex(({ experimentId }) => experimentId === run.experimentId) ??
    -(passRate ? passRate.value * passRate.evals : -1);
  return rows.toSorted((a, b) => place(a) - place(b));
}

/** What the tests against the leader say, in the words of the table's last column. */
function significanceText(group: string, others: RankedExperiment[]): string {
  if (others.some(({ againstFirst }) => !againstFirst)) return "";
  const named = (conclusion: string): string | false => {
    const some = others.filter(({ againstFirst }) => againstFirst?.conclusion === conclusion);
    const names = some.map(({ experimentId }) => nameIn(group, experimentId));
    return names.length > 3 ? plural(names.length, "other") : names.join(" or ");
  };
  const [better, close] = [named("better"), named("inconclusive")];
  const doubts = [
    better && `On the evals that both took, ${better} did significantly better.`,
    close && `The data cannot show that it is better than ${close}.`,
  ].filter(Boolean);
  return (
    doubts.join(" ") ||
    `Eval by eval, it is significantly better than ${others.length > 1 ? "each of the others" : "the other"}.`
  );
}

/** Which is best, at what cost, and whether the data can tell. It names no leader before the ranks are known. */
function Headline({ group, rows, ranking }: Props): VNode | null {
  const [first, second] = rows;
  if (second && !ranking) return <p class="lead muted loading">Comparing them eval by eval…</p>;
  if (!first?.summary.passRate) return null;
  const { passRate, points, meanCostUSD } = first.summary;
  const others = (second && ranking?.experiments.slice(1)) ?? [];
  return (
    <p class="lead">
      <strong>{nameIn(group, first.run.experimentId)}</strong>
      {second && (others[0]?.rank === 1 ? " shares the lead: it" : " leads: it")} passes {formatRate(passRate)} of{" "}
      {plural(passRate.evals, "eval")}
      {points && ` and earns ${formatPoints(points)} points in those that have them`}, at{" "}
      {meanCostUSD === null ? "an unknown cost" : `${formatCost(meanCostUSD)} an attempt`}.{" "}
      {first.earlier > 0 && `That takes ${plural(first.earlier, "eval")} from earlier runs. `}
      {second && significanceText(group, others)}
    </p>
  );
}

/** What ranks them against cost, or against time where fewer than two have a known cost. */
function Tradeoff({ group, rows, ranking }: Props): VNode | null {
  if (!ranking) return null;
  const byCost = rows.filter((row) => costEach(row) !== null).length > 1;
  const byScore = ranking.rankedBy === "score";
  const points = rows.flatMap((row): Contender[] => {
    const { run, summary } = row;
    const { rank = 0, value: quality, partial } = rankOf(ranking, row) ?? {};
    const price = byCost ? costEach(row) : summary.agentMs?.p50;
    if (price == null || quality == null || partial) return [];
    const interval = !byScore && summary.passRate?.evals === ranking.common ? summary.passRate.interval : undefined;
    return [{ name: nameIn(group, run.experimentId), rank, href: href("runs", run.id), price, quality, interval }];
  });
  if (points.length < 2) return null;
  const title = `${byScore ? "Score" : "Pass rate"} against ${byCost ? "cost" : "time"}`;
  const notes = [
    byCost && rows.some(({ summary }) => summary.cost.usd === null) && "known costs only",
    points.length < rows.length && `${rows.length - points.length} left out`,
    "● frontier",
  ];
  return (
    <Card title={title} tools={<span class="muted">{notes.filter(Boolean).join(" · ")}</span>}>
      <Frontier
        label={title}
        points={points}
        formatPrice={byCost ? formatDollars : formatDuration}
        formatQuality={formatPercent}
      />
    </Card>
  );
}

function Leaderboard({ group, rows, ranking }: Props): VNode {
  const against = (row: ListedRun): ComponentChildren => {
    const conclusion = rankOf(ranking, row)?.againstFirst?.conclusion;
    // The Compare page takes two runs, and might conclude otherwise where the latest results come from more.
    const isOneRun = [rows[0], row].every((each) => each?.run.full && each.run.state === "completed");
    const link = href("compare", "", { a: rows[0]?.run.id, b: row.run.id });
    return conclusion && (isOneRun ? <a href={link}>{conclusion}</a> : conclusion);
  };
  const contest = rows.length > 1;
  function notesOf(row: LeaderboardRow): string[] {
    const partial = rankOf(ranking, row)?.partial;
    const own = runNotes(row.run).filter((note) => note !== "partial" || row.earlier === 0);
    return [...own, ...(row.earlier > 0 ? ["several runs"] : []), ...(partial ? [tookText(partial)] : [])];
  }
  const names = rows.map((row) => `## ${nameIn(group, row.run.experimentId)}${notesOf(row).join("   ")} `);
  const columns: (Column<LeaderboardRow> | false)[] = [
    {
      label: "Experiment",
      width: widthFor(names, 110, 360),
      grow: 1,
      cell: (row) => (
        <>
          {contest && (
            <span class="muted rank">{rankOf(ranking, row)?.partial ? NONE : rankOf(ranking, row)?.rank}</span>
          )}
          <a class="wrapped" href={href("runs", row.run.id)}>
            {nameIn(group, row.run.experimentId)}
          </a>
          <Tags tags={notesOf(row)} />
        </>
      ),
    },
    passRateColumn,
    rows.some(({ summary }) => summary.points) && {
      label: "Points",
      width: 80,
      align: "numeric",
      cell: ({ summary }) => formatPoints(summary.points),
      sortBy: ({ summary }) => pointShare(summary),
    },
    {
      label: "Cost each",
      width: 86,
      align: "numeric",
      cell: (row) => formatCost(costEach(row)),
      sortBy: costEach,
    },
    {
      label: "Time p50/p95",
      width: 116,
      align: "numeric",
      cell: ({ summary }) => formatPercentiles(summary.agentMs),
      sortBy: ({ summary }) => summary.agentMs?.p50,
    },
    countsColumn(rows),
    contest && { label: "Against first", width: 96, cell: against },
  ];
  // The chart goes beside it only where no column would be cut off.
  return (
    <div class="leaderboard" style={{ flexBasis: `${leastWidth(columns) + 2}px` }}>
      <Card title="Latest results" tools={ranking && <span class="muted">{rankingBasis(ranking)}</span>}>
        <Table label="Leaderboard" rows={rows} columns={columns} />
      </Card>
    </div>
  );
}

export function Standings(props: Props): VNode {
  return (
    <>
      <Headline {...props} />
      <div class="standings">
        <Leaderboard {...props} />
        <Tradeoff {...props} />
      </div>
    </>
  );
}
