import { Database } from "bun:sqlite";
import { beforeAll, describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { diagnosis } from "../../src/analysis/attempt/diagnosis.ts";
import { execution } from "../../src/analysis/attempt/execution.ts";
import { openAttempt } from "../../src/analysis/attempt/open.ts";
import { timing } from "../../src/analysis/attempt/timing.ts";
import { parseLocator } from "../../src/model/locator.ts";
import { diagnosisPage } from "../../src/report/show/diagnosis.ts";
import { executionPage } from "../../src/report/show/execution.ts";
import { timingPage } from "../../src/report/show/timing.ts";
import { project } from "../support/project.ts";
import { experimentOf, steer, suite } from "../support/results.ts";

const verdicts = ({ attempts }) => attempts.map(({ evalId, verdict, origin }) => `${evalId} ${verdict} ${origin}`);

describe("results over several runs", () => {
  const app = suite("abcd");
  const data = async (...args) => (await app.json(["show", ...args])).data;
  const text = async (...args) => (await app.run(["show", ...args])).stdout;
  let first;

  beforeAll(async () => {
    [first] = (await app.exp([], steer({ FAIL: "abc", ERROR: "d" }))).receipt.runIds;
    await app.exp(["local", "q/a"]);
    // Reading must never load the project's code.
    app.write({ "niceeval.config.ts": "process.exit(7);" });
  });

  test("show gives each eval's latest result, and says that they come from different runs", async () => {
    const latest = await data();
    expect(verdicts(latest)).toEqual([
      "q/a passed executed",
      "q/b failed executed",
      "q/c failed executed",
      "q/d errored executed",
    ]);
    expect(latest.experiments[0].summary).toMatchObject({
      passRate: { value: 1 / 4, evals: 4 },
      errored: 1,
      held: false,
    });
    expect(await text()).toContain("come from 2 different runs");
    expect(await text()).toContain(`niceeval show ${latest.attempts[1].locator}`);
    expect(verdicts(await data("q/b", "--exp", "local"))).toEqual(["q/b failed executed"]);
  });

  test("--run takes latest, or a unique start of an id in either case", async () => {
    expect(verdicts(await data("--run", "latest"))).toEqual(["q/a passed executed"]);
    const document = await app.json(["show", "--run", first.slice(0, 20).toLowerCase()]);
    expect(document).toMatchObject({ format: "niceeval.show", schemaVersion: 1, view: "run" });
    expect(document.data.attempts[0]).toMatchObject({
      experimentId: "local",
      evalId: "q/a",
      attempt: 0,
      verdict: "failed",
      costUSD: 0.01,
      tags: ["smoke"],
    });
  });

  test("--failed groups by cause", async () => {
    const { causes } = await data("--failed");
    expect(causes.map(({ verdict, evalIds }) => [verdict, evalIds])).toEqual([
      ["failed", ["q/b", "q/c"]],
      ["errored", ["q/d"]],
    ]);
    expect(await text("--failed")).toMatch(/2 × .*includes\("ok"\)/);
  });

  test("--by gives a rate for each tag and each assertion", async () => {
    const rates = async (by) => (await data("--by", by)).categories.map(({ key, passRate }) => [key, passRate.value]);
    expect(await rates("tag")).toEqual([
      [null, 0],
      ["smoke", 0.5],
    ]);
    expect(await rates("assertion")).toEqual([
      ['includes("ok")', 1 / 3],
      ["succeeded()", 1],
    ]);
    expect(await text("--by", "tag")).toMatch(/smoke +2 +50% \(9–91%\)/);
  });

  test("--history lists verdicts over time, and an old attempt points at its successor", async () => {
    const [{ runs }] = (await data("q/a", "--history")).evals;
    const [older, newer] = runs.map(({ attempts }) => attempts[0]);
    expect([older.verdict, newer.verdict]).toEqual(["failed", "passed"]);
    expect(await text("--history")).toMatch(/q\/a +✗ ✓/);
    expect(await text(older.locator, "--history")).toContain(newer.locator);
    expect(await text(older.locator)).toContain(`${newer.locator} passed`);
  });

  test.each([
    [["q/z"], 'No eval matches "q/z". Nearest'],
    [["--exp", "lokal"], "Nearest: local"],
    [["--run", "0"], "More than one run"],
    [["--run", "zzz"], 'No run matches "zzz"'],
    [["--run", ""], 'No run matches ""'],
    [["@00000000"], "There is no attempt @00000000"],
    [["@nope"], "is not a locator"],
    [["--source"], "needs a locator"],
    [["@00000000", "--failed"], "cannot go with --failed"],
    [["--failed", "--stats"], "cannot be used with"],
    [["--by", "colour"], "--by tag"],
    [["--by", "label:size"], 'has the label "size"'],
  ])("show %j is refused", async (args, message) => {
    expect(await app.run(["show", ...args])).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
  });

  test("reading leaves the store as it was", async () => {
    const bytes = () => Bun.hash(readFileSync(join(app.root, ".niceeval/results.db")));
    const before = bytes();
    await Promise.all([text(), text("--stats"), app.run(["compare", first, "latest"])]);
    expect(bytes()).toBe(before);
  });
});

test("without results, a person gets advice and a script an empty document", async () => {
  const app = project();
  expect(await app.run(["show"])).toMatchObject({ code: 2, stderr: expect.stringContaining("niceeval exp") });
  expect((await app.json(["show"])).data).toMatchObject({ experiments: [], attempts: [] });
});

test("--stats counts each execution once, however often it was carried or replayed", async () => {
  const app = suite("abc", { "experiments/local.ts": experimentOf("attempts: 4") });
  const steering = steer({ FLAKY: "b", FAIL: "c" }, { VERSION: "1" });
  await app.exp([], steering);
  await app.exp([], steering);
  expect((await app.run(["show"])).stdout).toMatch(/q\/a +4\/4 .*carried/);
  expect((await app.attempt("q/a")).summary.origin).toBe("carried");
  await app.exp(["--replay"], steering);

  const [stats] = (await app.json(["show", "--stats"])).data.experiments;
  expect(stats).toMatchObject({ executions: 12, flaky: ["q/b"], alwaysFailing: ["q/c"], passRate: { value: 0.5 } });
  expect(stats.passK[1]).toEqual({
    k: 2,
    evals: 3,
    passAtK: expect.closeTo(11 / 18, 9),
    passAllK: expect.closeTo(7 / 18, 9),
  });
  expect((await app.run(["show", "--stats"])).stdout).toMatch(/q\/b +passed 2 of 4/);
});

test("under earlyExit, slots that never ran are not-recorded and pass@k is withheld", async () => {
  const app = suite("ab", { "experiments/local.ts": experimentOf("attempts: 3, earlyExit: true") });
  await app.exp([], steer({ FAIL: "b" }));
  const { notRecorded } = (await app.json(["show"])).data;
  expect(notRecorded).toEqual(
    [1, 2].map((attempt) => ({ experimentId: "local", evalId: "q/a", attempt, state: "not-recorded" })),
  );
  expect((await app.json(["show", "--stats"])).data.experiments[0].passK).toBeNull();
});

test("a long list is cut, says so, and names the command for the rest", async () => {
  const app = suite([...Array(200).keys()].map(String));
  await app.exp([], steer({ FAIL: [...Array(50).keys()].map((n) => n + 150) }));
  const lines = (await app.run(["show"])).stdout.trimEnd().split("\n");
  expect(lines.length).toBeLessThanOrEqual(60);
  expect(lines.find((line) => line.includes("q/"))).toContain("q/150");
  expect(lines.at(-1)).toBe("Uncut: niceeval show --full");
  expect((await app.run(["show", "--full"])).stdout.match(/q\/\d+/g)).toHaveLength(200);
});

describe("a damaged store", () => {
  async function damaged(statement) {
    const app = suite("ab");
    await app.exp([], steer({ FAIL: "a" }));
    const { locator } = (await app.attempts())["q/a"];
    using store = new Database(join(app.root, ".niceeval/results.db"));
    store.run(statement.replace("?", parseLocator(locator)));
    return { app, locator, text: async (...args) => (await app.run(["show", ...args])).stdout };
  }

  test.each(["'{broken'", "'[{}]'", "'#gone'"])("turns of %s are invalid, and the rest still shows", async (piece) => {
    const { app, locator, text } = await damaged(
      `UPDATE journal SET event = ${piece} WHERE locator = ? AND type = 'turn'`,
    );
    expect(await text(locator)).toMatch(/\(invalid\): turns[\s\S]*includes\("ok"\)/);
    for (const view of ["--execution", "--timing", "--usage"])
      expect(await text(locator, view)).toContain("(invalid): turns");
    expect((await app.json(["show", locator])).data.evidence).toMatchObject({
      turns: "invalid",
      diff: "unavailable",
      outcome: "recorded",
    });
  });

  test("whichever field loses its name, every page shows what is left or says what is damaged", async () => {
    const { app, locator } = await damaged("SELECT 1");
    using store = new Database(join(app.root, ".niceeval/results.db"));
    const key = parseLocator(locator);
    const page = { width: 80, full: false };
    for (const column of ["result", "outcome", "steps"]) {
      const sound = store.query(`SELECT ${column} FROM attempts WHERE locator = ?`).get(key)[column];
      const put = (text) => store.run(`UPDATE attempts SET ${column} = ? WHERE locator = ?`, [text, key]);
      for (const { index } of sound.matchAll(/":/g)) {
        put(`${sound.slice(0, index)}x${sound.slice(index)}`);
        const attempt = openAttempt(store, locator);
        const pages = [
          diagnosisPage(diagnosis(attempt), page),
          executionPage(execution(attempt), page),
          timingPage(timing(attempt), page),
        ];
        expect(pages.flat().join("\n")).not.toMatch(/undefined|NaN/);
        expect(attempt.summary.verdict).not.toBe("passed");
      }
      put(sound);
    }
  });

  test("a damaged source leaves the assertions", async () => {
    const { locator, text } = await damaged("UPDATE blobs SET data = x'00'");
    expect(await text(locator, "--source")).toMatch(/\(invalid\): source[\s\S]*includes\("ok"\)/);
  });

  test("a damaged attempt is core-invalid and never a pass", async () => {
    const { app, locator, text } = await damaged(
      `UPDATE attempts SET result = '{"verdict":"passed"}' WHERE locator = ?`,
    );
    const { attempts, experiments } = (await app.json(["show"])).data;
    expect(attempts.map(({ state, verdict }) => [state, verdict])).toEqual([
      ["core-invalid", "errored"],
      ["recorded", "passed"],
    ]);
    expect(experiments[0].summary).toMatchObject({ held: false, cost: { usd: null } });
    expect(await text(locator)).toMatch(/core-invalid[\s\S]*includes\("ok"\)/);
  });

  test("a run's damaged list of evals leaves its attempts", async () => {
    const { text } = await damaged("UPDATE runs SET evals = '7'");
    expect(await text()).toMatch(/core-invalid[\s\S]*q\/a[\s\S]*q\/b/);
  });

  test("a damaged run is named, never passed over for an older one in silence", async () => {
    const { app, locator, text } = await damaged("UPDATE runs SET header = 'x'");
    expect(await app.run(["show"])).toMatchObject({ code: 2, stderr: expect.stringContaining("core-invalid") });
    expect(await text(locator)).toContain('includes("ok")');
    await app.exp();
    await app.exp();
    using store = new Database(join(app.root, ".niceeval/results.db"));
    store.run("UPDATE runs SET header = 'x' WHERE key = (SELECT max(key) FROM runs)");
    expect(await text()).toContain("core-invalid");
    expect(await app.run(["compare", "local", "local"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("core-invalid"),
    });
  });
});

test("a replay that cannot grade a timeout leaves it counted as a miss", async () => {
  const app = suite("ab");
  await app.exp(["local", "--timeout", "3s"], steer({ HANG: "a" }));
  await app.exp(["local", "--replay"]);
  const [stats] = (await app.json(["show", "--stats"])).data.experiments;
  expect(stats).toMatchObject({ executions: 2, passRate: { value: 0.5 }, alwaysFailing: ["q/a"] });
  expect((await app.json(["show"])).data.experiments[0].summary).toMatchObject({
    replayed: 2,
    passRate: { value: 0.5 },
  });
});

test("--failed --by gives the causes in each category where something did not pass", async () => {
  const p = suite("abcd", { "experiments/local.ts": experimentOf('labels: { tier: "free" }') });
  await p.exp([], steer({ FAIL: "c", ERROR: "d" }));
  const by = async (dimension) =>
    (await p.json(["show", "--failed", "--by", dimension])).data.categories.map(({ key, passRate, causes }) => [
      key,
      passRate?.value,
      causes.flatMap(({ evalIds }) => evalIds),
    ]);
  expect(await by("tag")).toEqual([[null, 0, ["q/c", "q/d"]]]);
  expect(await by("label:tier")).toEqual([["free", 0.5, ["q/c", "q/d"]]]);
  expect(await by("assertion")).toEqual([
    ['includes("ok")', 2 / 3, ["q/c"]],
    [null, undefined, ["q/d"]],
  ]);
  expect((await p.run(["show", "--by", "tag", "--failed"])).stdout).toContain((await p.attempts())["q/c"].locator);
  expect((await p.run(["show", "q/a", "--by", "tag", "--failed"])).stdout).toBe("Every recorded attempt passed.\n");
  expect((await p.run(["show", "--by", "tag", "--stats"])).code).toBe(2);
});

test("one eval's history gives its locators, however many experiments ran it", async () => {
  const p = suite("ab", Object.fromEntries([..."wxy"].map((id) => [`experiments/${id}.ts`, experimentOf()])));
  await p.exp(["--all"]);
  expect((await p.run(["show", "q/a", "--history"])).stdout.match(/@\w{8}/g)).toHaveLength(4);
});
