import { scaleLinear } from "d3-scale";
import type { VNode } from "preact";
import type { Interval } from "../../src/analysis/statistics/rates.ts";
import { formatDate } from "../parts/text.tsx";
import { type Axis, linearAxis, Plot } from "./plot.tsx";

export interface TrendPoint {
  series: string;
  /** The position of its invocation in `times`. */
  step: number;
  value: number;
  interval?: Interval;
  href: string;
}

const COLOURS = ["accent", "teal", "violet", "errored", "muted", "failed", "passed"];
const SHAPES = [
  "M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
  "M-3-3h6v6h-6z",
  "M0-4.5l4.5 4.5l-4.5 4.5l-4.5-4.5z",
  "M0-4l4 7h-8z",
  "M0 4l4-7h-8z",
];

const colourOf = (index: number): { color: string } => ({ color: `var(--${COLOURS[index % COLOURS.length]})` });
const shapeOf = (index: number): string | undefined => SHAPES[index % SHAPES.length];

export function Legend({ series }: { series: string[] }): VNode {
  return (
    <div class="inline legend">
      {series.map((name, index) => (
        <span key={name}>
          <svg viewBox="-6 -6 12 12" style={colourOf(index)} aria-hidden="true">
            <path d={shapeOf(index)} />
          </svg>
          {name}
        </span>
      ))}
    </div>
  );
}

interface Props {
  label: string;
  series: string[];
  /** When each invocation started. They are spaced evenly, since real ones come in bursts. */
  times: string[];
  points: TrendPoint[];
  format: Axis["format"];
}

export function Trend({ label, series, times, points, format }: Props): VNode {
  const x: Axis = {
    scale: scaleLinear().domain([-0.4, times.length - 0.6]),
    ticks: [...times.keys()],
    format: (step) => formatDate(times[step] ?? ""),
  };
  const reach = points.flatMap(({ value, interval }) => interval ?? [0, value]);
  const y = linearAxis(Math.min(...reach), Math.max(...reach), format);

  return (
    <Plot label={label} height={180} x={x} y={y}>
      {() =>
        series.map((name, index) => {
          const own = points.filter((point) => point.series === name).sort((a, b) => a.step - b.step);
          // Side by side, or one series' intervals would hide another's.
          const dodge = ((index + 0.5) / series.length - 0.5) * Math.min(series.length * 6, x.scale(0.6) - x.scale(0));
          const left = (point: TrendPoint): number => x.scale(point.step) + dodge;
          return (
            <g key={name} class="series" style={colourOf(index)}>
              <polyline points={own.map((point) => `${left(point)},${y.scale(point.value)}`).join(" ")} />
              {own.map((point) => (
                <a key={point.href} href={point.href} tabindex={-1}>
                  <title>{`${name}: ${format(point.value)}, ${x.format(point.step)}`}</title>
                  {point.interval && (
                    <line
                      x1={left(point)}
                      x2={left(point)}
                      y1={y.scale(point.interval[0])}
                      y2={y.scale(point.interval[1])}
                    />
                  )}
                  <path d={shapeOf(index)} transform={`translate(${left(point)} ${y.scale(point.value)})`} />
                </a>
              ))}
            </g>
          );
        })
      }
    </Plot>
  );
}
