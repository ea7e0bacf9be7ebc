// What kind of change lies between two attempts of an eval. It reads only what every store format holds.
import type { AttemptResult } from "./attempt.ts";
import { ALL_ROWS, type Fingerprint, splitFingerprint } from "./fingerprint.ts";
import type { Ingredients } from "./hash.ts";

export interface Differences {
  /** The question or its grading: the eval's row, its code in `evals/`, its data, or a file that it sent or uploaded. */
  edited: boolean;
  /** The judge's model or settings. */
  judge: boolean;
  /** Anything else: the agent, its model, or the application's files, even those that the eval imports. */
  setup: boolean;
}

interface Made {
  fingerprint: Fingerprint;
  result: Pick<AttemptResult, "files">;
}

export type Differ = (before: Made, after: Made) => Differences;
type LookUp = (name: string) => Ingredients | undefined;

/** Where ingredients are lost, any difference counts as an edit or another judge. */
export function differ(earlier: LookUp, later: LookUp): Differ {
  const known = new Map<string, Differences>();
  const compared = (was: string, is: string, compare: typeof compareSetups): Differences =>
    known.getOrInsertComputed(`${was} ${is}`, () => {
      if (was === is) return NONE;
      return compare(earlier(was), later(is));
    });

  return (before, after) => {
    const [was, is] = [splitFingerprint(before.fingerprint), splitFingerprint(after.fingerprint)];
    const sources = compared(was.source, is.source, compareSources);
    const setups = compared(was.setup, is.setup, compareSetups);
    const bothPinned = was.pin !== undefined && is.pin !== undefined;
    const used = before.result.files ?? {};
    const usedFileChanged = Object.entries(after.result.files ?? {}).some(
      ([path, hash]) => (used[path] ?? hash) !== hash,
    );
    return {
      edited: sources.edited || was.row !== is.row || usedFileChanged || (bothPinned && was.own !== is.own),
      judge: setups.judge,
      setup: setups.setup || sources.setup || (bothPinned && was.pin !== is.pin),
    };
  };
}

const NONE: Differences = { edited: false, judge: false, setup: false };

function changedNames(before: Ingredients, after: Ingredients): string[] {
  return Object.keys({ ...before, ...after }).filter((name) => before[name] !== after[name]);
}

function compareSetups(before: Ingredients | undefined, after: Ingredients | undefined): Differences {
  if (!before || !after) return { edited: false, judge: true, setup: true };
  const changed = changedNames(before, after);
  const isJudge = (name: string): boolean => name.startsWith("judge ");
  return { edited: false, judge: changed.some(isJudge), setup: !changed.every(isJudge) };
}

function compareSources(before: Ingredients | undefined, after: Ingredients | undefined): Differences {
  if (!before || !after) return { ...NONE, edited: true };
  const pathOf = (name: string): string => name.slice(name.indexOf(" ") + 1);
  // The eval's row speaks for its dataset, whose other rows belong to other evals.
  const datasets = new Set(
    Object.keys({ ...before, ...after })
      .filter((name) => /^(rows|list) /.test(name))
      .map(pathOf),
  );
  const changed = changedNames(before, after).filter((name) => !datasets.has(pathOf(name)) && name !== ALL_ROWS);
  const isOwn = (name: string): boolean =>
    pathOf(name).startsWith("evals/") || (name.startsWith("data ") && name in before && name in after);
  return { edited: changed.some(isOwn), judge: false, setup: !changed.every(isOwn) };
}
