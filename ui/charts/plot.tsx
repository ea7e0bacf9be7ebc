import type { ScaleContinuousNumeric } from "d3-scale";
import { scaleLinear } from "d3-scale";
import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

export type Scale = ScaleContinuousNumeric<number, number>;

export interface Axis {
  scale: Scale;
  ticks: number[];
  format: (value: number) => string;
}

const MARGIN = { top: 14, right: 28, bottom: 26, left: 58 };

/** Ticks are round numbers, which need no padding with zeros. */
export const formatDollars = (usd: number): string => `$${Number(usd.toPrecision(3))}`;

export function linearAxis(from: number, to: number, format: Axis["format"]): Axis {
  const scale = scaleLinear()
    .domain([from, to > from ? to : from + 1])
    .nice(4);
  return { scale, ticks: scale.ticks(4), format };
}

interface Props {
  label: string;
  height: number;
  x: Axis;
  y: Axis;
  /** Called once the scales map to pixels. */
  children: (width: number) => ComponentChildren;
}

/** Two axes with a grid, as wide as the space that there is. */
export function Plot({ label, height, x, y, children }: Props): VNode {
  const box = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(400);
  useLayoutEffect(() => {
    const measure = (): void => setWidth(box.current?.clientWidth ?? 0);
    const observer = new ResizeObserver(measure);
    if (box.current) observer.observe(box.current);
    measure();
    return () => observer.disconnect();
  }, []);
  x.scale.range([MARGIN.left, width - MARGIN.right]);
  y.scale.range([height - MARGIN.bottom, MARGIN.top]);
  const stride = Math.ceil(x.ticks.length / Math.max(2, Math.floor((width - MARGIN.left) / 76)));

  return (
    <div class="plot" ref={box}>
      {/* biome-ignore lint/a11y/useSemanticElements: an image may not hold links */}
      <svg height={height} role="group" aria-label={label}>
        {y.ticks.map((tick) => (
          <g key={tick} class="tick" transform={`translate(0 ${y.scale(tick)})`}>
            <line x1={MARGIN.left} x2={width - MARGIN.right} />
            <text x={MARGIN.left - 10} dy="0.32em" text-anchor="end">
              {y.format(tick)}
            </text>
          </g>
        ))}
        {x.ticks
          .filter((_, index) => index % stride === 0)
          .map((tick) => (
            <text key={tick} class="tick" x={x.scale(tick)} y={height - 8} text-anchor="middle">
              {x.format(tick)}
            </text>
          ))}
        {children(width)}
      </svg>
    </div>
  );
}
