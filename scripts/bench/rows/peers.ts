// An echo agent and one assertion a case, a whole process from start to exit, beside the other tools and the floor.

import { execSync } from "node:child_process";
import { availableParallelism } from "node:os";
import { agentServer } from "../../../test/support/agent-server.ts";
import { floor } from "../floor.ts";
import { faster, memoryWithin, within } from "../goals.ts";
import { CLOSE_SHARE_MS, type Contender, measure } from "../measure.ts";
import { AT_ONCE, chosenPeers, peer, TOOL_RESULT, type Work } from "../peers.ts";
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

const evalFilesOf = ({ files, cases }: Work): Files =>
  filesOf(files, (n) => [`evals/case-${n}.eval.ts`, evalsOf(cases)]);

async function contenders(work: Work, more: Files = {}, args: string[] = []): Promise<Field> {
  const root = projectOf(work.name, { ...evalFilesOf(work), ...more });
  const ours = fresh("niceeval", root, passed(work.files * work.cases), args);
  return [ours, await floor(work), ...chosenPeers().map((name) => peer(name, work))];
}

/** The same work as people also run it. */
async function variations(work: Work): Promise<Contender[]> {
  const expected = passed(work.files * work.cases);
  const others = filesOf(5000, (n) => [`src/part-${n % 100}/file-${n}.ts`, `export const n = ${n};\n`]);
  const repository = projectOf(`${work.name}.git`, { ...evalFilesOf(work), ...others });
  const commit = "git init -q && git add -A && git -c user.name=bench -c user.email=bench@example.com commit -qm files";
  // git reads again any file that is as new as its index.
  await Bun.sleep(1100);
  execSync(commit, { cwd: repository });
  return [
    fresh(`${AT_ONCE} at once with --json`, projectOf(`${work.name}.json`, evalFilesOf(work)), expected, [
      ...HTTP.args,
      "--json",
    ]),
    fresh("in a git repository of 5,000 files", repository, expected),
  ];
}

/** A tool left at its default concurrency, or one that ignored the limit, would not be doing the same work. */
const concurrent = (server: { peak: number }, { name, run, beside }: Contender): Contender => ({
  name,
  beside,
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
    const field = await contenders(work);
    const ways = await variations(work);
    const [ours, least, ...others] = await measure([...field, ...ways] as Field, CLOSE_SHARE_MS);
    const [rivals, varied] = [others.slice(0, -ways.length), others.slice(-ways.length)];
    const [leanest] = rivals.filter(({ mb }) => mb).sort((a, b) => Number(a.mb) - Number(b.mb));
    const memory = inLessMemory && leanest ? [memoryWithin(title, 1, ours, leanest)] : [];
    return [
      faster(title, factor, ours, rivals, least),
      ...varied.map((one) => faster(`${title}, ${one.name}`, factor, { ...one, name: "niceeval" }, rivals)),
      ...memory,
    ];
  },
});

const SEARCHER = `import { defineAgent } from "niceeval";
const search = ${TOOL_RESULT};
export default defineAgent({ name: "searcher", send: ({ text }) => ({ status: "completed", events: [
  { type: "action.called", callId: "1", name: "search", input: { query: text } },
  { type: "action.result", callId: "1", status: "completed", output: search(text) },
  { type: "message", role: "assistant", text },
] }) });`;

export const peers: Row[] = [
  echoRow("1 case", 12, { name: "one", files: 1, cases: 1 }),
  echoRow("1,000 cases", 5, { name: "1k", files: 1, cases: 1000 }),
  echoRow("10,000 cases", 2, { name: "10k", files: 1, cases: 10_000 }, { inLessMemory: true }),
  echoRow("200 files of one case", 10, { name: "files", files: 200, cases: 1 }),
  {
    name: "conversations",
    peers: ["braintrust"],
    async run() {
      const work = { name: "conversations", files: 1, cases: 1000, turns: 10 };
      const body = `for (let n = 0; n < ${work.turns}; n++) (await t.send(text)).calledTool("search");`;
      const root = projectOf(work.name, {
        "agents/echo.ts": SEARCHER,
        "evals/case.eval.ts": evalsOf(work.cases, body),
      });
      const braintrust = chosenPeers().filter((name) => name === "braintrust");
      const [ours, ...rivals] = await measure(
        [fresh("niceeval", root, passed(work.cases)), ...braintrust.map((name) => peer(name, work))],
        CLOSE_SHARE_MS,
      );
      return [faster("1,000 conversations of 10 turns, each with an 8 KB tool result", 2, ours, rivals)];
    },
  },
  {
    name: "grader",
    missing: () => (availableParallelism() < 2 ? "two cores" : undefined),
    async run() {
      const body = `await t.send(text);
    for (const end = performance.now() + 75; performance.now() < end; );
    t.check(t.reply, includes(text));`;
      const run = (name: string, fields: string): Contender => {
        const files = {
          "evals/case.eval.ts": evalsOf(100, body),
          "experiments/local.ts": experimentOf("echo", fields),
        };
        return fresh(name, projectOf(`grader-${fields.length}`, files), passed(100));
      };
      // An experiment with hooks keeps to one executor.
      const [spread, alone] = await measure([run("niceeval", ""), run("one executor", "setup() {}")], CLOSE_SHARE_MS);
      return [faster("100 evals whose grader takes 75 ms of CPU", 1.8, spread, [alone])];
    },
  },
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
