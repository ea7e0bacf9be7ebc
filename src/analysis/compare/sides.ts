// From the names given to `compare` to the runs that they stand for.
import { UserError } from "../../model/errors.ts";
import { matchSelector, select } from "../../model/selector.ts";
import type { Store } from "../../store/db/store.ts";
import { damagedRun, experimentIdsOf, findRun, requireRuns, runsOf, type StoredRun } from "../../store/read/runs.ts";
import { nearest } from "../../text/nearest.ts";
import { type Results, resultsOfRun } from "../results.ts";

/** What one name stands for: runs, or some experiments of the project's store or of an exported file. */
export interface Side {
  name: string;
  store: Store;
  experimentIds: string[];
  runs?: StoredRun[];
  exported?: true;
}

export function sideInStore(store: Store, name: string): Side {
  const known = experimentIdsOf(store);
  const named = name
    .split(",")
    .map((selector) => (selector === "" ? [] : matchSelector(known, selector, "experiment")))
    .map((ids) => (ids.every((id) => isVariant(store, id)) ? ids : ids.filter((id) => !isVariant(store, id))));
  const isExperiments = named.every((ids) => ids.length > 0);
  const run = isExperiments && (name !== "latest" || known.includes(name)) ? undefined : findRun(store, name);
  if (run) {
    const runs = requireRuns(store, name);
    return { name, store, experimentIds: runs.map(({ header }) => header.experimentId), runs };
  }
  if (isExperiments) return { name, store, experimentIds: [...new Set(named.flat())] };
  const hint =
    known.length > 0
      ? ` Nearest experiments: ${nearest(name, known, 3).join(", ")}.`
      : " There are no results here yet.";
  throw new UserError(`"${name}" is no experiment, run or file.${hint}`, {
    fix: "Only what has run can be compared. See that with: niceeval show. Run an experiment with: niceeval exp NAME",
  });
}

export function sideInFile(store: Store, name: string): Side {
  const experimentIds = experimentIdsOf(store);
  if (experimentIds.length > 0) return { name, store, experimentIds, exported: true };
  throw new UserError(`${name} holds no run.`, { fix: "Export one with: niceeval export --run latest --out FILE" });
}

/** Whether a run can stand for its experiment. */
export function isFullRun({ header }: StoredRun): boolean {
  return header.full && header.mode !== "replay" && !header.against;
}

/** Whether an experiment was made from another by flags. It takes part only where it is named. */
export function isVariant(store: Store, experimentId: string): boolean {
  return runsOf(store, experimentId).next().value?.header.variantOf !== undefined;
}

/** Passing over a damaged run would compare an older one in its place, so meeting one is an error. */
function soundRuns({ store }: Side, experimentId: string): IteratorObject<StoredRun> {
  return runsOf(store, experimentId, (id) => {
    throw damagedRun(id);
  });
}

const fullRuns = (side: Side, experimentId: string): IteratorObject<StoredRun> =>
  soundRuns(side, experimentId).filter(isFullRun);

/** A run that `--against` may have stopped early is still the newest word on its experiment. */
function isCandidate(run: StoredRun): boolean {
  const { against } = run.header;
  return against ? !against.confirms : isFullRun(run);
}

/**
 * An experiment's latest full run that was not a replay. A candidate is that run even if it was cut short, since an
 * older one would let a gate pass on code that is gone. A baseline is a completed one where there is any.
 */
function runOf(side: Side, experimentId: string, role: "baseline" | "candidate" | "ranked"): StoredRun {
  const named = side.runs?.find(({ header }) => header.experimentId === experimentId);
  if (named) return named;
  const completed =
    role === "baseline" ? fullRuns(side, experimentId).find(({ state }) => state === "completed") : undefined;
  const run = completed ?? soundRuns(side, experimentId).find(role === "candidate" ? isCandidate : isFullRun);
  if (run) return run;
  const [latest, another] = runsOf(side.store, experimentId).take(2);
  // A file of one run means that run, whatever kind it is.
  if (latest && !another && side.exported && (role === "candidate" || !latest.header.against)) return latest;
  throw new UserError(
    `${experimentId} has no full run${side.name === experimentId ? "" : ` in ${side.name}`}: each was a replay, ran under --against, or was narrowed to some of its evals.`,
    {
      fix: `Run all of it with: niceeval exp ${experimentId}\nOr name a run${latest ? `, such as ${latest.header.id}` : ""}.`,
    },
  );
}

function runBefore(side: Side, candidate: StoredRun): StoredRun {
  const { experimentId, id } = candidate.header;
  const run = fullRuns(side, experimentId).find(({ key, state }) => key < candidate.key && state === "completed");
  if (run) return run;
  throw new UserError(`${experimentId} has no completed full run before ${id} to compare it with.`, {
    fix: `Run it again with: niceeval exp ${experimentId}\nOr name both sides: niceeval compare BASELINE CANDIDATE`,
  });
}

function narrowed(side: Side, exp: string | undefined): string[] {
  const { experimentIds } = side;
  return exp === undefined || experimentIds.length === 1
    ? experimentIds
    : select(experimentIds, exp.split(","), "experiment");
}

/** A side's one experiment. Among several, it is the one that the other side has too. */
function soleExperiment(side: Side, other: Side, exp: string | undefined): string {
  const [own, others] = [narrowed(side, exp), narrowed(other, exp)];
  const [sole, another] = own.length > 1 ? own.filter((id) => others.includes(id)) : own;
  if (sole !== undefined && another === undefined) return sole;
  throw new UserError(`${side.name} holds several experiments: ${own.join(", ")}.`, {
    fix: `Choose one, as in: --exp ${sole ?? own[0]}`,
  });
}

/** The baseline for a run of this experiment that has yet to be made. */
export function baselineOf(side: Side, experimentId: string): Results {
  const { experimentIds, name } = side;
  const id = experimentIds.length === 1 ? experimentIds[0] : experimentIds.find((each) => each === experimentId);
  if (id === undefined) {
    throw new UserError(`${name} holds several experiments, and not ${experimentId}: ${experimentIds.join(", ")}.`, {
      fix: "Name one experiment or run, or a file that holds one.",
    });
  }
  return resultsOfRun(side.store, asBaseline(runOf(side, id, "baseline")));
}

function asBaseline(run: StoredRun): StoredRun {
  if (!run.header.against) return run;
  throw new UserError(
    `Run ${run.header.id} was made with --against, which takes only some evals, so it is no baseline.`,
    {
      fix: `Name its experiment for the latest full run, or make one with: niceeval exp ${run.header.experimentId}`,
    },
  );
}

export type Contest = { baseline: Results; candidate: Results } | { group: Results[] };

export function contestOf(first: Side, second: Side | undefined, exp: string | undefined): Contest {
  if (!second) {
    const ids = narrowed(first, exp);
    const latest = ids.map((id) =>
      resultsOfRun(first.store, runOf(first, id, ids.length > 1 ? "ranked" : "candidate")),
    );
    const [candidate] = latest;
    if (!candidate || latest.length > 1) return { group: latest };
    return { baseline: resultsOfRun(first.store, runBefore(first, candidate.run)), candidate };
  }
  const before = asBaseline(runOf(first, soleExperiment(first, second, exp), "baseline"));
  const after = runOf(second, soleExperiment(second, first, exp), "candidate");
  return { baseline: resultsOfRun(first.store, before), candidate: resultsOfRun(second.store, after) };
}
