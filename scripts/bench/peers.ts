// The same work, written for each of the other tools as its manual would have it.
import { rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Command, command, says } from "./command.ts";
import { install, modulesOf } from "./install.ts";
import type { Contender } from "./measure.ts";
import { options, refuse } from "./options.ts";
import { type Files, filesOf, folderOf, range } from "./projects.ts";

export interface Work {
  name: string;
  files: number;
  /** In each file. */
  cases: number;
  /** An agent to call over HTTP, in place of the echo. */
  url?: string;
  /** Makes each case a conversation of so many turns, each with a tool result that is checked. Only Braintrust has it. */
  turns?: number;
}

/** The source of a function that gives 8 KB of JSON-like text, as a search tool might. */
export const TOOL_RESULT = `(text) => Array.from({ length: 100 }, (_, n) => ({ id: n, title: text + " result " + n, url: "https://example.com/" + n + "/a-page" }))`;

export const AT_ONCE = 64;
const CAP_MS = 20_000;
const NODE = `node-linux-${process.arch}`;

interface Peer {
  manifest: object;
  files(work: Work): Files;
  /** The program in node_modules/.bin, and its arguments. */
  argv: string[];
  /** What it prints when that many cases have passed. */
  proof(total: number): (string | RegExp)[];
}

const agent = ({ url }: Work): string =>
  url
    ? `async (text) => (await (await fetch("${url}", { method: "POST", body: JSON.stringify({ text }) })).json()).reply`
    : "async (text) => text";
const conversation = ({ turns }: Work): string => `async (text, { span }) => {
    for (let turn = 0; turn < ${turns}; turn++) {
      const found = await span.traced(async (tool) => {
        const output = (${TOOL_RESULT})(text);
        tool.log({ input: { query: text }, output });
        return output;
      }, { name: "search", type: "tool" });
      if (found.length === 0) return "";
    }
    return text;
  }`;
const texts = ({ cases }: Work): string => `Array.from({ length: ${cases} }, (_, n) => "case " + n)`;
const rows = (work: Work): string => `${texts(work)}.map((text) => ({ input: text, expected: text }))`;
const evalFiles = (work: Work, source: (name: string) => string): Files =>
  filesOf(work.files, (n) => [`evals/case-${n}.eval.ts`, source(`case-${n}`)]);

const PEERS = {
  braintrust: {
    manifest: { dependencies: { braintrust: "3.35.0", zod: "4.6.7" } },
    // Its summary has no count of cases, so the scorer keeps one.
    files: (work) =>
      evalFiles(
        work,
        (name) => `import { Eval } from "braintrust";
if (process.passed === undefined) { process.passed = 0; process.on("exit", () => console.log("passed", process.passed)); }
Eval("${name}", {
  data: () => ${rows(work)},
  task: ${work.turns ? conversation(work) : agent(work)},
  scores: [function includes({ output, expected }) { const score = Number(output.includes(expected)); process.passed += score; return score; }],
  ${work.url ? `maxConcurrency: ${AT_ONCE},` : ""}
});`,
      ),
    argv: ["braintrust", "eval", "--no-send-logs", "evals"],
    proof: (total) => [`passed ${total}\n`],
  },
  "vitest-evals": {
    manifest: { dependencies: { "vitest-evals": "0.16.1", vitest: "4.1.12" } },
    files: (work) => ({
      "vitest.config.mjs": `export default { test: { include: ["evals/*.eval.ts"], maxConcurrency: ${AT_ONCE}, sequence: { concurrent: ${Boolean(work.url)} } } };`,
      ...evalFiles(
        work,
        (name) => `import { createHarness, describeEval } from "vitest-evals";
const agent = ${agent(work)};
const harness = createHarness({ name: "agent", async run({ input }) {
  const output = await agent(input);
  return { output, messages: [{ role: "user", content: input }, { role: "assistant", content: output }] };
} });
describeEval("${name}", { harness }, (it) => {
  it.for(${texts(work)})("%s", async (text, { run, expect }) => { expect((await run(text)).output).toContain(text); });
});`,
      ),
    }),
    argv: ["vitest", "run"],
    proof: (total) => [new RegExp(`Tests +${total} passed`)],
  },
  evalite: {
    // This version of better-sqlite3 comes compiled.
    manifest: { dependencies: { evalite: "0.19.0", vitest: "4.1.12" }, overrides: { "better-sqlite3": "13.2.0" } },
    files: (work) => ({
      "evalite.config.ts": `export default { maxConcurrency: ${AT_ONCE} };`,
      ...evalFiles(
        work,
        (name) => `import { evalite } from "evalite";
evalite("${name}", {
  data: () => ${rows(work)},
  task: ${agent(work)},
  scorers: [{ name: "includes", scorer: ({ output, expected }) => Number(output.includes(expected)) }],
});`,
      ),
    }),
    argv: ["evalite", "run", "--hideTable"],
    proof: (total) => [/Score +100%/, new RegExp(`Evals +${total}\\b`)],
  },
  promptfoo: {
    manifest: { dependencies: { promptfoo: "0.126.0" } },
    files({ files, cases, url }) {
      const tests = range(cases).map((n) => ({
        vars: { text: `case ${n}` },
        assert: [{ type: "contains", value: `case ${n}` }],
      }));
      const http = {
        id: "http",
        config: { url, method: "POST", body: { text: "{{prompt}}" }, transformResponse: "json.reply" },
      };
      const tested = filesOf(files, (n) => [`tests/case-${n}.json`, JSON.stringify(tests)]);
      const config = { prompts: ["{{text}}"], providers: [url ? http : "echo"], tests: ["file://tests/*.json"] };
      return { ...tested, "promptfooconfig.json": JSON.stringify(config) };
    },
    argv: ["promptfoo", "eval", "--no-cache", "--no-table", "--no-progress-bar", "-j", `${AT_ONCE}`],
    proof: (total) => [`${total.toLocaleString("en")} passed`],
  },
} satisfies Record<string, Peer>;

export type PeerName = keyof typeof PEERS;

export function chosenPeers(): PeerName[] {
  const names = options.peers === "none" ? [] : (options.peers?.split(",") ?? Object.keys(PEERS));
  for (const name of names) if (!Object.hasOwn(PEERS, name)) refuse(`There is no peer named ${name}.`);
  return names as PeerName[];
}

export async function installPeer(name: PeerName): Promise<void> {
  await install("node", { dependencies: { [NODE]: "22.24.0" } });
  await install(name, PEERS[name].manifest);
}

/** One of a peer's programs, under the pinned Node and with its telemetry off. */
export function peerCommand(cwd: string, [program = "", ...args]: string[]): Command {
  const node = join(modulesOf("node"), NODE, "bin/node");
  const env = {
    PATH: `${dirname(node)}:/usr/bin:/bin`,
    DO_NOT_TRACK: "1",
    PROMPTFOO_DISABLE_TELEMETRY: "1",
    PROMPTFOO_DISABLE_UPDATE: "1",
    PROMPTFOO_CONFIG_DIR: join(cwd, ".promptfoo"),
  };
  return { argv: [node, join(cwd, "node_modules/.bin", program), ...args], cwd, env, capMs: CAP_MS };
}

export function peer(name: PeerName, work: Work): Contender & { root: string } {
  const { files, argv, proof }: Peer = PEERS[name];
  const root = folderOf(`${work.name}.${name}`, { "package.json": '{ "type": "module" }', ...files(work) });
  symlinkSync(modulesOf(name), join(root, "node_modules"));
  const reset = (): void => rmSync(join(root, ".promptfoo"), { recursive: true, force: true });
  const check = says(...proof(work.files * work.cases));
  return { root, ...command(name, { ...peerCommand(root, argv), reset, check }) };
}
