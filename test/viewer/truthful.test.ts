// Cases in which a page could say what is not so.
import { describe, expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { echo, evalOf, project, until } from "../support/project.ts";
import { experimentOf, steer, suite } from "../support/results.ts";
import { noBrowser, viewing } from "./browser.ts";

const { serve, open } = viewing();
const THIRTY = "abcdefghijklmnopqrstuvwxyz0123";
const member = (fields) => experimentOf(fields, "../../agents");
const at = async (app, hash = "") => open((await serve(app)).url + hash);

describe.skipIf(noBrowser)("what the viewer says (needs the browser component)", () => {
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

  test("results from several runs are marked, and a run that --bail stopped says so", async () => {
    const app = suite("abcdef");
    await app.exp();
    const { receipt } = await app.exp(["--bail", "--max-concurrency", "1"], steer({ FAIL: "abcdef" }));
    await using view = await at(app);
    await view.sees("several runs");
    await view.sees(`That takes ${receipt.notRecorded} evals from earlier runs`);
    expect(await view.page.locator(".cell.earlier").count()).toBe(receipt.notRecorded);
    await view.go(`#/runs/${receipt.runIds[0]}`);
    await view.sees("--bail stopped the run");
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
    const app = project({
      "experiments/local.ts": `import { defineAgent, defineExperiment } from "niceeval";
export default defineExperiment({ attempts: 3, agent: defineAgent({ name: "a", tracing: true, async send(_, { telemetry, attempt }) {
  const time = Date.now() + "000000";
  const span = (name, more) => ({ traceId: telemetry.headers.traceparent.split("-")[1], spanId: crypto.getRandomValues(new Uint8Array(8)).toHex(),
    name, startTimeUnixNano: time, endTimeUnixNano: time, ...more });
  const spans = [span("chat", { attributes: [{ key: "gen_ai.operation.name", value: { stringValue: "chat" } }] }),
    span("SELECT orders", { status: { code: 2, message: "deadlock" } }), span("dns lookup")];
  await fetch(telemetry.endpoint, { method: "POST", headers: { "content-type": "application/json" },
    body: JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans }] }] }) });
  return { status: "completed", events: [{ type: "message", role: "assistant", text: attempt === 1 ? "wrong" : "right" }] };
} }) });`,
      "evals/a.eval.ts": evalOf(
        'await t.send("1"); await Bun.sleep(200); await t.send("2"); t.messageIncludes("right");',
      ),
    });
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
    expect(await view.page.getByText(/before|edited since/).count()).toBe(0);

    app.write({ "evals/a.eval.ts": "}}}" });
    await view.page.reload();
    await view.sees("evals/a.eval.ts does not load");
    await view.sees('t.send("after")');
    rmSync(join(app.root, "evals/a.eval.ts"));
    app.write({ "evals/b.eval.ts": evalOf("t.succeeded();") });
    await view.page.reload();
    await view.sees("no longer in the project");
  });

  test("a running attempt's transcript fills in live, and an exported page never says running", async () => {
    const app = project({
      ...echo,
      "evals/slow.eval.ts": evalOf(`for (const gate of ["one", "two"]) {
  await t.send("before " + gate);
  while (!(await Bun.file(gate).exists())) await Bun.sleep(20);
}
t.succeeded();`),
    });
    const running = app.exp();
    try {
      await using view = await at(app, "#/runs");
      await view.page.getByRole("link", { name: "local", exact: true }).click();
      await view.page.getByRole("link", { name: "slow" }).click();
      await view.sees("before one");
      app.write({ one: "" });
      await view.sees("before two");
      expect(await view.page.locator(".badge").first().innerText()).toBe("running");

      await until(async () => (await app.run(["view", "--run", "latest", "--out", "page.html"])).code === 0);
      await using exported = await open(pathToFileURL(join(app.root, "page.html")).href);
      await exported.sees(/unfinished/);
      expect(await exported.page.getByText(/running|to come/).count()).toBe(0);
    } finally {
      app.write({ one: "", two: "" });
      await running;
    }
  });
});
