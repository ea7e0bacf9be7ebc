import { SQLiteError } from "bun:sqlite";
import * as z from "zod";
import { UserError } from "../../model/errors.ts";
import { Completion, EvalEntry, type RunHeader } from "../../model/run.ts";
import { attemptsOf } from "../../model/slot-count.ts";
import { ulidOf } from "../../platform/ulid.ts";
import { splitPinName } from "../../project/pin/pin-name.ts";
import { soundBlob } from "../db/reach.ts";
import type { ShardPlan } from "../db/shard-plan.ts";
import type { Store } from "../db/store.ts";
import { beginRun, publishRun } from "../db/write.ts";
import { runAt, type StoredRun } from "../read/runs.ts";
import type { ExportFile } from "./open-exports.ts";

export interface Join {
  runId: string;
  /** The numbers of the shards that were joined, and how many the plan has. */
  shards: number[];
  count: number;
}

interface Shard extends NonNullable<RunHeader["shard"]> {
  run: StoredRun;
  path: string;
}

const Plan: z.ZodType<ShardPlan> = z.object({ full: z.boolean(), evals: z.array(EvalEntry) });

/** Replaces the shards in a store of opened exports by one run for each plan. */
export function joinShards(store: Store, files: readonly ExportFile[]): Join[] {
  const planOf = ({ run, planHash }: Shard): string => `${run.header.experimentId} ${planHash}`;
  const inFiles = files.map(({ path, runIds }) =>
    runIds.flatMap((id): Shard[] => {
      const run = runAt(store, id);
      return run?.header.shard ? [{ ...run.header.shard, run, path }] : [];
    }),
  );
  // A file stands for its newest shard of each plan. Older ones are its store's history, and only fill gaps.
  const offered = inFiles.flatMap((shards) => [...new Map(shards.map((shard) => [planOf(shard), shard])).values()]);
  const history = Map.groupBy(inFiles.flat(), planOf);
  return [...Map.groupBy(offered, planOf)].flatMap(([plan, shards]) => {
    for (const [first, second] of Map.groupBy(shards, ({ index }) => index).values()) {
      if (first && second) throw givenTwice(first, second);
    }
    const older = (history.get(plan) ?? []).sort((a, b) => a.run.key - b.run.key);
    const byIndex = new Map([...older, ...shards].map((shard) => [shard.index, shard]));
    return join(store, [...byIndex.values()]) ?? [];
  });
}

function givenTwice({ index, count, run, path }: Shard, other: Shard): UserError {
  return new UserError(
    `Shard ${index}/${count} of ${run.header.experimentId} is given twice: in ${path} and ${other.path}.`,
    {
      fix: "Nothing was imported. Give one file for each shard, and export only its own run: niceeval export --run latest --out FILE",
    },
  );
}

/** The same shards always give the same ULID, which is what makes importing them again change nothing. */
function idFor(store: Store, startedAt: string, runs: StoredRun[]): string {
  // An unfinished shard that is exported again may hold more, and then makes another run.
  const filled = store.query<{ count: number }, [number]>("SELECT count(*) AS count FROM slots WHERE run = ?");
  const parts = runs.map(({ key, header, state }) => `${header.id} ${state} ${filled.get(key)?.count}`);
  const digest = Bun.CryptoHasher.hash("sha256", parts.sort().join(), "hex");
  return ulidOf(Date.parse(startedAt).toString(16) + digest.slice(0, 20));
}

function readPlan(store: Store, { planHash, path }: Shard): ShardPlan {
  try {
    return Plan.parse(JSON.parse(soundBlob(store, planHash) ?? ""));
  } catch {
    throw new UserError(`${path} holds a shard, but not its plan.`, { fix: "Run and export that shard again." });
  }
}

/** What changed under any shard stops results from being carried, and so does an environment that was not the same for all. */
function joinedPin(runs: StoredRun[], last: RunHeader): Pick<RunHeader, "pin" | "pinMoved"> {
  const moves = runs.flatMap(({ header }) => Object.entries(header.pinMoved ?? {}));
  const environments = new Set(runs.map(({ header }) => splitPinName(header.pin).environment));
  return {
    pin: environments.size === 1 ? last.pin : splitPinName(last.pin).files,
    pinMoved: moves.length > 0 ? Object.fromEntries(moves) : undefined,
  };
}

/** Undefined where the files already hold this join, as the export of a store that once made it does. */
function join(store: Store, shards: Shard[]): Join | undefined {
  // It starts with its last shard, so that it sorts after them all, and after any join of only some of them.
  const last = shards.reduce((a, b) => (b.run.key > a.run.key ? b : a));
  const runs = shards.map(({ run }) => run);
  const ids = runs.map(({ header }) => header.id);
  const id = idFor(store, last.run.header.startedAt, runs);
  if (runAt(store, id)) return undefined;

  const { full, evals } = readPlan(store, last);
  const { header } = last.run;
  const slots = evals.reduce((sum, entry) => sum + attemptsOf(entry, header.config), 0);
  const joined = { ...header, ...joinedPin(runs, header), id, full, evals: evals.length, slots, shard: undefined };
  const key = beginRun(store, joined, evals);
  for (const { run, path } of shards) {
    try {
      store.run("UPDATE slots SET run = ? WHERE run = ?", [key, run.key]);
    } catch (error) {
      if (!(error instanceof SQLiteError && error.code?.startsWith("SQLITE_CONSTRAINT"))) throw error;
      throw new UserError(`The shard in ${path} overlaps another.`, { fix: "Run and export the shards again." });
    }
  }
  const listed = "(SELECT value FROM json_each(?2))";
  store.run(`UPDATE attempts SET run_id = ?1 WHERE run_id IN ${listed}`, [id, JSON.stringify(ids)]);
  for (const run of runs) store.run("DELETE FROM runs WHERE key = ?", [run.key]);

  const endings = runs.map(({ state }) => Completion.catch("interrupted").parse(state));
  const whole = shards.length === last.count ? "completed" : "interrupted";
  const commits = new Set(runs.map(({ git }) => git?.commit));
  publishRun(store, key, {
    completion: endings.find((ending) => ending !== "completed") ?? whole,
    completedAt: new Date(
      Math.max(...runs.map((run) => Date.parse(run.completedAt ?? run.header.startedAt))),
    ).toISOString(),
    git:
      last.run.git && commits.size === 1 ? { ...last.run.git, dirty: runs.some(({ git }) => git?.dirty) } : undefined,
    summary: null,
  });
  return { runId: id, shards: shards.map(({ index }) => index).sort((a, b) => a - b), count: last.count };
}
