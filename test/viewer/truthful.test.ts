// Cases in which a page could say what is not so.
import { expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { startModel } from "../../examples/scripted-model/server.ts";
import { echo, evalOf, project, until } from "../support/project.ts";
import { experimentOf, steer, suite } from "../support/results.ts";
import { viewing } from "./browser.ts";
import { fixture } from "./fixtures.ts";

const { serve, inEachBrowser } = viewing();
const THIRTY = "abcdefghijklmnopqrstuvwxyz0123";
const member = (fields) => experimentOf(fields, "../../agents");

inEachBrowser((open) => {
  const at = async (app, hash = "", options = {}) => open((await serve(app)).url + hash, options);

  test("the headline and the chart follow the ranks, and score evals show their points", async () => {
    const app = suite(THIRTY, {
      "experiments/models/good.ts": member('flags: { weak: "abP" }'),
      "experiments/models/bad.ts": member(`flags: { weak: "${THIRTY.slice(8)}" }`),
      "experiments/models/few.ts": member('evals: ["q/a", "q/b", "q/c"]'),
      "evals/points.eval.ts": `import { defineScoreEval } from "niceeval";
export default defineScoreEval({ async test(t) { await t.send("P"); t.score(t.reply === "ok" ? 5 : 2, { outOf: 5 }); } });`,
    });
    await app.exp(["models"]);
    await using view = await at(app);
    await view.sees("good leads");
    await view.sees("took 3 of 31 evals");
    const heightOf = (name) => view.page.locator(".point", { hasText: name }).locator("circle").getAttribute("cy");
    expect(Number(await heightOf("good"))).toBeLessThan(Number(await heightOf("bad")));
    expect(await view.page.locator(".point").count()).toBe(2);
    const cells = view.page
      .getByRole("row")
      .filter({ hasText: /^points/ })
      .locator(".cell");
    expect([await cells.allInnerTexts(), await cells.locator(".mark").count()]).toEqual([["2/5", "5/5"], 0]);
    await view.isSound();
  });

  test("the resume command keeps its flags, and goes once it has been run", async () => {
    const app = suite("abcdef");
    const { receipt } = await app.exp(["local", "--budget", "0.015", "--tag", "smoke"]);
    await using view = await at(app, `#/runs/${receipt.runIds[0]}`);
    await view.sees("the budget ran out");
    const [, command] = /niceeval (.*)/.exec(await view.page.getByRole("alert").innerText());
    expect(command).toMatch(/^exp local (?=.*--budget 0\.015)(?=.*--tag smoke).* --resume$/);
    await app.run(command.split(" "));
    await view.sees("A later run has taken its place.");
  });

  test("a full pass and then a broken run that is interrupted are marked, with the old cells distinct", async () => {
    const app = suite("abcdef");
    await app.exp();
    const broken = app.start(["exp", "--json", "--max-concurrency", "1"], steer({ FAIL: "ab", HANG: "cdef" }));
    await using view = await at(app);
    await until(async () => (await view.page.locator(".cell.failed").count()) === 2);
    broken.child.kill("SIGINT");
    await broken.done;
    for (const text of ["interrupted", "several runs", "That takes 4 evals from earlier runs"]) await view.sees(text);
    expect(await view.page.locator(".cell.earlier.passed").count()).toBe(4);
  });

  test("a run says why slots are empty, after --bail and after an early exit", async () => {
    const app = suite("abcdef");
    const bailed = await app.exp(["--bail", "--max-concurrency", "1"], steer({ FAIL: "abcdef" }));
    const exited = await app.exp(["--attempts", "3", "--early-exit", "--max-concurrency", "1"]);
    await using view = await at(app, `#/runs/${bailed.receipt.runIds[0]}`);
    await view.sees("--bail stopped the run");
    await view.go(`#/runs/${exited.receipt.runIds[0]}`);
    await view.sees("earlyExit stops an eval at its first pass");
  });

  test("a new run changes neither the comparison at an address nor the group in view", async () => {
    const app = suite("a", { "experiments/models/x.ts": member() });
    const ids = [];
    for (const _ of [1, 2]) ids.push((await app.exp(["models"])).receipt.runIds[0]);
    await using view = await at(app, "#/compare");
    await view.page.waitForURL(({ hash }) => hash === `#/compare?a=${ids[0]}&b=${ids[1]}`);
    await app.exp(["models"]);
    await view.page.reload();
    expect(await view.page.getByLabel("Candidate").inputValue()).toBe(ids[1]);

    await view.go("#/");
    await view.sees("Latest results");
    await app.exp(["local"]);
    await view.sees("ungrouped");
    expect(await view.page.locator(".tabs [aria-current=page]").innerText()).toStartWith("models");
  });

  test("long names that differ only at their ends can be told apart", async () => {
    const names = ["low", "high"].map(
      (effort) => `claude-sonnet-4-5-20250929-with-the-long-prompt-and-effort-${effort}`,
    );
    const app = suite("a", Object.fromEntries(names.map((name) => [`experiments/models/${name}.ts`, member()])));
    await app.exp(["models"]);
    await using view = await at(app);
    const board = view.page.getByRole("table", { name: "Leaderboard" });
    for (const name of names) await view.seesWhole(name, board);
  });

  test("search and filters see every attempt of a cell, and show the cause that matched", async () => {
    const app = suite("a", {
      "evals/mixed.eval.ts": evalOf(`await t.send("a"); globalThis.n = (globalThis.n ?? 0) + 1;
if (globalThis.n === 2) throw new Error("a needle"); t.messageIncludes("never");`),
    });
    await app.exp(["--attempts", "2"]);
    await using view = await at(app);
    for (const query of ["q=needle", "only=errored"]) {
      await view.go(`#/experiments?${query}`);
      await view.page.getByRole("link", { name: "a needle" }).click();
      await view.sees("Error in eval.run");
    }
    expect(await view.page.locator(".facts .badge").allInnerTexts()).toEqual(["#1", "#2"]);
  });

  test("Traces and Compare give counts, the worst attempt first, and a choice; a failed span is never hidden", async () => {
    const app = fixture("traced");
    await app.exp();
    await app.exp();
    await using view = await at(app, "#/traces");
    for (const text of ["2 of 3 passed", "SELECT orders", "between turns"]) await view.sees(text);
    expect([
      await view.page.locator("header .badge").innerText(),
      await view.page.getByText("dns lookup").count(),
    ]).toEqual(["failed", 0]);
    await view.page.getByLabel("2 of 3 passed").selectOption({ label: "#3: passed" });
    await view.page.locator("header .badge.passed").waitFor();

    await view.go("#/compare?only=other");
    await view.sees("2/3 → 2/3");
    await view.sees(/^wrong$/);
    await view.isSound();
  });

  test("an eval's page has the source that ran, and says when the eval is gone or does not load", async () => {
    const source = (word) => ({
      "evals/a.eval.ts": evalOf(`await t.send("${word}"); t.succeeded();`, `tags: ["${word}-tag"],`),
    });
    const app = project({ ...echo, ...source("before") });
    await app.exp();
    await using view = await at(app, "#/evals/a");
    await view.sees('t.send("before")');
    app.write(source("after"));
    await app.exp();
    await view.sees('t.send("after")');
    await view.page.locator(".tag", { hasText: "after-tag" }).waitFor();
    // The page's parts are fetched one by one.
    await view.page
      .getByText(/before|edited since/)
      .first()
      .waitFor({ state: "detached" });

    app.write({ "evals/a.eval.ts": "}}}" });
    await view.page.reload();
    await view.sees("evals/a.eval.ts does not load");
    await view.sees('t.send("after")');
    rmSync(join(app.root, "evals/a.eval.ts"));
    app.write({ "evals/b.eval.ts": evalOf("t.succeeded();") });
    await view.page.reload();
    await view.sees("no longer in the project");
  });

  test("a running attempt fills in live, with its model calls and cost, and an exported page never says running", async () => {
    // Each call costs ten cents.
    using model = startModel(({ messages }) => ({
      text: `the model on the ${messages.at(-1).text}`,
      usage: { inputTokens: 40_000, outputTokens: 0 },
    }));
    const app = fixture("live");
    const running = app.exp([], {
      env: { OPENAI_BASE_URL: model.baseUrl, OPENAI_API_KEY: "sk-test-0123456789abcdef" },
    });
    try {
      await using view = await at(app, "#/runs");
      const seesCost = (usd) => view.page.locator(".facts div", { hasText: `cost so far${usd}` }).waitFor();
      await view.page.getByRole("link", { name: "local", exact: true }).click();
      await view.page.getByRole("link", { name: "slow" }).click();
      await view.sees("the model on the first");
      await seesCost("$0.10");
      app.write({ first: "" });
      for (const text of ["finished the first", "the model on the second"]) await view.sees(text);
      await seesCost("$0.20");
      expect(await view.page.locator(".badge").first().innerText()).toBe("running");

      expect((await app.run(["view", "--run", "latest", "--out", "page.html"])).code).toBe(0);
      await using exported = await open(pathToFileURL(join(app.root, "page.html")).href);
      await exported.sees(/unfinished/);
      expect(await exported.page.getByText(/running|to come/).count()).toBe(0);
    } finally {
      app.write({ first: "", second: "" });
      await running;
    }
  });
});
