import { userInfo } from "node:os";
import { isMeasured, outcomeOf } from "../../analysis/outcome.ts";
import { UserError } from "../../model/errors.ts";
import { formatLocator, parseLocator } from "../../model/locator.ts";
import { loadEnvFile } from "../../project/env-file.ts";
import { type Store, writeStore } from "../../store/db/store.ts";
import { addAcceptance, commit } from "../../store/db/write.ts";
import { filledAttempts } from "../../store/read/history.ts";
import { attemptAt, type StoredAttempt } from "../../store/read/slots.ts";
import { plannedEvals } from "../plan/plan.ts";
import { pinsOf } from "../plan/prepare.ts";
import { standsForSlot } from "../plan/reuse.ts";
import { backgrounds } from "../plan/run-history.ts";
import { dependenciesOf, staleness, todayOf } from "../plan/staleness.ts";
import { LOAD_TIMEOUT_MS, loadInExecutor } from "../pool/load.ts";

export interface Accepted {
  locator: string;
  experimentId: string;
  evalId: string;
  /** What the person is vouching for. */
  change: string;
  pinned: boolean;
}

function requireAttempt(store: Store, text: string): StoredAttempt {
  const attempt = attemptAt(store, parseLocator(text) ?? -1);
  if (attempt) return attempt;
  throw new UserError(`There is no attempt ${text}.`, { fix: "Find locators with: niceeval show" });
}

/** Keeps those attempts, or all of an experiment's latest, valid for today's fingerprint. It is all or nothing. */
export async function accept(root: string, locators: string[], experiment: string | undefined): Promise<Accepted[]> {
  loadEnvFile(root);
  const store = writeStore(root);
  const named = locators.map((text) => requireAttempt(store, text));
  const experiments = experiment?.split(",") ?? [...new Set(named.map(({ experimentId }) => experimentId))];
  const { close, catalog } = await loadInExecutor(root, {
    selection: { experiments, evals: [...new Set(named.map(({ evalId }) => evalId))], tags: [] },
    options: { strict: false, keepSandbox: false, mode: "run" },
    pair: true,
    dry: true,
    timeoutMs: LOAD_TIMEOUT_MS,
  });
  close();

  const reader = await pinsOf(root, catalog);
  const backgroundOf = backgrounds(root, store, catalog, { reuse: "default", strict: false }, () => {}, {
    pins: reader?.pins ?? new Map(),
  });
  const left = new Set(named.map(({ locator }) => locator));
  const accepted: Accepted[] = [];
  commit(store, () => {
    for (const described of catalog.experiments) {
      const { history, present, pin } = backgroundOf(described.id);
      for (const of of plannedEvals(catalog, described, {}, pin)) {
        const { entry, pairing, fingerprint } = of;
        for (const attempt of filledAttempts(store, described.id, entry.id)) {
          const earlier = history.latest(entry.id, attempt, standsForSlot);
          if (!earlier || !pairing) continue;
          const { locator, result, madeIn } = earlier;
          // Misses are kept with the passes, or accepting would give each of them another roll.
          const measured = isMeasured(outcomeOf(earlier.first?.result ?? result)) && madeIn?.mode !== "watch";
          if (!measured || (named.length > 0 && !left.delete(locator))) continue;
          const change = staleness(earlier, of, history, present)?.decision().reason;
          if (change === undefined) continue;
          const hashes = Object.entries(dependenciesOf(earlier) ?? {}).map(([name, hash]) => [
            name,
            todayOf(name, of, present) ?? hash,
          ]);
          addAcceptance(store, locator, fingerprint, Object.fromEntries(hashes), userInfo().username);
          accepted.push({
            locator: formatLocator(locator),
            experimentId: described.id,
            evalId: entry.id,
            change,
            pinned: pairing.pinned,
          });
        }
      }
    }
    const [refused] = left;
    if (refused === undefined) return;
    throw new UserError(
      `${formatLocator(refused)} cannot be accepted. Only a slot's latest attempt can be, if it is a pass or a miss and did not come from --watch.`,
      {
        fix: "See the latest with: niceeval show",
      },
    );
  });
  store.close();
  return accepted;
}
