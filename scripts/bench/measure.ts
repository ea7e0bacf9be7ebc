import { options } from "./options.ts";

export interface Sample {
  ms: number;
  /** The peak of all its processes together. */
  mb?: number;
  /** It was stopped at its time limit, so `ms` is a lower bound. */
  capped?: boolean;
}

export interface Contender {
  name: string;
  /** The `first` run warms the caches, and is the one whose memory is watched and whose work is checked in full. */
  run(first: boolean): Promise<Sample>;
  /** Under `--beside`: the same work, done by the other binary. */
  beside?: Contender;
}

export type Measurement = Sample & { name: string };

/** A contender slower than this is run once. */
const SLOW_MS = 5000;
const ROUNDS = { least: 3, most: 21 };
/** Past the least number of rounds, a contender runs again until it has had this much time. */
const SHARE_MS = 700;
/** For a row whose ratio lies within the noise of its goal. */
export const CLOSE_SHARE_MS = 9000;

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
export const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;

/** What `--beside` has measured and the report has yet to take. */
export const pairs: [ours: Measurement, other: Measurement][] = [];

/** Runs the contenders in turn, round after round, so that a noisy moment falls on all of them. Gives medians. */
export async function measure<const All extends Contender[]>(
  contenders: All,
  shareMs = SHARE_MS,
): Promise<{ [Index in keyof All]: Measurement }> {
  const entries = [];
  for (const contender of contenders.flatMap((each) => (each.beside ? [each.beside, each] : each)))
    entries.push({ contender, first: await contender.run(true), times: [] as number[], spent: 0 });
  for (let round = 0; round < (options.quick ? 0 : ROUNDS.most); round++) {
    for (const entry of entries) {
      if (entry.first.ms > SLOW_MS || (round >= ROUNDS.least && entry.spent > shareMs)) continue;
      entry.spent += await timed(async () => entry.times.push((await entry.contender.run(false)).ms));
    }
  }
  const measured = new Map(
    entries.map(({ contender, first, times }) => [
      contender,
      { ...first, name: contender.name, ms: times.length > 0 ? median(times) : first.ms },
    ]),
  );
  const of = (contender: Contender): Measurement => measured.get(contender) as Measurement;
  for (const each of contenders) if (each.beside) pairs.push([of(each), of(each.beside)]);
  return contenders.map(of) as { [Index in keyof All]: Measurement };
}

export async function timed(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Work that is done from this process. */
export const call = (name: string, work: () => unknown): Contender => ({
  name,
  run: async () => ({ ms: await timed(work) }),
});
