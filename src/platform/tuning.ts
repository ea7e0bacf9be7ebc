// All that niceeval asks of the runtime's compilers and collector. Each gain was measured on 2 cores, with the row of
// scripts/bench that it names.
import type { Catalog } from "../model/catalog.ts";

/** Options that a process can only be given as it starts. */
export const EXECUTOR_TUNING = {
  // Or on a machine with 16 GiB the heap triples between full collections.
  BUN_JSC_heapGrowthFunctionThresholdInMB: "100000000",
  // The first compiler tier is cheap, so it starts early although `expectShortRun` holds the others back: 7% at `1k`.
  BUN_JSC_thresholdForJITAfterWarmUp: "50",
  // The top tier costs more than it saves, short of a loop that is truly hot.
  BUN_JSC_thresholdForFTLOptimizeAfterWarmUp: "500000",
};

/**
 * How many times hotter than usual code must be to be compiled at first, and for how long. A process that has lasted
 * longer will likely earn the compilers' time back.
 */
const AT_FIRST = { supervisor: { scale: 40, ms: 500 }, executor: { scale: 160, ms: 120 } };

/** Holds the compilers back, since they take a core of their own: 15% at `1k`. */
export function expectShortRun(role: keyof typeof AT_FIRST): void {
  Bun.unsafe.setJITPolicy(AT_FIRST[role].scale);
  setTimeout(compileAsUsual, AT_FIRST[role].ms).unref();
}

let isHeldBack = true;

export function compileAsUsual(): void {
  isHeldBack = false;
  Bun.unsafe.setJITPolicy(1);
}

/** Lets an executor compile sooner, the more attempts it is about to make. */
export function expectAttempts(count: number): void {
  if (count >= 2500) compileAsUsual();
  else if (count >= 400 && isHeldBack) Bun.unsafe.setJITPolicy(40);
}

export function attemptsIn({ experiments }: Pick<Catalog, "experiments">): number {
  return experiments.reduce((sum, { evals, config }) => sum + evals.length * (config.attempts ?? 1), 0);
}

/** In a long synchronous loop, as in `export` and `import`, the heap otherwise grows to several times what is in use. */
export function collectNowAndThen(records: number): void {
  if (records % 20_000 === 0) Bun.gc(true);
}

const COLLECT_EVERY_BYTES = 8 * 2 ** 20;

/** Spent chunks of a command's output pile up uncollected. For 1 GB, this cuts the process's growth from 70–85 MB to about 55. */
export function collectAfterOutput(bytesBefore: number, bytesAfter: number): void {
  if (Math.floor(bytesAfter / COLLECT_EVERY_BYTES) > Math.floor(bytesBefore / COLLECT_EVERY_BYTES)) Bun.gc(false);
}
