import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { echo, evalOf, project } from "../support/project.ts";
import { waitForFile } from "../support/snippets.ts";
import { viewing } from "./browser.ts";
import { markup } from "./fixtures/markup/markup.ts";
import { fixture, startJudge, supportDesk } from "./fixtures.ts";

const { serve, inEachBrowser } = viewing();
const greets = evalOf(`await t.send("hello"); t.succeeded();`);

inEachBrowser((open) => {
  test("markup in a reply, a tool name, an eval id and a span stays text", async () => {
    const p = fixture("markup");
    expect((await p.exp()).receipt.failed).toBe(1);
    await p.run(["view", "--out", "page.html"]);

    for (const url of [(await serve(p)).url, pathToFileURL(join(p.root, "page.html")).href]) {
      await using view = await open(url);
      async function seesAsText(...places) {
        for (const place of places) await view.sees(markup(place));
        expect(await view.page.locator("img, b[id]").count()).toBe(0);
      }
      await seesAsText("eval");
      await view.page.getByRole("link", { name: markup("eval") }).click();
      await view.sees("History");
      await seesAsText("eval");
      await view.page.locator("a.cell").click();
      await view.sees("Transcript");
      await seesAsText("eval", "tool", "reply");
      await view.go("#/traces");
      await seesAsText("eval", "span");
      expect(view.faults).toEqual([]);
    }
  });

  test("an empty project says what to run, and then fills in live", async () => {
    const p = project({
      ...echo,
      "evals/quick.eval.ts": greets,
      "evals/slow.eval.ts": evalOf(`${waitForFile("go")} await t.send("hello"); t.succeeded();`),
    });
    const viewer = await serve(p);
    await using view = await open(viewer.url);
    await view.sees("niceeval exp");
    await view.isSound();

    const running = p.exp();
    try {
      await view.page.getByRole("link", { name: "local", exact: true }).click();
      await view.page.locator(".badge.passed").waitFor();
      await view.sees(/^(running|to come)$/);
    } finally {
      p.write({ go: "" });
      await running;
    }
    await view.page.getByRole("progressbar").waitFor({ state: "detached" });
    expect(await view.page.locator(".badge.passed").count()).toBe(2);
    expect(view.faults).toEqual([]);

    viewer.child.kill();
    await view.sees("no longer updates");
  });

  test("of 10,000 events and 10,000 spans, only those in view are drawn, and all can be reached", async () => {
    using judge = startJudge();
    const p = supportDesk(judge, { size: 1, searches: 5000 });
    await p.exp(["models/large", "long"]);
    const { url } = await serve(p);
    await using view = await open(`${url}#/attempt/${(await p.attempts()).long.locator}`);
    const elements = () => view.page.locator("*").count();

    await view.page.getByRole("group", { name: /^Transcript/ }).press("End");
    await view.sees("Is there anything else");
    expect(await elements()).toBeLessThan(1500);
    await view.page.getByRole("searchbox").fill('"page":4321');
    await view.sees('"page":4321');

    await view.page.getByRole("link", { name: "Timing" }).click();
    await view.page.getByRole("group", { name: "Timing" }).press("End");
    await view.sees("execute_tool refund");
    expect(await elements()).toBeLessThan(1500);
    expect(view.faults).toEqual([]);
  });

  test("a conclusion that rests on several runs does not lead to a comparison of two", async () => {
    const p = project({
      ...echo,
      "experiments/other.ts": echo["experiments/local.ts"],
      "evals/a.eval.ts": greets,
      "evals/b.eval.ts": greets,
    });
    await p.exp(["--all"]);
    await using view = await open((await serve(p)).url);
    const link = view.page.getByRole("link", { name: "inconclusive" });
    await link.waitFor();
    await p.exp(["other", "a"]);
    await view.sees("several runs");
    await view.sees("inconclusive");
    expect(await link.count()).toBe(0);
  });

  test("exported files are shown without a project, and an unreadable one goes in a banner", async () => {
    const p = project({ ...echo, "evals/greets.eval.ts": greets });
    await p.exp();
    await p.run(["export", "--out", "good.jsonl"]);
    const newer = p.read("good.jsonl").replace(/"schemaVersion":\d+/, '"schemaVersion":99');
    const elsewhere = project({ "good.jsonl": p.read("good.jsonl"), "newer.jsonl": newer });

    const alone = await elsewhere.run(["view", "newer.jsonl", "--no-open"]);
    expect(alone.code).toBe(2);
    const [reason, remedy] = alone.stderr.replace("error: ", "").split("\n");
    expect(reason).toContain("newer.jsonl");

    await using view = await open((await serve(elsewhere, ["good.jsonl", "newer.jsonl"])).url);
    expect(await view.page.getByRole("alert").innerText()).toBe(`${reason} ${remedy}`);
    await view.page.getByRole("link", { name: "greets" }).click();
    await view.sees('t.send("hello")');
    await view.isSound();
  });

  test("a broken project, damaged records and a wrong URL each leave the rest in view", async () => {
    const p = project({ ...echo, "evals/greets.eval.ts": greets });
    await p.exp();
    const { locator } = (await p.attempts()).greets;
    const [damaged] = (await p.exp()).receipt.runIds;
    p.write({ "niceeval.config.ts": `throw new Error("half edited");` });
    {
      using store = new Database(join(p.root, ".niceeval/results.db"));
      store.run("UPDATE journal SET event = '{' WHERE type = 'turn'");
      store.run("UPDATE runs SET header = '{' WHERE id = ?", [damaged]);
    }
    await using view = await open(`${(await serve(p)).url}#/evals`);
    await view.sees("half edited");
    await view.sees(damaged);
    await view.sees("greets");

    await view.go(`#/attempt/${locator}`);
    await view.sees("Damaged evidence (invalid): turns");
    await view.sees("succeeded()");
    await view.isSound();

    await view.go("#/attempt/%zz");
    await view.sees("is not a locator");
  });
});
