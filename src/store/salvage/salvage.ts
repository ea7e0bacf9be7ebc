import { existsSync, renameSync, rmSync } from "node:fs";
import { UserError } from "../../model/errors.ts";
import { slotCount } from "../../model/slot-count.ts";
import { connect, formatOf, isDamaged, type Store } from "../db/connection.ts";
import { upgradeRows } from "../db/format-1.ts";
import { unusedName } from "../db/migrate.ts";
import { allRuns } from "../db/reach.ts";
import { FORMAT_VERSION } from "../db/schema.ts";
import { createStore } from "../db/store.ts";
import { commit } from "../db/write.ts";
import { listedEvals } from "../read/runs.ts";
import { attemptAt } from "../read/slots.ts";
import { copyRows } from "./copy-rows.ts";
import { mend } from "./mend.ts";
import { openPages } from "./pages.ts";
import { recordsIn } from "./records.ts";

export interface Salvaged {
  runs: number;
  /** Those whose result can be read. */
  attempts: number;
  /** Runs that lost their own record, and were made again from their slots. */
  remadeRuns: number;
  lostResults: number;
  /** Of runs that had completed. */
  emptySlots: number;
  /** Where the damaged file now is. */
  backup: string;
}

const FILES = ["", "-wal", "-shm"];

/** A store of a newer format counts as sound, since its rows would not be recognised. */
function isSound(path: string): boolean {
  try {
    using store = connect(path, { readonly: true });
    if (formatOf(store) > FORMAT_VERSION) return true;
    const [[verdict] = []] = store.query("PRAGMA integrity_check(1)").values();
    return verdict === "ok" && allRuns(store).every(({ key, run }) => run && listedEvals(store, key));
  } catch (error) {
    if (isDamaged(error)) return false;
    throw error;
  }
}

function countsOf(store: Store): Pick<Salvaged, "runs" | "attempts" | "lostResults" | "emptySlots"> {
  const counts = { runs: 0, attempts: 0, lostResults: 0, emptySlots: 0 };
  using attempts = store.prepare<{ locator: number }, []>("SELECT locator FROM attempts");
  for (const { locator } of attempts.iterate())
    counts[attemptAt(store, locator)?.damaged ? "lostResults" : "attempts"]++;
  const filled = store.query<{ count: number }, [number]>("SELECT count(*) AS count FROM slots WHERE run = ?");
  for (const { key, run } of allRuns(store)) {
    if (run?.state === "running") {
      throw new UserError(`The run ${run.header.id} is in progress.`, { fix: "Nothing was changed. Stop it first." });
    }
    counts.runs++;
    if (run?.state !== "completed" || run.header.config.earlyExit) continue;
    counts.emptySlots += slotCount(run.header) - (filled.get(key)?.count ?? 0);
  }
  return counts;
}

function rebuild(path: string, draft: string): Omit<Salvaged, "backup"> {
  using pages = openPages(path);
  using store = createStore(draft);
  const salvaged = commit(store, () => {
    if (copyRows(store, recordsIn(pages))) upgradeRows(store);
    store.run("DROP TABLE IF EXISTS old_attempts");
    return { remadeRuns: mend(store), ...countsOf(store) };
  });
  store.run("PRAGMA wal_checkpoint(TRUNCATE)");
  return salvaged;
}

/** Replaces a damaged store by a new one with all that can be read of it. Undefined when it is not damaged. */
export function salvageStore(path: string): Salvaged | undefined {
  if (isSound(path)) return undefined;
  const draft = `${path}.salvage.tmp`;
  const removeDraft = (): void => FILES.forEach((suffix) => void rmSync(draft + suffix, { force: true }));
  removeDraft();
  try {
    const salvaged = rebuild(path, draft);
    const backup = unusedName(path, "damaged");
    for (const suffix of FILES) if (existsSync(path + suffix)) renameSync(path + suffix, backup + suffix);
    renameSync(draft, path);
    return { ...salvaged, backup };
  } finally {
    removeDraft();
  }
}
