// An echo agent and one assertion a case, a whole process from start to exit, beside the other tools and the floor.
import { agentServer } from "../../../test/support/agent-server.ts";
import { floor } from "../floor.ts";
import { faster, memoryWithin, within } from "../goals.ts";
import { CLOSE_SHARE_MS, type Contender, measure } from "../measure.ts";
import { AT_ONCE, chosenPeers, peer, type Work } from "../peers.ts";
import { evalsOf, experimentOf, type Files, filesOf, fresh, passed, projectOf } from "../projects.ts";
import type { Row } from "../row.ts";

export const HTTP = {
  cases: 1000,
  delayMs: 50,
  args: ["--max-concurrency", `${AT_ONCE}`],
  title: `1,000 HTTP calls of 50 ms, ${AT_ONCE} at once`,
};

export const slowEcho = (delayMs = HTTP.delayMs) => agentServer((text: string) => Bun.sleep(delayMs).then(() => text));

type Field = [ours: Contender, floor: Contender, ...peers: Contender[]];

async function contenders(work: Work, more: Files = {}, args: string[] = []): Promise<Field> {
  const evals = filesOf(work.files, (n) => [`evals/case-${n}.eval.ts`, evalsOf(work.cases)]);
  const ours = fresh("niceeval", projectOf(work.name, { ...evals, ...more }), passed(work.files * work.cases), args);
  return [ours, await floor(work), ...chosenPeers().map((name) => peer(name, work))];
}

/** A tool left at its default concurrency, or one that ignored the limit, would not be doing the same work. */
const concurrent = (server: { peak: number }, { name, run }: Contender): Contender => ({
  name,
  async run(first) {
    server.peak = 0;
    const sample = await run(first);
    if (server.peak <= AT_ONCE / 4 || server.peak > AT_ONCE)
      throw new Error(`${name} made ${server.peak} calls at once`);
    return sample;
  },
});

const echoRow = (title: string, factor: number, work: Work, { inLessMemory = false } = {}): Row => ({
  name: work.name,
  peers: "all",
  async run() {
    const [ours, least, ...rivals] = await measure(await contenders(work), CLOSE_SHARE_MS);
    const [leanest] = rivals.filter(({ mb }) => mb).sort((a, b) => Number(a.mb) - Number(b.mb));
    const memory = inLessMemory && leanest ? [memoryWithin(title, 1, ours, leanest)] : [];
    return [faster(title, factor, ours, rivals, least), ...memory];
  },
});

export const peers: Row[] = [
  echoRow("1 case", 8, { name: "one", files: 1, cases: 1 }),
  echoRow("1,000 cases", 4, { name: "1k", files: 1, cases: 1000 }),
  echoRow("10,000 cases", 2, { name: "10k", files: 1, cases: 10_000 }, { inLessMemory: true }),
  echoRow("200 files of one case", 8, { name: "files", files: 200, cases: 1 }),
  {
    name: "http",
    peers: "all",
    async run() {
      using server = slowEcho();
      const experiment = experimentOf(`a.httpAgent({ url: "${server.url}" })`);
      const work = { name: "http", files: 1, cases: HTTP.cases, url: server.url };
      const field = await contenders(work, { "experiments/local.ts": experiment }, HTTP.args);
      const all = await measure(field.map((one) => concurrent(server, one)) as Field, CLOSE_SHARE_MS);
      return [within(HTTP.title, 1.15, ...all)];
    },
  },
];
