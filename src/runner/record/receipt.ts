import type { Completion } from "../../model/run.ts";
import type { EndedRun, Receipt } from "../../report/events.ts";

/** The first of these that any run has is the invocation's. */
const SEVERITY: Completion[] = ["interrupted", "aborted", "budget-exhausted", "completed"];

export function isAllSkipped({ summary: { skipped, passed, failed, errored } }: EndedRun): boolean {
  return skipped > 0 && passed + failed + errored === 0;
}

export function exitCodeOf(completion: Completion, runs: EndedRun[]): number {
  if (completion === "interrupted") return 130;
  if (completion !== "completed" || runs.some(isAllSkipped)) return 2;
  // A shard may get no evals.
  return runs.every(({ header, summary }) => summary.held || header.evals === 0) ? 0 : 1;
}

export function receiptOf(
  invocation: Pick<Receipt, "invocationId" | "startedAt">,
  runs: EndedRun[],
  own: Completion,
): Receipt {
  const completion = SEVERITY.find((kind) => kind === own || runs.some((run) => run.completion === kind)) ?? own;
  const sum = (
    field: "passed" | "failed" | "errored" | "skipped" | "notRecorded" | "unknown" | "softMisses" | "reused",
  ): number => runs.reduce((total, { summary }) => total + summary[field], 0);
  const known = Number(runs.reduce((usd, { summary }) => usd + summary.spent.knownUSD, 0).toPrecision(12));
  const whole = runs.every(({ summary }) => summary.spent.usd !== null);
  return {
    invocationId: invocation.invocationId,
    runIds: runs.map(({ header }) => header.id),
    startedAt: invocation.startedAt,
    completedAt: new Date().toISOString(),
    completion,
    passed: sum("passed"),
    failed: sum("failed"),
    errored: sum("errored"),
    skipped: sum("skipped"),
    notRecorded: sum("notRecorded"),
    unknown: sum("unknown"),
    softMisses: sum("softMisses"),
    reused: sum("reused"),
    costUSD: whole ? known : null,
    knownCostUSD: whole || known === 0 ? undefined : known,
    exitCode: exitCodeOf(completion, runs),
  };
}
