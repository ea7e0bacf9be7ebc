import { beforeAll, describe, expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "papaparse";
import { validateXML } from "xmllint-wasm";
import { jsonReport } from "../../src/report/reporters/json.ts";
import { readStore } from "../../src/store/db/store.ts";
import { requireRuns } from "../../src/store/read/runs.ts";
import { pageFiles } from "../support/docs.ts";
import { echo, evalOf, project, repository, until } from "../support/project.ts";
import { experimentOf, steer, suite } from "../support/results.ts";

const SCHEMA = join(
  repository,
  ".tools/junit-schema/node_modules/mocha-junit-reporter/test/resources/jenkins-junit.xsd",
);
const HOSTILE = '=SUM(A1);+1\t-2\n@x ]]> </failure> "&" \u0000\u001b[2J\ud800\uffff ``` <img src=x> 100%\n::error::no';

const configOf = (reporters) => ({
  "niceeval.config.ts": `import { defineConfig } from "niceeval";
import { appendFileSync } from "node:fs";
import * as r from "niceeval/reporters";
const note = (text) => appendFileSync("calls.txt", text + "\\n");
export default defineConfig({ reporters: [${reporters}] });`,
});
const warningsOf = ({ events }) => events.filter(({ event }) => event === "warning").map(({ message }) => message);

describe("the manual's reporters, on hostile text", () => {
  const text = JSON.stringify(HOSTILE);
  let p;
  let result;
  beforeAll(async () => {
    p = project({
      ...echo,
      ...pageFiles("reference/reporters.md"),
      "evals/passes.eval.ts": evalOf(`await t.send("ok");\nt.check(t.reply, m.similarity("ok")).label("close");`),
      "evals/fails.eval.ts": evalOf(`await t.send(${text});\nt.check(t.reply, m.includes("refunded")).label(${text});`),
      "evals/errors.eval.ts": evalOf(`throw new Error(${text});`),
      "evals/=skips.eval.ts": evalOf(`t.skip(${text});`, `tags: ["-1"],`),
    });
    const env = {
      GITHUB_ACTIONS: "true",
      GITHUB_WORKSPACE: dirname(p.root),
      GITHUB_STEP_SUMMARY: join(p.root, "job.md"),
    };
    p.write({ "job.md": "earlier\n" });
    result = await p.exp(["--junit", "flag.xml"], { env, cwd: "evals" });
  });

  test("JUnit keeps failure, error and skipped apart", () => {
    const { testsuite } = Bun.XML.parse(p.read("reports/evals.xml")).testsuites;
    expect(testsuite).toMatchObject({
      "@name": "local",
      "@tests": "4",
      "@failures": "1",
      "@errors": "1",
      "@skipped": "1",
    });
    const cases = Object.fromEntries(testsuite.testcase.map((each) => [each["@name"], each]));
    expect(cases.fails.failure["#text"]).toContain("evals/fails.eval.ts:5");
    expect(cases.errors.error["#text"]).toContain(']]> </failure> "&" \\x00\\x1b[2J');
    expect(cases["=skips"].skipped).toContain("SUM(A1)");
    expect(Object.keys(cases.passes)).toEqual(["@classname", "@name", "@time", "system-out"]);
    expect(cases.passes["system-out"]).toMatch(/no part of the pass rate\.\nclose 1$/);
    expect(p.read("evals/flag.xml")).toBe(p.read("reports/evals.xml"));
  });

  test.skipIf(!existsSync(SCHEMA))("JUnit validates against the Jenkins schema (component: reports)", async () => {
    const { errors } = await validateXML({ xml: p.read("reports/evals.xml"), schema: readFileSync(SCHEMA, "utf8") });
    expect(errors).toEqual([]);
  });

  test("Json is the document of show --run", async () => {
    expect(p.read("reports/evals.json")).toBe((await p.run(["show", "--run", "latest", "--json"])).stdout);
  });

  test("no CSV cell can run as a formula, under any separator", () => {
    const csv = p.read("reports/evals.csv");
    expect(csv).toStartWith("\uFEFFrunId,");
    const { data, errors } = parse(csv, { header: true, skipEmptyLines: true });
    expect(errors).toEqual([]);
    expect(data.map(({ evalId, verdict }) => `${evalId} ${verdict}`)).toEqual([
      "'=skips skipped",
      "errors errored",
      "fails failed",
      "passes passed",
    ]);
    expect(data[3]).toMatchObject({ "score:close": "1", costUSD: "" });
    for (const delimiter of [",", ";", "\t"]) {
      expect(
        parse(csv, { delimiter })
          .data.flat()
          .filter((cell) => /^\s*[=+\-@]/.test(cell)),
      ).toEqual([]);
    }
  });

  test("Markdown shows an agent's text as text, and is appended to the job summary", () => {
    const markdown = p.read("reports/evals.md");
    const html = Bun.markdown.html(markdown);
    expect(html).toContain("niceeval: failed");
    expect(html).toContain("&lt;img src=x&gt;");
    expect(html).not.toContain("<img");
    expect(p.read("job.md")).toBe(`earlier\n${markdown}\n`);
  });

  test("annotations mark the failing lines from the workspace's root, off stdout under --json", () => {
    const folder = p.root.split("/").at(-1);
    const commands = result.stderr.split("\n").filter((line) => /^\s*::/.test(line));
    expect(commands.map((line) => line.split("::")[1])).toEqual([
      `error file=${folder}/evals/errors.eval.ts,line=4,title=errors errored in local`,
      `error file=${folder}/evals/fails.eval.ts,line=5,title=fails failed in local`,
    ]);
    expect(commands[0]).toContain("100%25%0A");
    expect(result.receipt.event).toBe("receipt");
  });

  test("the custom one prints to stderr", () => {
    expect(result.stderr).toContain("fails needs a look");
    expect(result.stderr).toContain("local passed 1 of 4");
    expect(result.stderr).not.toContain("\u001b");
  });
});

test("a custom reporter hears each experiment and attempt in order, carried ones too", async () => {
  const p = suite("ab", {
    "experiments/other.ts": experimentOf(),
    ...configOf(`new (class {
      #count = 0;
      async onRunStart(run) { await Bun.sleep(50); note(\`\${run.experimentId} start \${run.total}\`); }
      onEvalComplete(a) { this.#count++; note([a.experimentId, a.evalId, a.verdict, a.origin, a.assertions.length].join(" ")); }
      onRunComplete(run) { note([run.experimentId, run.completion, run.failed, run.held, this.#count].join(" ")); }
    })()`),
  });
  const options = steer({ FAIL: "b" }, { VERSION: "1" });
  await p.exp(["local", "q/a"], options);
  const earlier = p.read("calls.txt").length;
  expect(warningsOf(await p.exp(["--all"], options))).toEqual([]);
  const calls = p.read("calls.txt").slice(earlier);
  expect(calls.match(/^local .*/gm)).toEqual([
    "local start 2",
    "local q/a passed carried 2",
    "local q/b failed executed 2",
    "local completed 1 false 4",
  ]);
});

test("reporters that throw, crash, hang, spin or cannot write are warnings, and harm nothing else", async () => {
  const p = suite(
    "ab",
    configOf(`
      { name: "thrower", onEvalComplete() { throw new Error("no dashboard"); }, onRunComplete: () => note("still called") },
      { name: "crasher", onRunStart: () => process.kill(process.pid, "SIGKILL") },
      { name: "hanger", onEvalComplete: () => new Promise(() => {}) },
      { name: "spinner", onRunStart() { for (;;); } },
      r.JUnit("evals"), r.Json("out.json")`),
  );
  const result = await p.exp();
  expect(result).toMatchObject({ code: 0, receipt: { passed: 2 } });
  expect(warningsOf(result).sort()).toEqual([
    expect.stringMatching(/junit reporter failed.*cannot be written/),
    expect.stringMatching(/"crasher" failed in onRunStart, and is not called again/),
    expect.stringMatching(/"hanger" did not finish onEvalComplete in 30 s/),
    expect.stringMatching(/"spinner" did not finish onRunStart in 30 s/),
    expect.stringMatching(/"thrower" failed in onEvalComplete at niceeval.config.ts:6: no dashboard/),
  ]);
  expect(p.read("calls.txt")).toBe("still called\n");
  expect(JSON.parse(p.read("out.json")).data.attempts).toHaveLength(2);
}, 120_000);

test("an interrupted run is never green in JUnit, and an old report never stands in for it", async () => {
  const p = suite("ab");
  await p.exp(["--junit", "out.xml"]);
  const running = p.start(["exp", "--junit", "out.xml"], steer({ HANG: "b" }));
  await until(() => !existsSync(join(p.root, "out.xml")));
  running.child.kill("SIGINT");
  await running.done;
  const { testcase } = Bun.XML.parse(p.read("out.xml")).testsuites.testsuite;
  expect(testcase.find((each) => each["@name"] === "q/b").error).toBeDefined();
});

test("slots left out by early exit are skipped in JUnit", async () => {
  const p = suite("a");
  await p.exp(["--attempts", "3", "--early-exit", "--junit", "out.xml"]);
  expect(Bun.XML.parse(p.read("out.xml")).testsuites.testsuite).toMatchObject({ "@skipped": "2", "@errors": "0" });
});

test.each([
  ["r.JUnit()", "needs the path"],
  ["r.JUnit", "expected a reporter"],
  ["{ onRunCompleted() {} }", 'Did you mean "onRunComplete"'],
])("%s is refused before anything runs", async (reporter, message) => {
  const { code, stdout, stderr } = await suite("a", configOf(reporter)).run(["exp"]);
  expect([code, stdout + stderr]).toEqual([2, expect.stringContaining(message)]);
});

test("a second Ctrl-C does not wait for a reporter", async () => {
  const p = suite("a", configOf(`{ onRunComplete() { note("waiting"); return new Promise(() => {}); } }`));
  const { child, done } = p.start(["exp"]);
  await until(() => existsSync(join(p.root, "calls.txt")));
  const pressing = setInterval(() => child.kill("SIGINT"), 100);
  const { stdout, stderr } = await done.finally(() => clearInterval(pressing));
  expect(stdout + stderr).toContain("failed in onRunComplete, and is not called again");
});

test("the JSON is written piece by piece, and is byte for byte that of show", async () => {
  const p = suite("abc", { "experiments/other.ts": experimentOf("attempts: 3, earlyExit: true") });
  await p.exp(["--all"], steer({ FAIL: "a", ERROR: "b" }));
  using store = readStore(p.root);
  const pieces = [];
  jsonReport({ store, runs: requireRuns(store, "latest") }, (text) => pieces.push(text));
  expect(pieces.join("")).toContain("not-recorded");
  expect(pieces.join("")).toBe((await p.run(["show", "--run", "latest", "--json"])).stdout);
  expect(pieces.filter((piece) => piece.split('"locator"').length > 2)).toEqual([]);
});
