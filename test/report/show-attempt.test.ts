import { beforeAll, describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { startModel } from "../../examples/scripted-model/server.ts";
import { timingTree } from "../../src/analysis/attempt/timing.ts";
import { parseLocator } from "../../src/model/locator.ts";
import { wrap } from "../../src/report/layout.ts";
import { packPiece } from "../../src/store/db/blobs.ts";
import { writeStore } from "../../src/store/db/store.ts";
import { addSpans } from "../../src/store/db/write.ts";
import { echo, evalOf, project } from "../support/project.ts";
import refundAgent from "./fixtures/refund-agent.ts" with { type: "text" };

const VIEWS = ["--source", "--execution", "--timing", "--diff", "--usage", "--history", "--fix-prompt"];
const STEERING = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/u;
const NASTY = JSON.stringify("=1+1 \x1b[2J\x1b]0;title\x07 \x9b31m \0 \r\b ]]> \ud800 \u202e ``` 退款");

const app = project({
  ...echo,
  "agents/echo.ts": refundAgent,
  "evals/refund.eval.ts": evalOf(`await t.send("refund");
await t.respond("approve");
t.log("approved by the test");
t.succeeded();
await t.group("the reply", () => t.check(t.reply, m.includes("refunded")));`),
  "evals/nasty.eval.ts": evalOf(
    `await t.send(${NASTY});
t.log(t.reply);
t.diagnostic({ code: t.reply, level: "warning", message: t.reply });
t.check(t.reply, m.equals("x")).label(t.reply); // \x1b[31m
throw new Error(t.reply);`,
    `tags: [${NASTY}],`,
  ),
  "evals/odd.eval.ts": evalOf(`const loop = { big: 12345678901234567890n }; loop.self = loop;
t.check(loop, m.equals({}));
t.check("很长".repeat(400000), m.equals("short"));
for (let n = 0; n < 500; n++) t.check("line\\n".repeat(50), m.equals(n));`),
  "evals/wordy.eval.ts": evalOf(`const words = "word ".repeat(999);
await t.send(words);
for (let n = 0; n < 9; n++) { t.log(words); t.diagnostic({ code: "c", level: "info", message: words }); }
for (let n = 0; n < 9; n++) await t.group(words, () => t.check({ words }, m.equals({ words: words + n })).label(words + n));`),
  "evals/hang.eval.ts": evalOf(`await t.send("hang");`, "timeoutMs: 3000,"),
  "evals/long.eval.ts": evalOf(`await t.send("long"); t.succeeded();`),
});

let attempts;
const text = async (evalId, ...flags) => (await app.run(["show", attempts[evalId].locator, ...flags])).stdout;
const data = async (evalId, ...flags) => (await app.json(["show", attempts[evalId].locator, ...flags])).data;

beforeAll(async () => {
  await app.exp();
  attempts = await app.attempts();
  app.write({ "evals/refund.eval.ts": "// edited since" });
});

describe("one attempt", () => {
  test("the diagnosis leads with the miss, and offers only the evidence that exists", async () => {
    const page = await text("refund");
    expect(page).toContain(`✗ includes("refunded")
  group     the reply
  expected  text that includes "refunded"
  received  Sorry.
  at        evals/refund.eval.ts:8
            await t.group("the reply"`);
    expect(page).toContain("2 turns, 1 tool call: refund (failed)");
    expect(page).toContain("card expired");
    expect(page).toContain(`niceeval show ${attempts.refund.locator} --execution`);
    expect(page).not.toContain("--diff");
  });

  test("the fix prompt stands alone", async () => {
    const { fixPrompt } = await data("refund");
    for (const part of [
      "received: Sorry.",
      "evals/refund.eval.ts:8",
      "card expired",
      'await t.send("refund")',
      "niceeval exp local refund",
    ]) {
      expect(fixPrompt).toContain(part);
    }
    expect(await text("refund", "--fix-prompt")).toBe(`${fixPrompt}\n`);
  });

  test("--source marks the eval as it ran", async () => {
    expect(await text("refund", "--source")).toMatch(
      /✓ 7 │ t.succeeded\(\);\n✗ 8 │ await t.group[\s\S]*received +Sorry/,
    );
  });

  test("--execution keeps the order of events, across an approval", async () => {
    const labels = (await text("refund", "--execution")).match(/(?<=^ +)(?!experiment)\w+/gm);
    expect(labels.join(" ")).toBe("user thinking skill tool pending asks answer tool failed assistant log");
  });

  test("--usage adds up the turns", async () => {
    expect(await text("refund", "--usage")).toMatch(/total +2,400 +800 +60 +\$0\.04/);
    expect(await text("long", "--usage")).toContain("unavailable");
  });

  test("spans time the calls and grow the tree, whose deepest failure is marked", async () => {
    const { turns, summary } = await data("refund", "--execution");
    const startTime = Date.parse(summary.startedAt) + turns[1].startMs;
    const span = (spanId, more) => ({
      traceId: "t",
      spanId,
      name: spanId,
      turn: 1,
      startTime,
      endTime: startTime + 2,
      attributes: {},
      ...more,
    });
    using store = writeStore(app.root);
    const spans = [
      span("handle", { error: "500" }),
      span("charge", { parentSpanId: "handle", toolCallId: "c1", error: "declined" }),
    ];
    addSpans(store, parseLocator(summary.locator), JSON.stringify(spans));

    expect(await text("refund", "--execution")).toMatch(/earlier turn +\[at .*, took 2ms\]/);
    expect(await text("refund", "--timing")).toMatch(
      /eval\.run\n.*turn 1: refund\n.*turn 2.*\n.*handle\n.*charge ← failed here\n.*declined/,
    );
  });

  test("a timeout is blamed on the turn that hung", async () => {
    expect(await text("hang", "--timing")).toMatch(/✗ eval\.run\n.*✗ └ turn 1: hang ← failed here/);
  });

  test("--diff sums up the files, or gives one's patch", async () => {
    expect(await text("long", "--diff")).toContain("unavailable");
    const patch = "@@ -1 +1 @@\n-old\n+new\n";
    const files = [
      { path: "src/a b.ts", change: "modified", additions: 1, deletions: 1, patch },
      { path: "logo.png", change: "added", additions: 0, deletions: 0 },
    ];
    using store = writeStore(app.root);
    store.run("UPDATE attempts SET diff = ? WHERE eval_id = 'long'", [packPiece(store, JSON.stringify(files))]);

    expect((await app.run(["show", "--diff", attempts.long.locator])).stdout).toMatch(
      /2 files, \+1 -1[\s\S]*--diff='src\/a b.ts'/,
    );
    expect(await text("long", "--diff=src/a b.ts")).toEndWith(patch);
    expect(await text("long", "--diff=logo.png")).toContain("no patch was kept");
    expect((await app.run(["show", attempts.long.locator, "--diff=logo.pn"])).stderr).toContain("Nearest: logo.png");
  });
});

describe("hard text", () => {
  test("nothing that an agent says can steer the terminal", async () => {
    const { locator } = attempts.nasty;
    const forms = [
      [],
      ["--failed"],
      ["--stats"],
      ["--by", "tag"],
      ["--by", "assertion"],
      [locator],
      [locator, "--full"],
      [locator, "--json"],
    ];
    for (const args of [...forms, ...VIEWS.map((view) => [locator, view])]) {
      const { code, stdout } = await app.run(["show", ...args]);
      expect([args, code, STEERING.test(stdout)]).toEqual([args, 0, false]);
    }
    expect(await text("nasty")).toContain("\\x1b[2J");
    expect((await data("nasty", "--execution")).turns[0].input.text).toContain("\x1b[2J\x1b]0;title\x07 \x9b31m");
  });

  test("BigInts, cycles, huge strings and 500 misses fit one page", async () => {
    const lines = (await text("odd")).trimEnd().split("\n");
    expect(lines.length).toBeLessThanOrEqual(60);
    expect(lines.filter((line) => Bun.stringWidth(line) > 80)).toEqual([]);
    expect(lines.join("\n")).toMatch(
      /12345678901234567890n.*circular[\s\S]*800,000 characters \[cut\][\s\S]*more missed assertions/,
    );
    const { assertions, fixPrompt } = await data("odd");
    expect([assertions.length, assertions[1].received.length]).toEqual([502, 800_000]);
    expect(fixPrompt.length).toBeLessThan(20_000);
  });

  test("a page on which every part is long still fits", async () => {
    expect((await text("wordy")).trimEnd().split("\n").length).toBeLessThanOrEqual(60);
  });

  test("a transcript of 10,000 events keeps its start and its end", async () => {
    const page = await text("long", "--execution");
    expect(page.split("\n").length).toBeLessThan(140);
    expect(page).toMatch(/step 0\n[\s\S]*\[cut\][\s\S]*step 9999\n[\s\S]*--execution --full/);
    expect((await text("long", "--execution", "--full")).match(/step \d+/g)).toHaveLength(10_000);
  });

  test("any text wraps within its room", async () => {
    const anyText = fc.string({
      unit: fc.oneof(fc.constantFrom(" ", "\n", "\t", "\x1b", "字", "a"), fc.string({ unit: "binary", maxLength: 1 })),
      size: "large",
    });
    const property = fc.property(
      anyText,
      fc.integer({ min: 30, max: 80 }),
      fc.integer({ min: 1, max: 5 }),
      (input, width, most) => {
        const lines = wrap(input, width, most);
        expect(lines.length).toBeLessThanOrEqual(most);
        expect(lines.filter((line) => Bun.stringWidth(line) > width || STEERING.test(line))).toEqual([]);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test("every span is in the tree once, whatever its parents and times", async () => {
    const count = (nodes) => nodes.reduce((total, { children }) => total + 1 + count(children), 0);
    const turn = { input: { text: "" }, status: "completed", startMs: 0, durationMs: 5 };
    const links = fc.array(
      fc.record({ parent: fc.nat(12), turn: fc.nat(2), startTime: fc.nat(9), endTime: fc.nat(9) }),
    );
    const property = fc.property(links, (drawn) => {
      const spans = drawn.map(({ parent, ...span }, id) => ({
        ...span,
        traceId: "t",
        spanId: `${id}`,
        parentSpanId: `${parent}`,
        name: "",
      }));
      expect(count(timingTree({ steps: [], turns: [turn, turn], judge: [], spans }, 0))).toBe(spans.length + 2);
    });
    await fc.assert(property, { seed: 1 });
  });
});

test("the first page says why a judge passed it", async () => {
  using model = startModel(() => JSON.stringify({ reason: "It greets the user.", choice: "yes" }));
  const judged = project({
    ...echo,
    "evals/a.eval.ts": evalOf(`await t.send("Hello"); t.succeeded();
for (let n = 0; n < 30; n++) t.judge.autoevals.closedQA("Polite " + n + "?");`),
  });
  await judged.exp([], { env: { NICEEVAL_JUDGE_MODEL: "referee", NICEEVAL_JUDGE_BASE: model.baseUrl } });
  const { stdout } = await judged.run(["show", (await judged.attempts()).a.locator]);
  expect(stdout).toMatch(/○ .*Polite 0.*\n {2}reason +yes: It greets the user\.[\s\S]*and 26 more/);
});
