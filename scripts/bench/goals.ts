// Each function turns measurements into a line of the table.
import type { Measurement } from "./measure.ts";

export interface Line {
  work: string;
  measured: string;
  goal?: string;
  ratio?: string;
  /** How many times too slow or too large it is: up to 1, the goal is met. A line with no goal has none. */
  gap?: number;
  /** Missing this goal is a fault, and fails the benchmark. */
  binding?: boolean;
}

export const count = (n: number): string => Math.round(n).toLocaleString("en");
export const times = (ratio: number): string => `${ratio.toFixed(ratio < 10 ? 2 : 1)}x`;
const duration = (ms: number): string =>
  ms < 1000 ? `${ms.toFixed(ms < 100 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(2)} s`;

/** Memory is sampled, so it says little of a run that is over in a few samples. */
const withMemory = ({ ms, mb }: Measurement): string => (mb && ms > 150 ? ` in ${count(mb)} MB` : "");

export const listed = (all: Measurement[]): string =>
  all.map((one) => `${one.name} ${one.capped ? "over " : ""}${duration(one.ms)}${withMemory(one)}`).join("; ");

export const note = (work: string, ...all: Measurement[]): Line => ({ work, measured: listed(all) });

export function within(
  work: string,
  limit: number,
  ours: Measurement,
  base: Measurement,
  ...rest: Measurement[]
): Line {
  const ratio = ours.ms / base.ms;
  const goal = limit === 1 ? `Faster than ${base.name}` : `Within ${limit}x ${base.name}`;
  return { ...note(work, ours, base, ...rest), goal, ratio: times(ratio), gap: ratio / limit };
}

/** Against the fastest of the `rivals`. With none, there is only the measurement. */
export function faster(
  work: string,
  factor: number,
  ours: Measurement,
  rivals: Measurement[],
  ...rest: Measurement[]
): Line {
  const line = note(work, ours, ...rivals, ...rest);
  const [best] = rivals.toSorted((a, b) => a.ms - b.ms);
  if (!best) return line;
  const ratio = best.ms / ours.ms;
  return { ...line, goal: `${factor}x faster than ${best.name}`, ratio: `${times(ratio)} faster`, gap: factor / ratio };
}

export function memoryWithin(work: string, limit: number, ours: Measurement, base: Measurement): Line {
  const ratio = Number(ours.mb) / Number(base.mb);
  return {
    work: `${work}: memory`,
    measured: [ours, base].map(({ name, mb }) => `${name} ${count(Number(mb))} MB`).join("; "),
    goal: limit === 1 ? `Less than ${base.name}` : `Within ${limit}x ${base.name}`,
    ratio: times(ratio),
    gap: ratio / limit,
  };
}

/** Linear growth is 10x. The rest is room for sorting, caches and noise. */
const LINEAR = 15;

/** Takes a small size, a usual one and ten times that. The small one stands for the fixed cost, which would hide growth. */
export function linear(work: string, all: Measurement[]): Line {
  const [small = 0, usual = 0, large = 0] = all.map(({ ms }) => ms);
  // Where the usual size costs hardly more than the small one, their difference is noise.
  const ratio = Math.max(0, large - small) / Math.max(usual - small, usual / 3);
  return { ...note(work, ...all), goal: `Linear: at most ${LINEAR}x`, ratio: times(ratio), gap: ratio / LINEAR };
}
