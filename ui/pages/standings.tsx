import type { ComponentChildren, VNode } from "preact";
import type { Ranking } from "../../src/analysis/compare/ranking.ts";
import type { ListedRun } from "../../src/analysis/pages/runs.ts";
import type { Summary } from "../../src/analysis/summary.ts";
import { rankingBasis } from "../../src/report/compare/conclusion.ts";
import { formatPercentiles, formatPoints, formatRate } from "../../src/report/figures.ts";
import { formatCost, formatDuration, formatPercent, plural } from "../../src/text/format.ts";
import { type Contender, Frontier } from "../charts/frontier.tsx";
import { formatDollars } from "../charts/plot.tsx";
import { Card } from "../parts/layout.tsx";
import { costEach, countsColumn, passRateColumn, runNotes, Tags } from "../parts/results.tsx";
import { Clipped, type Column, leastWidth, Table, widthFor } from "../parts/table.tsx";
import { href } from "../shell/route.ts";

interface Props {
  group: string;
  /** The best first. */
  entrants: ListedRun[];
  ranking: Ranking | undefined;
}

export const nameIn = (group: string, id: string): string => (group ? id.slice(group.length + 1) : id);

const pointShare = ({ points }: Summary): number | undefined => (points ? points.earned / points.outOf : undefined);

/** In the order of `niceeval compare GROUP`, and by their own figures until that is known. */
export function inOrder(entrants: ListedRun[], ranking: Ranking | undefined): ListedRun[] {
  const place = ({ run, summary }: ListedRun): number =>
    ranking?.experiments.findIndex(({ experimentId }) => experimentId === run.experimentId) ??
    -(pointShare(summary) ?? summary.passRate?.value ?? -1);
  return entrants.toSorted((a, b) => place(a) - place(b));
}

/** Which is best, at what cost, and whether the data can tell. */
function Headline({ group, entrants, ranking }: Props): VNode | null {
  const [first] = entrants;
  if (!first?.summary.passRate) return null;
  const { passRate, points } = first.summary;
  const others = ranking?.experiments.slice(1) ?? [];
  const close = others
    .filter(({ againstFirst }) => againstFirst?.conclusion !== "worse")
    .map(({ experimentId }) => nameIn(group, experimentId));
  const rivals = close.length > 3 ? plural(close.length, "other") : close.join(" or ");
  const sureness =
    close.length > 0
      ? `The data cannot show that it is better than ${rivals}.`
      : `Eval by eval, it is significantly better than ${others.length > 1 ? "each of the others" : "the other"}.`;
  const tied = others[0]?.rank === 1;
  return (
    <p class="lead">
      <strong>{nameIn(group, first.run.experimentId)}</strong>
      {entrants.length > 1 && (tied ? " shares the lead: it" : " leads: it")}
      {points && ` earns ${formatPoints(points)} points and`} passes {formatRate(passRate)} of{" "}
      {plural(passRate.evals, "eval")}, at{" "}
      {costEach(first) === null ? "an unknown cost" : `${formatCost(costEach(first))} an attempt`}.{" "}
      {entrants.length > 1 && (ranking ? sureness : <span class="muted loading">Comparing them eval by eval…</span>)}
    </p>
  );
}

/** Quality against cost, or against time where fewer than two have a known cost. */
function Tradeoff({ group, entrants, ranking }: Props): VNode | null {
  const byCost = entrants.filter((entrant) => costEach(entrant) !== null).length > 1;
  const byPoints = entrants.every(({ summary }) => summary.points);
  const points = entrants.flatMap((entrant, index): Contender[] => {
    const { run, summary } = entrant;
    const price = byCost ? costEach(entrant) : summary.agentMs?.p50;
    const quality = byPoints ? pointShare(summary) : summary.passRate?.value;
    if (price == null || quality === undefined) return [];
    const interval = byPoints ? undefined : summary.passRate?.interval;
    return [
      {
        name: nameIn(group, run.experimentId),
        rank: ranking?.experiments[index]?.rank ?? index + 1,
        href: href("runs", run.id),
        price,
        quality,
        interval,
      },
    ];
  });
  if (points.length < 2) return null;
  const title = `${byPoints ? "Points" : "Pass rate"} against ${byCost ? "cost" : "time"}`;
  const notes = [
    byCost && entrants.some(({ summary }) => summary.cost.usd === null) && "known costs only",
    points.length < entrants.length && `${entrants.length - points.length} left out`,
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

function Leaderboard({ group, entrants, ranking }: Props): VNode {
  const rankOf = ({ run }: ListedRun): Ranking["experiments"][number] | undefined =>
    ranking?.experiments.find(({ experimentId }) => experimentId === run.experimentId);
  const against = (entrant: ListedRun): ComponentChildren => {
    const conclusion = rankOf(entrant)?.againstFirst?.conclusion;
    // The Compare page takes two runs, and might conclude otherwise where the latest results come from more.
    const isOneRun = [entrants[0], entrant].every((each) => each?.run.full && each.run.state === "completed");
    const link = href("compare", "", { a: entrants[0]?.run.id, b: entrant.run.id });
    return conclusion && (isOneRun ? <a href={link}>{conclusion}</a> : conclusion);
  };
  const contest = entrants.length > 1;
  const notesOf = ({ run }: ListedRun): string[] =>
    runNotes(run).map((note) => (note === "partial" ? "several runs" : note));
  const names = entrants.map(
    (entrant) => `## ${nameIn(group, entrant.run.experimentId)}${notesOf(entrant).join("   ")} `,
  );
  const columns: (Column<ListedRun> | false)[] = [
    {
      label: "Experiment",
      width: widthFor(names, 110, 360),
      grow: 1,
      cell: (entrant) => (
        <>
          {contest && <span class="muted rank">{rankOf(entrant)?.rank}</span>}
          <Clipped text={nameIn(group, entrant.run.experimentId)} href={href("runs", entrant.run.id)} />
          <Tags tags={notesOf(entrant)} />
        </>
      ),
    },
    passRateColumn,
    entrants.some(({ summary }) => summary.points) && {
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
      cell: (entrant) => formatCost(costEach(entrant)),
      sortBy: costEach,
    },
    {
      label: "Time p50/p95",
      width: 116,
      align: "numeric",
      cell: ({ summary }) => formatPercentiles(summary.agentMs),
      sortBy: ({ summary }) => summary.agentMs?.p50,
    },
    countsColumn(entrants),
    contest && { label: "Against first", width: 96, cell: against },
  ];
  // The chart goes beside it only where no column would be cut off.
  return (
    <div class="leaderboard" style={{ flexBasis: `${leastWidth(columns) + 2}px` }}>
      <Card title="Latest results" tools={ranking && <span class="muted">{rankingBasis(ranking)}</span>}>
        <Table label="Leaderboard" rows={entrants} columns={columns} />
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
