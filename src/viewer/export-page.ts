import type { RunRow } from "../analysis/pages/runs.ts";
import { UserError } from "../model/errors.ts";
import { filledSlotCount } from "../store/read/pages.ts";
import { formatCount, plural } from "../text/format.ts";
import { type Address, type Answer, answer, type DocumentName } from "./documents.ts";
import { packer } from "./packer.ts";
import { pageHtml } from "./page.ts";
import type { Subject } from "./subject.ts";

const MAX_ATTEMPTS = 100_000;
const COMPARED_RUNS = 10;

/** Every pair would grow with the square of the runs: these are the newest, and each run with its baseline. */
function comparedPairs(runs: RunRow[]): string[][] {
  const latest = [...Map.groupBy(runs, ({ run }) => run.experimentId).values()].flatMap((own) => own.slice(0, 1));
  const newest = [...new Set([...latest, ...runs])].slice(0, COMPARED_RUNS).map(({ run }) => run.id);
  return [
    ...newest.flatMap((a) => newest.filter((b) => b !== a).map((b) => [a, b])),
    ...runs.flatMap(({ run, baselineId: a }) =>
      a === undefined || (newest.includes(a) && newest.includes(run.id)) ? [] : [[a, run.id]],
    ),
  ];
}

/** Asks once for every document that a link in the page can lead to. */
async function crawl(
  visit: <Name extends DocumentName>(...address: Address<Name>) => Promise<Answer<Name>>,
): Promise<void> {
  for (const name of ["subject", "traces", "catalog"] as const) await visit(name);
  const runs = (await visit("runs")).data ?? [];
  for (const group of (await visit("groups")).data ?? []) {
    for (const name of ["leaderboard", "gridStart", "grid"] as const) await visit(name, group.name);
    if (group.experimentIds.length > 1) for (const name of ["ranks", "ranking"] as const) await visit(name, group.name);
  }
  for (const pair of comparedPairs(runs)) await visit("comparison", ...pair);

  const evalIds = new Set((await visit("definitions")).data?.evals.map(({ id }) => id));
  const locators = new Set<string>();
  for (const { run } of runs) {
    if (run.against) await visit("against", run.id);
    for (const { evalId, locator, first } of (await visit("run", run.id)).data?.slots ?? []) {
      evalIds.add(evalId);
      if (locator) locators.add(locator);
      if (first) locators.add(first.locator);
    }
  }
  for (const id of evalIds) for (const name of ["eval", "definition", "absence"] as const) await visit(name, id);
  for (const locator of locators) {
    await visit("exchange", locator);
    if ((await visit("attempt", locator)).data?.counts.artifacts) await visit("artifacts", locator);
  }
}

/** The parts of one page that holds the app and all its documents. It opens at the view `start`. */
export async function exportPage(subject: Subject, start: string): Promise<string[]> {
  const attempts = await subject.withStore(filledSlotCount);
  if (attempts > MAX_ATTEMPTS) {
    throw new UserError(
      `These results hold ${plural(attempts, "attempt")}, and one page takes at most ${formatCount(MAX_ATTEMPTS)}.`,
      { fix: "Write one run with --run ID, or browse them all with: niceeval view" },
    );
  }

  const packed = packer();
  await crawl(async (...address) => {
    const given = await answer(subject, address);
    packed.add(address, given);
    return given;
  });
  return [await pageHtml("'none'"), ...packed.finish(start)];
}
