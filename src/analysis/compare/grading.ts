// Whether two runs of an eval were graded alike.
import { splitFingerprint } from "../../model/fingerprint.ts";
import type { Store } from "../../store/db/store.ts";
import { differencesOf, storedIngredients } from "../../store/read/history.ts";
import type { StoredAttempt } from "../../store/read/slots.ts";
import { measuredAttempts } from "../trials.ts";
import type { Pair } from "./pairing.ts";

export interface Regrading {
  /** The evals whose own source, data or sent files differ between the sides. */
  edited: string[];
  /** The evals that another judge graded, and the two judges of the first of them. */
  rejudged: { evalIds: string[]; baseline: string; candidate: string } | null;
}

/** The judge that an attempt was set up with, in words, such as `model gpt-5, temperature 0`. */
function judgeOf(store: Store, { fingerprint }: StoredAttempt): string {
  const ingredients = Object.entries(storedIngredients(store, splitFingerprint(fingerprint).setup) ?? {});
  const settings = ingredients.flatMap(([name, value]) => (/^judge /.test(name) ? `${name.slice(6)} ${value}` : []));
  return settings.sort().join(", ") || "none";
}

const isJudged = ({ result }: StoredAttempt): boolean => result.judgeCostUSD !== undefined;
const withoutSetup = (fingerprint: string): string => fingerprint.slice(fingerprint.indexOf(".") + 1);

export function regradingOf(pairs: readonly Pair[], baselineStore: Store, candidateStore: Store): Regrading {
  const differences = differencesOf(baselineStore, candidateStore);
  const regrading: Regrading = { edited: [], rejudged: null };
  for (const pair of pairs) {
    const [before, after] = [measuredAttempts(pair.before), measuredAttempts(pair.after)];
    const [old, now] = [before.find(({ result }) => result.files) ?? before[0], after[0]];
    if (!old || !now) continue;
    const judged = before.some(isJudged) || after.some(isJudged);
    // Most evals are the same on both sides. The experiment's setup bears on grading only through its judge.
    const gradingOf = ({ fingerprint }: StoredAttempt): string => (judged ? fingerprint : withoutSetup(fingerprint));
    if (!old.result.files && after.every((attempt) => gradingOf(attempt) === gradingOf(old))) continue;
    const found = after.map((attempt) => differences(old, attempt));
    const { id } = pair.baseline.entry;
    if (found.some(({ edited }) => edited)) regrading.edited.push(id);
    if (!judged || !found.some(({ judge }) => judge)) continue;
    regrading.rejudged ??= {
      evalIds: [],
      baseline: judgeOf(baselineStore, old),
      candidate: judgeOf(candidateStore, now),
    };
    regrading.rejudged.evalIds.push(id);
  }
  return regrading;
}
