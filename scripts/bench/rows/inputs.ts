// Inputs that nothing was tuned to, each at three sizes.
import { says } from "../command.ts";
import { type Line, linear } from "../goals.ts";
import { type Contender, measure } from "../measure.ts";
import {
  attemptsIn,
  type Counts,
  cli,
  evalsOf,
  experimentOf,
  type Files,
  filesOf,
  fresh,
  passed,
  projectOf,
  range,
} from "../projects.ts";
import type { Row } from "../row.ts";
import { sizes } from "../stores.ts";
import { documentOf } from "./viewer.ts";

interface Input {
  name: string;
  title: string;
  unit: string;
  sizes: number[];
  files(size: number): Files;
  expected(size: number): Counts;
  exitCode?: number;
  /** Ways to read the results, which are measured too. Each is given the project and one of its attempts. */
  readers?: Record<string, Reader>;
}

type Reader = (name: string, root: string, locator: string) => Contender;

const shown =
  (proof: string, ...flags: string[]): Reader =>
  (name, root, locator) =>
    cli(name, root, ["show", locator, ...flags], { check: says(proof) });
const viewed: Reader = (name, root, locator) => documentOf(name, root, ["attempt", locator], locator);
const cases = (count: number, body: string, head?: string): Files => ({
  "evals/case.eval.ts": evalsOf(count, body, head),
});

const TOOL_USER = `a.defineAgent({ name: "tools", evidenceCoverage: a.completeEvidenceCoverage, send: ({ text }) => ({
  status: "completed",
  usage: { inputTokens: 100, outputTokens: 20, model: "gpt-5" },
  events: [
    { type: "action.called", callId: "1", name: "search", input: { query: text } },
    { type: "action.result", callId: "1", status: "completed", output: { hits: [text, text.toUpperCase()] } },
    { type: "message", role: "assistant", text: ("About " + text + ". ").repeat(10) },
  ],
}) })`;

const SCRIPTS =
  "退款将在三个工作日内到账。返金は三営業日以内です。سيتم رد المبلغ خلال ثلاثة أيام. वापसी तीन दिन में होगी। 👩‍👩‍👧 ";

/** Rows of 10 kB, a hundred to the MB. */
const dataset = (format: string, loader: string, header: string, row: (id: number, text: string) => string): Input => ({
  name: format,
  title: `A ${format.toUpperCase()} dataset`,
  unit: "MB",
  sizes: sizes(0.1, 10),
  files: (mb) => ({
    [`data.${format}`]:
      header +
      range(mb * 100)
        .map((n) => `${row(n, `Order ${n}, "late".\n`.padEnd(10_000, "Where is it? "))}\n`)
        .join(""),
    ...cases(
      mb * 100,
      "await t.send(rows[n].text); t.check(t.reply, includes('Order ' + n));",
      `import { ${loader} } from "niceeval/loaders";\nconst rows = await ${loader}("data.${format}");`,
    ),
  }),
  expected: (mb) => passed(mb * 100),
});

const INPUTS: Input[] = [
  {
    name: "transcript",
    title: "One conversation with a tool call in each turn",
    unit: "turns",
    sizes: sizes(1, 500),
    files: (turns) => ({
      "experiments/local.ts": experimentOf(TOOL_USER),
      ...cases(
        1,
        `for (let turn = 0; turn < ${turns}; turn++) {
      (await t.send("topic " + turn)).calledTool("search", { input: { query: "topic " + turn } });
      t.check(t.reply, includes("topic " + turn));
    }
    t.maxToolCalls(${turns}); t.noFailedActions(); t.maxCost(100);`,
      ),
    }),
    expected: () => passed(1),
    readers: {
      "`show --execution`": shown("search", "--execution"),
      "`show --timing`": shown("eval.run", "--timing"),
      "`/api/attempt`": viewed,
    },
  },
  {
    name: "assertions",
    title: "One eval with many assertions",
    unit: "assertions",
    sizes: sizes(2, 2000),
    files: (many) =>
      cases(
        1,
        `await t.send(text);
    for (let i = 0; i < ${many / 2}; i++) { t.check({ i }, equals({ i })); t.messageIncludes(text); }`,
      ),
    expected: () => passed(1),
    readers: { "`show --source`": shown("messageIncludes", "--source"), "`/api/attempt`": viewed },
  },
  {
    name: "non-latin",
    title: "1,000 characters of Chinese, Japanese, Arabic, Hindi and emoji",
    unit: "cases",
    sizes: sizes(1, 300),
    files: (many) =>
      cases(
        many,
        `const long = "${SCRIPTS}".repeat(12) + text;
    await t.send(long);
    t.check(t.reply, includes("返金"));
    t.check(t.reply, similarity(long.replaceAll("三", "五")).gate());`,
      ),
    expected: passed,
  },
  {
    name: "imports",
    title: "50 files of a pinned agent that import one chain",
    unit: "modules",
    sizes: sizes(1, 100),
    files: (depth) => ({
      "experiments/local.ts": experimentOf("echo", 'inputs: ["agents/*.ts"]'),
      ...filesOf(depth, (n) => [
        `lib/${n}.ts`,
        `import { depth as below } from "./${n + 1}.ts";\nexport const depth: number = below + 1;`,
      ]),
      [`lib/${depth}.ts`]: "export const depth = 0;",
      ...filesOf(50, (n) => [
        `evals/case-${n}.eval.ts`,
        evalsOf(1, `await t.send(text); t.check(depth, equals(${depth}));`, 'import { depth } from "../lib/0.ts";'),
      ]),
    }),
    expected: () => passed(50),
  },
  {
    name: "all-fail",
    title: "A run in which every assertion fails",
    unit: "cases",
    sizes: sizes(1, 1000),
    files: (many) =>
      cases(
        many,
        `await t.send(text);
    t.check(t.reply, includes("other " + n));
    t.check({ order: { id: n, items: [text] } }, equals({ order: { id: n, items: [] } }));`,
      ),
    expected: (many) => ({ "executed failed": many }),
    exitCode: 1,
    readers: { "`show --failed`": (name, root) => cli(name, root, ["show", "--failed"], { check: says("includes") }) },
  },
  {
    name: "all-throw",
    title: "A run in which every test throws",
    unit: "cases",
    sizes: sizes(1, 1000),
    files: (many) => cases(many, 'await t.send(text); throw new Error("No order " + n);'),
    expected: (many) => ({ "executed errored": many }),
    exitCode: 1,
  },
  dataset("jsonl", "loadJsonl", "", (id, text) => JSON.stringify({ id, text })),
  dataset("csv", "loadCsv", "id,text\n", (id, text) => `${id},"${text.replaceAll('"', '""')}"`),
];

async function run({ name, title, unit, sizes, files, expected, exitCode, readers = {} }: Input): Promise<Line[]> {
  const all = sizes.map((size) => ({
    size,
    label: `${size.toLocaleString("en")} ${unit}`,
    root: projectOf(`${name}-${size}`, files(size)),
  }));
  const runs = all.map(({ size, label, root }) => fresh(label, root, expected(size), [], { exitCode }));
  const lines = [linear(title, await measure(runs))];
  for (const [how, reader] of Object.entries(readers)) {
    const reads = [];
    for (const { label, root } of all) reads.push(reader(label, root, String((await attemptsIn(root))[0]?.locator)));
    lines.push(linear(`${title}: ${how}`, await measure(reads)));
  }
  return lines;
}

export const inputs: Row[] = INPUTS.map((input) => ({ name: input.name, run: () => run(input) }));
