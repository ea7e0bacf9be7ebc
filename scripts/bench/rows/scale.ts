// Start-up, large stores, long histories and reuse.
import { tmpdir } from "node:os";
import { join } from "node:path";
import { command, says } from "../command.ts";
import { bareProgram } from "../floor.ts";
import { count, faster, type Line, linear, memoryWithin, within } from "../goals.ts";
import { type Contender, type Measurement, measure } from "../measure.ts";
import { chosenPeers, peer, peerCommand } from "../peers.ts";
import { ask, cli, echoProject, evalsOf, experimentOf, folderOf, forget, fresh, passed, stored } from "../projects.ts";
import type { Row } from "../row.ts";
import { type Filled, LARGE, oneRun, scratchCopy, sizes } from "../stores.ts";

const pinned = { "experiments/local.ts": experimentOf("echo", 'inputs: ["agents/*.ts"]') };

/** `promptfoo show` of a store with one case. */
async function promptfooShow(): Promise<Contender[]> {
  if (!chosenPeers().includes("promptfoo")) return [];
  const { root, run } = peer("promptfoo", { name: "locator", files: 1, cases: 1 });
  if ((await run(true)).capped) throw new Error("promptfoo did not store its one case in time");
  return [command("promptfoo show", { ...peerCommand(root, ["promptfoo", "show"]), check: says("case 0") })];
}

const showLocator = ({ root, cases, locator }: Filled): Contender =>
  cli(`a store of ${count(cases)}`, root, ["show", locator], { check: says(locator, "passed") });

/** Linear time, and memory that hardly grows from the usual size to the large one. */
function streamed(work: string, all: Measurement[]): Line[] {
  const [, usual, large] = all as [Measurement, Measurement, Measurement];
  return [linear(work, all), memoryWithin(work, 2, large, usual)];
}

async function history(): Promise<Line[]> {
  const cases = LARGE / 100;
  const growing = echoProject("history", cases, pinned);
  const stages: { name: string; root: string }[] = [];
  let runs = 0;
  for (const size of sizes(1, 10)) {
    for (; runs < size; runs++) await ask(growing, ["exp", "--rerun", "all"]);
    stages.push({ name: `${size} run${size > 1 ? "s" : ""}`, root: scratchCopy(growing, `history-${size}`).root });
  }
  const over = (args: string[], proof: string): Promise<Measurement[]> =>
    measure(stages.map(({ name, root }) => cli(name, root, args, { check: says(proof) })));
  const title = (args: string[]): string => `\`${args.join(" ")}\` after runs of ${count(cases)} attempts`;
  const flat = async (args: string[], proof: string): Promise<Line> => {
    const [small, usual, large] = (await over(args, proof)) as [Measurement, Measurement, Measurement];
    return within(title(args), 1.5, large, small, usual);
  };
  const grows = async (args: string[], proof: string): Promise<Line> => linear(title(args), await over(args, proof));
  return [
    await flat(["exp", "--dry"], `${count(cases)} to carry`),
    await flat(["show"], "case/0"),
    await grows(["show", "--stats"], "pass@k"),
    await grows(["show", "case/0", "--history"], "case/0"),
  ];
}

export const scale: Row[] = [
  {
    name: "startup",
    async run() {
      const [bare, ...ours] = await measure([
        await bareProgram(),
        cli("--version", tmpdir(), ["--version"], { check: says(/\d+\.\d+\.\d+/) }),
        cli("--help", tmpdir(), ["--help"], { check: says("Usage") }),
      ]);
      return ours.map((one) => within(`\`${one.name}\``, 4, { ...one, name: "niceeval" }, bare));
    },
  },
  {
    name: "locator",
    peers: ["promptfoo"],
    async run() {
      const [large, small, ...rivals] = await measure([
        showLocator(await oneRun(LARGE)),
        showLocator(await oneRun(1)),
        ...(await promptfooShow()),
      ]);
      const beside = rivals.map((rival) => faster("`show @locator`", 30, large, [rival]));
      return [within("`show @locator`", 1.5, large, small), ...beside];
    },
  },
  {
    name: "carried",
    async run() {
      const first = echoProject("carried-first", 1000, pinned);
      await ask(first, ["exp"]);
      const { root, reset } = scratchCopy(first, "carried");
      const all = await measure([
        cli("carrying", root, ["exp"], { reset, check: stored(root, { "carried passed": 1000 }) }),
        fresh("running them", echoProject("carried-none", 1000), passed(1000)),
      ]);
      return [within("A fully carried run of 1,000", 1, ...all)];
    },
  },
  {
    name: "100k",
    async run() {
      const run = (cases: number): Contender =>
        fresh(`${count(cases)} cases`, echoProject(`cases-${cases}`, cases), passed(cases));
      return [within(`${count(LARGE)} cases`, 11, ...(await measure([run(LARGE), run(LARGE / 10)])))];
    },
  },
  {
    name: "evidence",
    async run() {
      const body = `await t.send(text + crypto.getRandomValues(new Uint8Array(25_000)).toHex());
    t.check(t.reply, includes(text));`;
      const run = (cases: number): Contender => {
        const root = echoProject(`evidence-${cases}`, cases, { "evals/case.eval.ts": evalsOf(cases, body) });
        return fresh(`${count(cases)} cases`, root, passed(cases));
      };
      return streamed("Cases with 100 kB of evidence each", await measure(sizes(1, 500).map(run)));
    },
  },
  { name: "history", run: history },
  {
    name: "exchange",
    async run() {
      const exports = [];
      const imports = [];
      for (const cases of [1, LARGE / 10, LARGE]) {
        const target = folderOf(`import-${cases}`, { "evals/.keep": "" });
        const file = join(target, "results.jsonl");
        const name = `${count(cases)} attempts`;
        exports.push(cli(name, (await oneRun(cases)).root, ["export", "--out", file]));
        imports.push(
          cli(name, target, ["import", file], { reset: () => forget(target), check: stored(target, passed(cases)) }),
        );
      }
      // The check of each import is the check of its export too.
      return [...streamed("`export`", await measure(exports)), ...streamed("`import`", await measure(imports))];
    },
  },
];
