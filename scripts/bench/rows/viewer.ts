// Each run has a server of its own, since the viewer remembers its larger documents.
import { niceeval } from "../../../test/support/project.ts";
import { launch, says } from "../command.ts";
import { count, linear } from "../goals.ts";
import { type Contender, measure, timed } from "../measure.ts";
import { ask } from "../projects.ts";
import type { Row } from "../row.ts";
import { type Filled, sizes, twoRuns } from "../stores.ts";
import { pages } from "./viewer-pages.ts";

/** `visit` is given the viewer's address, and gives a time. */
const served = (name: string, root: string, visit: (url: string) => Promise<number>): Contender => ({
  name,
  async run() {
    using viewer = await launch({ argv: [...niceeval, "view", "--no-open", "--port", "0"], cwd: root }, /http:\S+/);
    return { ms: await visit(viewer.said) };
  },
});

/** Asks for one of the viewer's documents, which must hold `proof`. */
export function documentOf(name: string, root: string, [document, ...args]: string[], proof: string): Contender {
  return served(name, root, async (url) => {
    const address = `${url}api/${document}?${new URLSearchParams(args.map((arg): [string, string] => ["arg", arg]))}`;
    // The page asks for this before any other.
    await fetch(`${url}api/revision`);
    let text = "";
    const ms = await timed(async () => {
      text = await (await fetch(address)).text();
    });
    says(/^\{"data":/, proof)(text);
    return ms;
  });
}

type Known = Filled & { runIds: string[] };

/** The arguments of each document that a page asks for, and what it must hold. */
const DOCUMENTS: Record<string, [args: (known: Known) => string[], proof: string]> = {
  groups: [() => [], "flawed"],
  leaderboard: [() => [], "flawed"],
  ranks: [() => [], "flawed"],
  ranking: [() => [], "flawed"],
  gridStart: [() => [], "case/0"],
  grid: [() => [], "case/9"],
  runs: [() => [], "flawed"],
  run: [({ runIds }) => runIds.slice(0, 1), "case/9"],
  search: [({ runIds }) => [...runIds.slice(0, 1), "CASE 9"], "case 9"],
  review: [({ runIds }) => runIds.slice(0, 1), "case/9"],
  comparison: [({ runIds }) => runIds, "case/0"],
  traces: [() => [], ""],
  catalog: [() => [], "case/9"],
  definitions: [() => [], "case/9"],
  definition: [() => ["case/0"], "case.eval.ts"],
  eval: [() => ["case/0"], "flawed"],
  attempt: [({ locator }) => [locator], "succeeded"],
};

const documents = Object.entries(DOCUMENTS).map(
  ([document, [args, proof]]): Row => ({
    name: `api-${document}`,
    async run() {
      const contenders = [];
      for (const cases of sizes(10, 1000)) {
        const filled = await twoRuns(cases);
        const { experiments } = JSON.parse(await ask(filled.root, ["show", "case/0", "--json"])).data;
        const runIds = experiments.map(({ runs }: { runs: { id: string }[] }) => runs[0]?.id);
        const address = [document, ...args({ ...filled, runIds })];
        contenders.push(documentOf(`${count(cases)} evals`, filled.root, address, proof));
      }
      return [linear(`The viewer's \`/api/${document}\``, await measure(contenders))];
    },
  }),
);

export const viewer: Row[] = [...pages, ...documents];
