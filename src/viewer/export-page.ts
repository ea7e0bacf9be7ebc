import { newestFirst } from "../analysis/pages/runs.ts";
import { UserError } from "../model/errors.ts";
import { formatCount, plural } from "../model/format.ts";
import type { StoredRun } from "../store/read.ts";
import { filledSlotCount } from "../store/read-pages.ts";
import { type Address, type Answer, answer, type DocumentName } from "./documents.ts";
import { pageHtml } from "./page.ts";
import type { Subject } from "./subject.ts";

const MAX_ATTEMPTS = 100_000;
/** The page unpacks only the chunk that a view needs. */
const CHUNK_CHARACTERS = 2_000_000;
const COMPARED_RUNS = 10;

/** Every pair would grow with the square of the runs: these are the newest, and each run with its run before. */
function comparedPairs(runs: StoredRun[]): [string, string][] {
  const byExperiment = [...Map.groupBy(runs, ({ header }) => header.experimentId).values()];
  const newest = [...new Set([...byExperiment.flatMap((own) => own.slice(0, 1)), ...runs])].slice(0, COMPARED_RUNS);
  return [
    ...newest.flatMap((a) => newest.filter((b) => b !== a).map((b) => [a, b] as const)),
    ...byExperiment.flatMap((own) => own.slice(1).map((before, index) => [before, own[index] as StoredRun] as const)),
  ].map(([a, b]) => [a.header.id, b.header.id]);
}

/** Asks for every document that a link in the page can lead to. */
async function crawl(
  runs: StoredRun[],
  visit: <Name extends DocumentName>(...address: Address<Name>) => Promise<Answer<Name>>,
): Promise<void> {
  for (const name of ["subject", "runs", "traces", "catalog"] as const) await visit(name);
  for (const { group } of (await visit("leaderboards")).data ?? []) {
    for (const name of ["gridStart", "ranking", "grid"] as const) await visit(name, group);
  }
  for (const pair of comparedPairs(runs)) await visit("comparison", ...pair);

  const evalIds = new Set((await visit("definitions")).data?.evals.map(({ id }) => id));
  const locators = new Set<string>();
  for (const { header } of runs) {
    for (const { evalId, locator } of (await visit("run", header.id)).data?.slots ?? []) {
      evalIds.add(evalId);
      if (locator) locators.add(locator);
    }
  }
  for (const id of evalIds) for (const name of ["eval", "definition"] as const) await visit(name, id);
  for (const locator of locators) await visit("attempt", locator);
}

const chunkOf = (json: string): string => `<script type="application/gzip">${Bun.gzipSync(json).toBase64()}</script>\n`;

/** The parts of one page that holds the app and all its documents. It opens at the view `start`. */
export async function exportPage(subject: Subject, start: string): Promise<string[]> {
  const attempts = subject.withStore(filledSlotCount);
  if (attempts > MAX_ATTEMPTS) {
    throw new UserError(
      `These results hold ${plural(attempts, "attempt")}, and one page takes at most ${formatCount(MAX_ATTEMPTS)}.`,
      { fix: "Write one run with --run ID, or browse them all with: niceeval view" },
    );
  }

  const chunks: string[] = [];
  const chunkByAddress: Record<string, number> = {};
  let pending = "";
  const flush = (): void => {
    chunks.push(chunkOf(`{${pending.slice(1)}}`));
    pending = "";
  };
  await crawl(subject.withStore(newestFirst), async (...address) => {
    const key = JSON.stringify(address);
    if (key in chunkByAddress) return {};
    const given = await answer(subject, address);
    const entry = `,${JSON.stringify(key)}:${JSON.stringify(given)}`;
    if (pending.length + entry.length > CHUNK_CHARACTERS) flush();
    chunkByAddress[key] = chunks.length;
    pending += entry;
    return given;
  });
  flush();
  return [await pageHtml("'none'"), ...chunks, chunkOf(JSON.stringify({ start, chunkByAddress }))];
}
