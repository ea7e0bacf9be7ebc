import { scaleLog } from "d3-scale";
import type { VNode } from "preact";
import type { Interval } from "../../src/analysis/statistics/rates.ts";
import { type Axis, linearAxis, Plot } from "./plot.tsx";

export interface Contender {
  name: string;
  /** Stands in for the name where names would cover each other. */
  rank: number;
  href: string;
  price: number;
  quality: number;
  interval?: Interval;
}

interface Props {
  label: string;
  points: Contender[];
  formatPrice: Axis["format"];
  formatQuality: Axis["format"];
}

/** Equal means can differ by this much in rounding. */
const TINY = 1e-9;

/** Those that nothing beats on both price and quality, cheapest first. */
function frontierOf(points: Contender[]): Contender[] {
  const beats = (a: Contender, b: Contender): boolean =>
    a.price <= b.price && a.quality > b.quality - TINY && (a.price < b.price || a.quality > b.quality + TINY);
  return points.filter((point) => !points.some((other) => beats(other, point))).sort((a, b) => a.price - b.price);
}

function priceAxis(prices: number[], format: Axis["format"]): Axis {
  const [least, most] = [Math.min(...prices), Math.max(...prices)];
  if (least <= 0 || most / least < 30) return linearAxis(0, most * 1.1, format);
  const scale = scaleLog().domain([least / 1.5, most * 1.5]);
  return { scale, ticks: scale.ticks().filter((tick) => /^[13]e/.test(tick.toExponential(0))), format };
}

const LABEL = { height: 13, character: 6.5, gap: 9 };

export function Frontier({ label, points, formatPrice, formatQuality }: Props): VNode {
  const x = priceAxis(
    points.map(({ price }) => price),
    formatPrice,
  );
  const reach = points.flatMap(({ quality, interval }) => interval ?? [0, quality]);
  const y = linearAxis(Math.min(...reach), Math.max(...reach), formatQuality);
  const frontier = frontierOf(points);

  return (
    <Plot label={label} height={216} x={x} y={y}>
      {(width) => {
        const labels: { left: number; right: number; top: number }[] = [];
        const crowded = points.map(({ name }) => name).join("").length * LABEL.character > width * 1.3;
        return (
          <>
            <polyline
              class="frontier"
              points={frontier.map(({ price, quality }) => `${x.scale(price)},${y.scale(quality)}`).join(" ")}
            />
            {points.map((point) => {
              const [cx, cy] = [x.scale(point.price), y.scale(point.quality)];
              const text = crowded ? `#${point.rank}` : point.name;
              const length = text.length * LABEL.character;
              const flipped = cx + LABEL.gap + length > width;
              const left = flipped ? cx - LABEL.gap - length : cx + LABEL.gap;
              // Below the frontier line, and further down for as long as another label is in the way.
              const place = { left, right: left + length, top: cy + LABEL.height };
              const collides = (other: typeof place): boolean =>
                other.left < place.right && place.left < other.right && Math.abs(other.top - place.top) < LABEL.height;
              while (labels.some(collides)) place.top += 2;
              labels.push(place);
              const title = `${point.name}: ${formatQuality(point.quality)} at ${formatPrice(point.price)}`;
              return (
                <a key={point.name} href={point.href} class={frontier.includes(point) ? "point" : "point beaten"}>
                  <title>{title}</title>
                  {point.interval && (
                    <line x1={cx} x2={cx} y1={y.scale(point.interval[0])} y2={y.scale(point.interval[1])} />
                  )}
                  <circle cx={cx} cy={cy} r="4.5" />
                  <text x={flipped ? place.right : left} y={place.top} text-anchor={flipped ? "end" : "start"}>
                    {text}
                  </text>
                </a>
              );
            })}
          </>
        );
      }}
    </Plot>
  );
}
