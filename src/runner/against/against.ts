// `exp --against BASELINE`: runs evals until it is known whether the candidate is worse, and no further.
import { appendFileSync } from "node:fs";
import { type Comparison, compare } from "../../analysis/compare/compare.ts";
import { applyGates, gateExitCode, requireTag, tooFew } from "../../analysis/compare/gates.ts";
import { baselineOf, type Side } from "../../analysis/compare/sides.ts";
import { narrow, type Results, resultsOfRun } from "../../analysis/results.ts";
import { SequentialContest } from "../../analysis/sequential/contest.ts";
import { UserError } from "../../model/errors.ts";
import { contentHash } from "../../model/hash.ts";
import { slotCount } from "../../model/slot-count.ts";
import { errorFrom } from "../../protocol/caller.ts";
import { againstLines, againstStatus } from "../../report/against.ts";
import type { InvocationEvent, Receipt } from "../../report/events.ts";
import type { Store } from "../../store/db/store.ts";
import { requireRun } from "../../store/read/runs.ts";
import { codeBlock } from "../../text/markdown.ts";
import { carryOut, endWith, type Invocation, invoke } from "../invocation.ts";
import { limitsOf } from "../options.ts";
import type { PlannedRun } from "../plan/plan.ts";
import type { Loaded } from "../pool/load.ts";
import { gitState } from "../record/git.ts";
import { confirm } from "./confirm.ts";
import { paceOf } from "./pace.ts";

const DEFAULT_MARGIN = 0.05;
/** A queue's cap is far above what its workers can take, and looking that far ahead would save nothing. */
const MOST_CONCURRENCY = 64;

type End = Extract<InvocationEvent, { type: "end" }>;

function soleRun(plan: PlannedRun[]): PlannedRun {
  const [planned, another] = plan;
  if (!planned || another) {
    throw new UserError("--against takes one experiment.", {
      fix: `Name one of: ${plan.map(({ experiment }) => experiment.id).join(", ")}`,
    });
  }
  // The evals in such a file would be unknown, and nothing need be paid to learn that.
  for (const { entry } of planned.evals) if (entry.broken) throw errorFrom({ file: entry.file, ...entry.broken });
  return planned;
}

/** The same change gets the same order, so that `--resume` and a second run go on where the first left off. */
async function seedOf(root: string, baseline: Results, { evals }: PlannedRun): Promise<string> {
  const commit = (await gitState(root))?.commit;
  return contentHash(JSON.stringify([baseline.run.header.id, commit, evals.map(({ fingerprint }) => fingerprint)]));
}

export function runAgainst(side: Side, invocation: Invocation): Promise<Receipt> {
  return invoke(invocation, (_, store, loaded, plan) => carryOutAgainst(side, invocation, store, loaded, plan));
}

async function carryOutAgainst(
  side: Side,
  invocation: Invocation,
  store: Store,
  loaded: Loaded,
  plan: PlannedRun[],
): Promise<Receipt> {
  const { root, options, emit } = invocation;
  const { margin = DEFAULT_MARGIN, failOnBroken } = options;
  const planned = soleRun(plan);
  const whole = baselineOf(side, planned.experiment.id);
  const baseline = planned.full
    ? whole
    : narrow(
        whole,
        planned.evals.map(({ entry }) => entry.id),
      );
  const seed = options.seed ?? (await seedOf(root, baseline, planned));
  planned.against = { baseline: baseline.run.header.id, margin, seed };

  // The run is not stored yet. Pairing needs only its settings.
  const run = { ...baseline.run, header: { ...baseline.run.header, id: "", config: planned.config } };
  const candidate: Results = {
    store,
    run,
    evals: planned.evals.map(({ entry }) => ({ entry, run, slots: [] })),
    damagedRuns: [],
  };
  const contest = new SequentialContest(baseline, candidate, margin, seed);
  const obstacle = tooFew(contest.order.length, baseline.evals.length, "eval", "can be paired");
  if (obstacle) {
    throw new UserError(`Nothing was run, since ${obstacle.reason}.`, {
      fix: "Make a baseline from the same evals, in which nearly all were measured.",
    });
  }
  if (failOnBroken) requireTag(failOnBroken, [baseline, candidate]);
  const isWatched = ({ entry }: Results["evals"][number]): boolean =>
    failOnBroken === "" || entry.tags?.includes(failOnBroken ?? "") === true;
  const watched = new Set(
    [baseline, candidate].flatMap(({ evals }) => evals.filter(isWatched).map(({ entry }) => entry.id)),
  );

  const sandboxed = planned.evals.every(({ pairing }) => pairing?.sandboxed);
  const limit = limitsOf(loaded.catalog, options).of(planned.experiment, sandboxed);
  const concurrency = options.queue === undefined ? limit : Math.min(limit, options.maxConcurrency ?? MOST_CONCURRENCY);
  const advanced = (): void => emit({ type: "status", text: againstStatus(contest.pairs, contest.progress) });
  const pace = paceOf({ planned, candidate, contest, concurrency, watched, advanced });

  // The last event waits for the conclusion.
  let end: End | undefined;
  const hold = (event: InvocationEvent): void => {
    if (event.type === "end") end = event;
    else emit(event);
  };
  await carryOut({ ...invocation, emit: hold }, store, loaded, [planned], pace);
  const ended = end as End;
  try {
    if (ended.runs.length > 0)
      ended.lines = await conclude(invocation, store, { planned, baseline, contest }, ended.receipt);
  } catch (error) {
    return endWith(error, invocation, ended.runs, ended.receipt.costUSD);
  }
  emit(ended);
  const { GITHUB_ACTIONS, GITHUB_STEP_SUMMARY } = process.env;
  if (GITHUB_ACTIONS === "true" && GITHUB_STEP_SUMMARY && ended.lines)
    appendFileSync(GITHUB_STEP_SUMMARY, `${codeBlock(Bun.stripANSI(ended.lines.join("\n")))}\n`);
  return ended.receipt;
}

/** Puts the conclusion and its exit code on the receipt, and gives the same in words. */
async function conclude(
  invocation: Invocation,
  store: Store,
  { planned, baseline, contest }: { planned: PlannedRun; baseline: Results; contest: SequentialContest },
  receipt: Receipt,
): Promise<string[] | undefined> {
  const { options, stop } = invocation;
  const result = contest.result();
  receipt.against = result;
  const concluded = result.conclusion !== "inconclusive";
  // A budget that ran out on attempts which the test no longer needed takes nothing from its conclusion.
  if (receipt.completion !== "completed" && !(concluded && receipt.completion === "budget-exhausted")) return undefined;

  const candidate = resultsOfRun(store, requireRun(store, receipt.runIds[0] as string));
  let comparison: Comparison = compare(baseline, candidate);
  if (options.confirm && comparison.broken.length > 0) {
    await confirm(invocation, store, planned, comparison.broken, receipt);
    comparison = compare(baseline, candidate);
  }
  Object.assign(result, { broken: comparison.broken, flaky: comparison.flaky });

  const gates = applyGates(
    comparison,
    baseline.evals.map(({ entry }) => entry),
    {
      failOnRegression: !concluded,
      failOnBroken: options.failOnBroken === "" || options.failOnBroken,
    },
  );
  receipt.exitCode = result.conclusion === "worse" ? 1 : gateExitCode(gates);
  receipt.completedAt = new Date().toISOString();
  if (stop.interrupt.aborted) Object.assign(receipt, { completion: "interrupted", exitCode: 130 });

  const unrun = new Set(candidate.evals.flatMap(({ entry, slots }) => (slots.length === 0 ? entry.id : [])));
  const savedUSD = contest.costOf(unrun);
  return againstLines({
    result,
    margin: planned.against?.margin ?? DEFAULT_MARGIN,
    comparison,
    gates,
    fallen: contest.fallen,
    saved: {
      attempts: receipt.notRecorded,
      of: slotCount(candidate.run.header),
      usd: savedUSD && savedUSD * planned.config.attempts,
    },
  });
}
