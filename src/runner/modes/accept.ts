import { userInfo } from "node:os";
import { UserError } from "../../model/errors.ts";
import { formatLocator, parseLocator } from "../../model/locator.ts";
import { loadEnvFile } from "../../project/env-file.ts";
import { type Store, writeStore } from "../../store/db/store.ts";
import { addAcceptance, commit } from "../../store/db/write.ts";
import { filledAttempts } from "../../store/read/history.ts";
import { attemptAt, type StoredAttempt } from "../../store/read/slots.ts";
import { plannedEvals } from "../plan/plan.ts";
import { changedFiles, whatChanged } from "../plan/reuse.ts";
import { pastOf } from "../plan/run-history.ts";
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
export async function accept(
  root: string,
  locators: string[],
  experiment: string | undefined,
  strict: boolean,
): Promise<Accepted[]> {
  loadEnvFile(root);
  const store = writeStore(root);
  const named = locators.map((text) => requireAttempt(store, text));
  const experiments = experiment?.split(",") ?? [...new Set(named.map(({ experimentId }) => experimentId))];
  const { executor, catalog } = await loadInExecutor(root, {
    selection: { experiments, evals: [...new Set(named.map(({ evalId }) => evalId))], tags: [] },
    options: { strict, keepSandbox: false, mode: "run" },
    pair: true,
    timeoutMs: LOAD_TIMEOUT_MS,
  });
  executor.kill();

  const past = pastOf(root, store, catalog, { reuse: "default" }, () => {});
  const left = new Set(named.map(({ locator }) => locator));
  const accepted: Accepted[] = [];
  commit(store, () => {
    for (const described of catalog.experiments) {
      const { history, present } = past(described.id);
      for (const { entry, pairing, fingerprint } of plannedEvals(catalog, described, {})) {
        for (const attempt of filledAttempts(store, described.id, entry.id)) {
          const earlier = history(entry.id, attempt);
          if (!earlier || !pairing) continue;
          const { locator, result, watched } = earlier;
          const graded = (result.verdict === "passed" || result.verdict === "failed") && !watched;
          if (!graded || (named.length > 0 && !left.delete(locator))) continue;
          const changes = changedFiles(result.files, present).map((path) => `file ${path} changed`);
          if (earlier.fingerprint !== fingerprint)
            changes.unshift(whatChanged(earlier.fingerprint, fingerprint, present));
          if (changes.length === 0) continue;
          const files = Object.fromEntries(
            Object.keys(result.files ?? {}).map((path) => [path, present.hashOfFile(path)]),
          );
          addAcceptance(store, locator, fingerprint, files, userInfo().username);
          accepted.push({
            locator: formatLocator(locator),
            experimentId: described.id,
            evalId: entry.id,
            change: changes.join("; "),
            pinned: pairing.pinned,
          });
        }
      }
    }
    const [refused] = left;
    if (refused === undefined) return;
    throw new UserError(
      `${formatLocator(refused)} cannot be accepted. Only a slot's latest attempt can be, if it passed or failed and came from neither --replay nor --watch.`,
      {
        fix: "See the latest with: niceeval show",
      },
    );
  });
  store.close();
  return accepted;
}
