import type { AssertionRecord, Evidence, Verdict } from "../../model/attempt.ts";
import { UserError } from "../../model/errors.ts";
import type { Job } from "../../protocol/messages.ts";
import { unseal } from "../../protocol/sealed.ts";
import { type ValidationRow, validationLines } from "../../report/rehearsal.ts";
import { createStore } from "../../store/db/store.ts";
import { freeLocators } from "../../store/db/write.ts";
import { type Invocation, load } from "../invocation.ts";
import { limitsOf } from "../options.ts";
import { planFor } from "../plan/prepare.ts";
import { startPool } from "../pool/pool.ts";
import { receiptOf } from "../record/receipt.ts";
import { lateError } from "../recovery/synthetic-results.ts";
import { drive } from "../schedule/drive.ts";
import { concurrencyOf, workOf } from "../schedule/work.ts";

/**
 * Why an eval that failed when the agent did nothing may still have no bug to find. Any eval fails then on `fileChanged`
 * or `calledTool`, so one of its strongest checks must: `verify`, else a command, else any check of the sandbox's state.
 */
function problemWhenUntouched(assertions: readonly AssertionRecord[]): string | undefined {
  const strongest = [
    assertions.filter(({ tests }) => tests),
    assertions.filter(({ kind }) => kind === "tests"),
    assertions.filter(({ kind }) => kind !== "activity"),
  ].find((checks) => checks.length > 0);
  if (!strongest || strongest.some(({ outcome }) => outcome === "failed")) return undefined;
  const names = (records: readonly AssertionRecord[]): string => records.map(({ name }) => name).join(", ");
  const failed = assertions.filter(({ outcome }) => outcome === "failed");
  return `its tests pass untouched: only ${names(failed)} failed, and not ${names(strongest)}`;
}

function rowOf(
  { experimentId, evalId, solution }: Pick<Job, "experimentId" | "evalId" | "solution">,
  verdict: Verdict,
  outcome: Evidence["outcome"],
): ValidationRow {
  const expected = solution === undefined ? "failed" : "passed";
  const problem = expected === "failed" && verdict === "failed" ? problemWhenUntouched(outcome.assertions) : undefined;
  return {
    event: "validation",
    experimentId,
    evalId,
    solution: solution ?? null,
    expected,
    verdict,
    ok: verdict === expected && !problem,
    problem,
    outcome,
  };
}

/** `exp --validate`: each sandboxed eval must fail when the agent does nothing, and pass with each of its solutions. */
export async function validate(invocation: Invocation): Promise<number> {
  const { root, options, emit, stop, identity } = invocation;
  const loaded = await load(invocation);
  const nothingStored = createStore(":memory:");
  const limits = limitsOf(loaded.catalog, options);
  const rows: ValidationRow[] = [];
  const tried = new Map<Job, ValidationRow>();
  let locator = freeLocators(nothingStored, 2 ** 20);

  const work = (await planFor(invocation, nothingStored, loaded)).map((run) => {
    for (const { entry } of run.evals) {
      const error = entry.broken && { phase: "eval.load", ...entry.broken };
      if (error)
        rows.push(rowOf({ experimentId: run.experiment.id, evalId: entry.id }, "errored", { assertions: [], error }));
    }
    const tries = run.slots
      .filter(({ of, attempt }) => attempt === 0 && of.pairing?.sandboxed)
      .flatMap((slot) => [undefined, ...(slot.of.entry.solutions ?? [])].map((solution) => ({ slot, solution })));
    const entry = workOf(
      { ...run, config: { ...run.config, earlyExit: false, budget: undefined } },
      tries.map(({ slot }) => slot),
      locator,
      limits,
    );
    for (const [index, job] of entry.jobs.entries()) job.solution = tries[index]?.solution;
    locator += tries.length;
    return entry;
  });
  const jobs = new Map<number | undefined, Job>(work.flatMap((entry) => entry.jobs).map((job) => [job.locator, job]));
  const total = rows.length + jobs.size;
  if (total === 0) throw new UserError("None of the selected evals has a sandbox, so there is nothing to validate.");

  emit({ type: "progress", message: `Validating with ${total} tries, and calling no agent` });
  const completionOf = await drive({
    work,
    rules: { cap: limits, budget: undefined, bail: false, batching: false },
    connect: (listener) => startPool(root, loaded, listener),
    record({ locator }, event) {
      const job = jobs.get(locator);
      if (job && event.type === "finished") {
        const row = rowOf(job, event.result.verdict, event.evidence.outcome);
        rows.push(row);
        tried.set(job, row);
      }
      const row = job && tried.get(job);
      if (row && event.type === "overturned") {
        const outcome = { ...row.outcome, error: lateError(unseal<"overturned">(event).fault) };
        Object.assign(row, { verdict: "errored", ok: false, outcome });
      }
    },
    emit,
    stop,
  });

  const key = ({ experimentId, evalId, solution }: ValidationRow): string =>
    `${experimentId}\0${evalId}\0${solution ?? ""}`;
  rows.sort((a, b) => (key(a) < key(b) ? -1 : 1));
  const counts = { total, configs: work.length, concurrency: concurrencyOf(work, limits), reused: 0 };
  emit({ type: "rehearsed", counts, rows, lines: (width) => validationLines(rows, options.strict, width) });

  const completion =
    work.map(({ experimentId }) => completionOf(experimentId)).find((kind) => kind !== "completed") ?? "completed";
  const receipt = receiptOf(identity, [], completion);
  const passed = rows.filter(({ ok }) => ok).length;
  const errored = rows.filter(({ verdict }) => verdict === "errored").length;
  Object.assign(receipt, { passed, errored, failed: rows.length - passed - errored, notRecorded: total - rows.length });
  receipt.exitCode ||= passed === total ? 0 : 1;
  emit({ type: "end", receipt, runs: [] });
  return receipt.exitCode;
}
