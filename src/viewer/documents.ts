// Every document that the page can ask for. The server makes them on demand, and an export makes them all at once.
import { openAttempt } from "../analysis/attempt/open.ts";
import { compare } from "../analysis/compare/compare.ts";
import { againstPage } from "../analysis/pages/against.ts";
import { artifactsPage } from "../analysis/pages/artifacts.ts";
import { attemptPage } from "../analysis/pages/attempt.ts";
import { evalRecord } from "../analysis/pages/eval.ts";
import { exchange } from "../analysis/pages/exchange.ts";
import { grid, gridStart } from "../analysis/pages/grid.ts";
import { experimentsIn, groupRanking, groupRanks, groups, leaderboard } from "../analysis/pages/leaderboard.ts";
import { remembered } from "../analysis/pages/remembered.ts";
import { runPage } from "../analysis/pages/run.ts";
import { damagedRuns, runList } from "../analysis/pages/runs.ts";
import { searchRun } from "../analysis/pages/search.ts";
import { tracedEvals } from "../analysis/pages/traces.ts";
import { type Results, resultsOfRun } from "../analysis/results.ts";
import { UserError } from "../model/errors.ts";
import { mask } from "../secrets/mask.ts";
import { allRuns } from "../store/db/reach.ts";
import type { Store } from "../store/db/store.ts";
import { revisionOf } from "../store/read/pages.ts";
import { experimentIdsOf, requireRun } from "../store/read/runs.ts";
import type { Definitions, Problem } from "./definitions.ts";
import { opinionsOf, review } from "./review.ts";
import type { Subject } from "./subject.ts";

/** Enough rows to fill a tall screen. The rest of a grid is asked for by scrolling or filtering. */
const FIRST_ROWS = 60;

type Build<Data> = (store: Store, ...args: string[]) => Data | Promise<Data>;

const fromStore =
  <Data>(build: Build<Data>) =>
  (subject: Subject, ...args: string[]): Promise<Data> =>
    subject.withStore((store) => build(store, ...args));

const firstRows = remembered(async (store, group) => gridStart(store, experimentsIn(store, group), FIRST_ROWS));

/** As many as one page shows side by side. */
const recentResults = remembered(async (store, id) => resultsOfRun(store, requireRun(store, id)), 3);

/** The connection that read them may since have been closed. */
const resultsOf = async (store: Store, id = ""): Promise<Results> => ({ ...(await recentResults(store, id)), store });

async function definitionsOf({ definitions, withStore }: Subject): Promise<Definitions | undefined> {
  definitions?.noteRun(await withStore((store) => allRuns(store).at(-1)?.id));
  return definitions;
}

export function requireLabelsRoot({ labelsRoot }: Subject): string {
  if (labelsRoot !== undefined) return labelsRoot;
  throw new UserError("Labels belong to a project, and these results are from a file.", {
    fix: "In the project, run: niceeval import FILE && niceeval view",
  });
}

export const DOCUMENTS = {
  subject: ({ name, unreadable, labelsRoot, withStore }: Subject) =>
    withStore((store) => ({ name, unreadable, labelled: labelsRoot !== undefined, damagedRuns: damagedRuns(store) })),
  revision: fromStore(revisionOf),
  groups: fromStore(groups),
  leaderboard: fromStore(leaderboard),
  ranks: fromStore(groupRanks),
  ranking: fromStore(groupRanking),
  gridStart: fromStore(firstRows),
  grid: fromStore(remembered((store, group) => grid(store, experimentsIn(store, group)))),
  runs: fromStore(runList),
  run: fromStore(async (store, id) => runPage(await resultsOf(store, id))),
  exchange: fromStore((store, locator = "") => exchange(openAttempt(store, locator))),
  artifacts: fromStore((store, locator = "") => artifactsPage(openAttempt(store, locator))),
  search: fromStore(async (store, id, text = "") => searchRun(await resultsOf(store, id), text)),
  against: fromStore((store, id = "") => againstPage(store, requireRun(store, id))),
  review: (subject: Subject, id = "") =>
    subject.withStore(async (store) => review(requireLabelsRoot(subject), await resultsOf(store, id))),
  opinions: ({ labelsRoot }: Subject, locator = "") => (labelsRoot ? opinionsOf(labelsRoot, locator) : []),
  comparison: fromStore(async (store, baseline, candidate) =>
    compare(await resultsOf(store, baseline), await resultsOf(store, candidate)),
  ),
  traces: fromStore(remembered(tracedEvals)),
  catalog: fromStore(remembered((store) => grid(store, experimentIdsOf(store)))),
  eval: fromStore((store, id = "") => evalRecord(store, id)),
  attempt: fromStore((store, locator = "") => attemptPage(openAttempt(store, locator))),
  definitions: async (subject: Subject) => (await definitionsOf(subject))?.list() ?? { evals: [], problems: [] },
  definition: async (subject: Subject, id = "") => (await definitionsOf(subject))?.open(id) ?? null,
  absence: async (subject: Subject, id = "") => (await definitionsOf(subject))?.absence(id) ?? null,
};

export type DocumentName = keyof typeof DOCUMENTS;
export type DocumentOf<Name extends DocumentName> = Awaited<ReturnType<(typeof DOCUMENTS)[Name]>>;

/** A document's name, then its arguments. */
export type Address<Name extends DocumentName = DocumentName> = [name: Name, ...args: string[]];

/** A document, or why there is none. */
export interface Answer<Name extends DocumentName = DocumentName> {
  data?: DocumentOf<Name>;
  error?: Problem & { code?: string };
}

export function answer<Name extends DocumentName>(
  subject: Subject,
  [name, ...args]: Address<Name>,
): Promise<Answer<Name>> {
  return orReason(async () => (await DOCUMENTS[name](subject, ...args)) as DocumentOf<Name>) as Promise<Answer<Name>>;
}

/** Makes the slowest parts of the first screen while the browser gets ready. The page is told of any fault when it asks. */
export function prepareFirstScreen({ withStore }: Subject): void {
  withStore(async (store) => {
    const [first] = groups(store);
    if (!first) return;
    await firstRows(store, first.name);
    await (first.experimentIds.length > 1 ? groupRanks : leaderboard)(store, first.name);
  }).catch(() => {});
}

/** What `work` gives, or what the user can do about its error. */
export async function orReason<Data>(work: () => Promise<Data>): Promise<{ data?: Data; error?: Answer["error"] }> {
  try {
    return { data: await work() };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { error: { message: mask(error.message), fix: error.fix, code: error.code } };
  }
}
