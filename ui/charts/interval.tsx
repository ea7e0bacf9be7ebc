import type { VNode } from "preact";
import type { Interval, Rate } from "../../src/analysis/statistics/rates.ts";
import { formatInterval } from "../../src/report/figures.ts";
import { formatPercent } from "../../src/text/format.ts";

/** A share to one decimal place always, so that a column of them lines up. */
function alignedPercent(share: number): string {
  return formatPercent(share).replace(/^(\d+)%$/, "$1.0%");
}

interface BarProps {
  value: number;
  interval: Interval;
  /** The values at the two ends. There is a tick in the middle. */
  domain?: Interval;
  label: string;
}

export function IntervalBar({ value, interval: [low, high], domain: [from, to] = [0, 1], label }: BarProps): VNode {
  const at = (x: number): string => `${((x - from) / (to - from)) * 100}%`;
  return (
    <svg class="interval" role="img" aria-label={label}>
      <title>{label}</title>
      <line class="track" x1="0" x2="100%" y1="8" y2="8" />
      {["0", "50%", "100%"].map((x) => (
        <line key={x} class="track" x1={x} x2={x} y1="3" y2="13" />
      ))}
      <line x1={at(low)} x2={at(high)} y1="8" y2="8" />
      <line x1={at(low)} x2={at(low)} y1="4" y2="12" />
      <line x1={at(high)} x2={at(high)} y1="4" y2="12" />
      <circle cx={at(value)} cy="8" r="3.5" />
    </svg>
  );
}

/** A pass rate as a number, beside its interval drawn on a scale from 0 to 100%. */
export function PassRate({ rate }: { rate: Rate | null }): VNode {
  if (!rate) return <span class="muted">No pass rate</span>;
  const range = formatInterval(rate.interval);
  return (
    <div class="rate">
      <strong>{alignedPercent(rate.value)}</strong>
      <IntervalBar {...rate} label={`95% interval: ${range}`} />
      <span class="muted" title={`95% interval: ${range}`}>
        {rate.atMost > rate.value ? `≤ ${formatPercent(rate.atMost)}` : range}
      </span>
    </div>
  );
}
