import type { Usage } from "./turn.ts";

/** Adds two usages. A cost or a model is kept only when both sides agree on having one, so an unknown is never summed as 0. */
export function addUsage(a: Usage | undefined, b: Usage): Usage {
  if (!a) return b;
  const sum: Usage = { inputTokens: a.inputTokens + b.inputTokens, outputTokens: a.outputTokens + b.outputTokens };
  for (const field of ["cacheReadTokens", "cacheWriteTokens", "cacheWriteHourTokens", "requests"] as const) {
    if (a[field] !== undefined || b[field] !== undefined) sum[field] = (a[field] ?? 0) + (b[field] ?? 0);
  }
  if (a.costUSD !== undefined && b.costUSD !== undefined) sum.costUSD = a.costUSD + b.costUSD;
  if (a.model !== undefined && a.model === b.model) sum.model = a.model;
  return sum;
}

export function totalTokens(usage: Usage): number {
  return usage.inputTokens + usage.outputTokens + (usage.cacheReadTokens ?? 0) + (usage.cacheWriteTokens ?? 0);
}

/** USD for a million tokens of each kind. */
export interface Price {
  inputPerMTok: number;
  outputPerMTok: number;
  /** Defaults to the input price. */
  cacheReadPerMTok?: number;
  /** Defaults to the input price. */
  cacheWritePerMTok?: number;
}

/** Null is a cost that is not known, and so is any sum that holds one. */
export function addCosts(a: number | null = 0, b: number | null = 0): number | null {
  return a === null || b === null ? null : a + b;
}
