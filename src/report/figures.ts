// The figures of the result documents as people read them. The viewer shares these, so nothing here depends on Bun.

import type { Cost } from "../analysis/costs.ts";
import { keyOf, readingsOf } from "../analysis/named.ts";
import { type Interval, meanOf, type Rate } from "../analysis/statistics/rates.ts";
import type { AttemptResult } from "../model/attempt.ts";
import type { Named, NamedMean } from "../model/figures.ts";
import type { GitState } from "../model/run.ts";
import { formatCost, formatCount, formatDuration, formatPercent } from "../text/format.ts";

export const NONE = "–";

export function formatScore(score: number | null): string {
  return score === null ? NONE : String(Number(score.toFixed(2)));
}

/** `70–97%`, rounded outwards. */
export function formatInterval([low, high]: Interval): string {
  const scale = high - low < 0.05 ? 10 : 1;
  const bound = (share: number, round: (n: number) => number): number => round(share * 100 * scale) / scale;
  return `${bound(low, Math.floor)}–${bound(high, Math.ceil)}%`;
}

/** `17%`, or `17%, at most 100%` where unknown slots leave it open. */
export function formatShare({ value, atMost }: Pick<Rate, "value" | "atMost">): string {
  return `${formatPercent(value)}${atMost > value ? `, at most ${formatPercent(atMost)}` : ""}`;
}

export function formatRate(rate: Rate | null): string {
  return rate ? `${formatShare(rate)} (${formatInterval(rate.interval)})` : NONE;
}

/** A number of any size, to three digits or else to the nearest whole one. */
export function formatNumber(value: number): string {
  return Math.abs(value) < 999.5 ? String(Number(value.toPrecision(3))) : formatCount(Math.round(value));
}

/** A score's or a metric's value, with its unit. */
export function formatReading(value: number | null, { kind, unit }: { kind: string } & Pick<Named, "unit">): string {
  if (value === null) return NONE;
  return kind === "score" ? formatScore(value) : `${formatNumber(value)}${unit ? ` ${unit}` : ""}`;
}

/** An attempt's scores and metrics, or the means of several: `tone 0.5`. */
export function readingTexts(attempts: readonly Pick<AttemptResult, "scores" | "metrics">[]): string[] {
  const readings = attempts.flatMap(readingsOf);
  return [...Map.groupBy(readings, keyOf).values()].flatMap((same) =>
    same[0] ? `${same[0].name} ${formatReading(meanOf(same.map(({ value }) => value)), same[0])}` : [],
  );
}

export function formatMeanInterval({ kind, interval }: NamedMean): string {
  return interval ? interval.map((end) => formatReading(end, { kind })).join(" to ") : NONE;
}

/** A sum with unknown parts is shown as a lower bound. */
export function formatCostSum({ usd, knownUSD }: Cost): string {
  return usd === null && knownUSD > 0 ? `≥${formatCost(knownUSD)}` : formatCost(usd);
}

export function formatPoints(points: { earned: number; outOf: number } | null): string {
  return points ? `${formatScore(points.earned)}/${formatScore(points.outOf)}` : NONE;
}

export function formatPercentiles(times: { p50: number; p95: number } | null): string {
  return times ? `${formatDuration(times.p50)}/${formatDuration(times.p95)}` : NONE;
}

/** An ISO 8601 time to the minute. */
export function formatTime(iso: string): string {
  return `${iso.slice(0, 16).replace("T", " ")} UTC`;
}

export function formatGit(git: GitState | null): string {
  return git ? `${git.commit.slice(0, 7)}${git.dirty ? " (dirty)" : ""}` : "";
}
