import { beforeAll, describe, expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { viewing } from "./browser.ts";
import { startJudge, supportDesk } from "./fixtures.ts";

const { serve, inEachBrowser } = viewing();

const urls = {};
let desk;
let latest;
const attemptOf = (wanted) => latest.attempts.find((attempt) => Bun.deepMatch(wanted, attempt));
const runOf = (id) => latest.experiments.find(({ experimentId }) => experimentId === id).runs[0].id;

beforeAll(async () => {
  using judge = startJudge();
  desk = supportDesk(judge, { size: 25 });
  await desk.exp(["coding"]);
  await desk.exp(["models/small"]);
  await desk.exp(["models"], { env: { DAY: "1" } });
  latest = (await desk.json(["show"])).data;
  urls.served = (await serve(desk)).url;
  expect((await desk.run(["view", "--out", "page.html"])).code).toBe(0);
  urls.exported = pathToFileURL(join(desk.root, "page.html")).href;
}, 180_000);

inEachBrowser((open) => {
  // Between them, the two cover both widths, and in Chromium both themes.
  describe.each([
    ["served", { colorScheme: "light" }],
    ["exported", { colorScheme: "dark", viewport: { width: 400, height: 850 }, offline: true }],
  ])("%s", (kind, options) => {
    const at = (hash) => open(urls[kind] + hash, options);

    test("Experiments ranks as compare does, and a red cell leads to why it is red", async () => {
      await using view = await at("");
      await view.sees("that all of them took");
      const { data } = await desk.json(["compare", "models"]);
      const rows = await view.page.getByRole("table", { name: "Leaderboard" }).locator("[data-row]").allInnerTexts();
      expect(rows).toHaveLength(4);
      for (const [index, { experimentId, summary }] of data.experiments.entries()) {
        expect(rows[index]).toContain(experimentId.replace("models/", ""));
        expect(rows[index]).toContain(`${(summary.passRate.value * 100).toFixed(1)}%`);
      }
      await view.sees("large leads");
      // `medium` is both cheaper and better than `legacy`.
      expect(await view.page.locator(".point.beaten text").allTextContents()).toEqual(["legacy"]);
      await view.isSound();

      await view.page.locator("a.cell.failed").first().click();
      expect(await view.page.getByRole("region", { name: "Why" }).innerText()).toContain('calledTool("cancel_order"');
      await view.isSound();
    });

    test("a search reaches rows beyond the first, and its URL brings it back", async () => {
      await using view = await at("");
      await view.page.getByRole("searchbox").fill("shipping GIFT");
      await view.sees(/^5 evals$/);
      await view.page.getByRole("combobox", { name: "Tag" }).selectOption("smoke");
      await view.sees(/^1 eval$/);
      await view.page.reload();
      await view.sees("shipping/gift-2016");
      expect(await view.page.locator("a.cell").count()).toBe(4);
    });

    test("Runs lists and charts every run, and a run lists its attempts", async () => {
      await using view = await at("#/runs");
      await view.sees("6 runs");
      expect(await view.page.getByRole("group", { name: "Pass rate of full runs" }).locator("a").count()).toBe(6);
      await view.isSound();

      await view.go(`#/runs/${runOf("models/small")}?verdict=failed`);
      const { failed } = latest.experiments.find(({ experimentId }) => experimentId === "models/small").summary;
      await view.sees(`${failed} attempts`);
      await view.isSound();
    });

    test("Compare concludes as the command does, with two transcripts", async () => {
      const [a, b] = [runOf("models/large"), runOf("models/small")];
      const { data } = await desk.json(["compare", a, b]);
      await using view = await at(`#/compare?a=${a}&b=${b}`);
      await view.sees(`Worse: the pass rate fell`);
      await view.sees(`${data.broken.length} broken, ${data.fixed.length} fixed`);
      await view.sees(`Candidate: ${data.broken[0]}`);
      const { evalId } = data.moved.find(({ candidate }) => candidate.cause?.startsWith("calledTool"));
      await view.go(`#/compare?a=${a}&b=${b}&eval=${evalId}`);
      await view.sees("That is done for order");
      await view.sees("could not confirm");
      await view.isSound();

      await view.go(`#/compare?b=${b}&only=other`);
      await view.sees("failed → failed");
    });

    test("Traces draws each experiment on one time axis", async () => {
      await using view = await at("#/traces/long");
      for (const model of ["large", "medium", "legacy", "small"]) await view.sees(`chat ${model}`);
      expect(new Set(await view.page.locator(".axis").allTextContents()).size).toBe(1);
      await view.page.getByText("execute_tool lookup_order").first().click();
      await view.sees("gen_ai.tool.call.id");
      await view.isSound();
    });

    test("Evals has those that never ran, a fixture's prompt and files, and history", async () => {
      await using view = await at("#/evals?only=unrun");
      await view.sees("Greets");
      await view.sees(/^1 eval$/);
      await view.isSound();
      await view.page.getByRole("link", { name: "unrun" }).click();
      await view.sees("This eval has never run.");
      await view.sees('t.send("Hello")');

      await view.go("#/evals/cart");
      await view.sees("ignores how many of each item");
      await view.page.getByRole("link", { name: "evals/cart/cart.js" }).click();
      await view.sees("sum += item.price;");
      await view.sees("coding/fixer");
      await view.isSound();
    });

    test("Attempt has assertions on their lines, judge reasons, diff, timing, usage and logs", async () => {
      await using view = await at(
        `#/attempt/${attemptOf({ experimentId: "models/small", verdict: "failed" }).locator}`,
      );
      await view.sees("It sends the customer elsewhere");
      expect(await view.page.locator(".line.failed").first().innerText()).toMatch(/^17\s+t\.calledTool/);
      await view.page.getByRole("button", { name: /lookup_order/ }).click();
      await view.sees("Steel kettle");
      await view.page.getByRole("link", { name: "Usage" }).click();
      await view.sees("4,096");
      await view.sees("judge-small");
      await view.isSound();

      await view.go(`#/attempt/${attemptOf({ evalId: "cart" }).locator}`);
      const expected = { Diff: "item.price * item.count", Timing: "eval.run", Logs: "checking the workspace" };
      for (const [tab, text] of Object.entries(expected)) {
        await view.page.getByRole("link", { name: tab }).click();
        await view.page.locator("[aria-current=page]", { hasText: tab }).waitFor();
        await view.sees(text);
        await view.isSound();
      }
    });
  });

  test("the keyboard goes from the grid to a copied fix prompt", async () => {
    await using view = await open(urls.served, { permissions: ["clipboard-read", "clipboard-write"] });
    const { keyboard } = view.page;
    await view.page.getByRole("searchbox").waitFor();
    await keyboard.press("/");
    await keyboard.type("refunds/gift");
    await view.sees(/^5 evals$/);
    for (const key of ["Enter", "j", "ArrowDown", "k", "l", "Enter"]) await keyboard.press(key);
    const { locator } = attemptOf({ experimentId: "models/large", evalId: "refunds/gift-1006" });
    await view.sees(locator);

    await keyboard.press("c");
    await view.sees("Copied");
    const { fixPrompt } = (await desk.json(["show", locator])).data;
    expect(await view.page.evaluate("navigator.clipboard.readText()")).toBe(fixPrompt);

    await keyboard.press("]");
    await view.sees("No diff was collected");
    await keyboard.press("2");
    await view.sees("6 runs");
    await keyboard.press("?");
    await view.sees("Next and previous row");
  });

  test("a review shows how often the judge agrees with people, and where it does not", async () => {
    rmSync(join(desk.root, "labels"), { recursive: true, force: true });
    const { locator } = attemptOf({ experimentId: "models/large", evalId: "refunds/gift-1006", verdict: "passed" });
    await using view = await open(`${urls.served}#/review/${runOf("models/large")}?at=${locator}`);
    await view.sees("It promises a confirmation");
    await view.page.getByRole("button", { name: "Fail" }).click();
    await view.sees("fail, unlike the judge");
    expect(await view.page.locator(".facts").innerText()).toMatch(/The judge agrees\s+0% \(.*\) of 1/);
    await view.page.getByRole("link", { name: "refunds/gift-1006" }).click();
    await view.page.getByRole("button", { name: "Fail", pressed: true }).waitFor();
  });

  test("scrolling to the end of the grid's first rows brings the rest", async () => {
    await using view = await open(urls.served);
    await view.page.getByRole("table", { name: "Evals by experiment" }).press("End");
    await view.sees(/^76 evals$/);
  });

  test("the theme is switched by a key, and remembered", async () => {
    await using view = await open(urls.served, { colorScheme: "light" });
    const background = () => view.page.evaluate("getComputedStyle(document.body).backgroundColor");
    await view.sees("Latest results");
    const light = await background();
    await view.page.keyboard.press("t");
    await view.page.reload();
    await view.sees("Latest results");
    expect(await background()).not.toBe(light);
  });

  test("--out with --run holds that run and no other", async () => {
    await desk.run(["view", "--run", runOf("models/legacy"), "--out", "one.html"]);
    const chunks = [...desk.read("one.html").matchAll(/<script type="application\/gzip">([^<]*)/g)];
    const data = chunks.map(([, text]) => Buffer.from(Bun.gunzipSync(Buffer.from(text, "base64")))).join();
    expect(data).toContain("models/legacy");
    expect(data).not.toContain("models/large");

    await using view = await open(pathToFileURL(join(desk.root, "one.html")).href);
    await view.sees("76 attempts");
    await view.go(`#/runs/${runOf("models/large")}`);
    await view.sees("not part of the exported page");
  });
});
