// Compiling takes a core of its own, and in a run of a thousand attempts it costs a fifth more time than it saves.
import type { Catalog } from "../model/catalog.ts";

/** From about this many attempts on, it pays. */
const MANY = 2500;

/** Has the runtime compile only code that is very hot. */
export function expectShortRun(): void {
  Bun.unsafe.setJITPolicy(16);
}

export function expectAttempts(count: number): void {
  if (count >= MANY) Bun.unsafe.setJITPolicy(2);
}

export function expectRunOf({ experiments }: Catalog): void {
  expectAttempts(experiments.reduce((sum, { evals, config }) => sum + evals.length * (config.attempts ?? 1), 0));
}

/** Beside an agent that keeps the process waiting, compiling is free. */
export function expectIdleTime(): void {
  Bun.unsafe.setJITPolicy(1);
}

/** In a long synchronous loop, as in `export` and `import`, the heap otherwise grows to several times what is in use. */
export function collectNowAndThen(records: number): void {
  if (records % 20_000 === 0) Bun.gc(true);
}
