// Finding one's way in the viewer, reading long transcripts, and giving an opinion.
import { beforeAll, expect, test } from "bun:test";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { until } from "../support/project.ts";
import { experimentOf, steer, suite } from "../support/results.ts";
import { viewing } from "./browser.ts";
import { fixture } from "./fixtures.ts";

const { serve, inEachBrowser } = viewing();

const app = fixture("reading-room");
const runs = {};
let url;
let attempts;

beforeAll(async () => {
  runs.oldest = (await app.exp(["desk/first"])).receipt.runIds[0];
  runs.second = (await app.exp(["desk/second"])).receipt.runIds[0];
  attempts = await app.attempts();
  await app.exp(["coding"]);
  Object.assign(attempts, await app.attempts());
  ({ url } = await serve(app));
}, 180_000);

inEachBrowser((open) => {
  const attemptAt = (evalId, query = "", options = {}) =>
    open(`${url}#/attempt/${attempts[evalId].locator}${query}`, options);

  test("Back returns to the same place in a long list, with the focus on the same link", async () => {
    await using view = await open(`${url}#/experiments?group=desk`);
    const list = view.page.getByRole("table", { name: "Evals by experiment" });
    await list.press("End");
    await view.sees(/^84 evals$/);
    const link = view.page.getByRole("row").filter({ hasText: "ticket/75" }).locator("a.cell").first();
    await until(() => list.press("End").then(() => link.count()));
    await link.focus();
    const top = await until(async () => {
      const [before] = [(await link.boundingBox()).y, await view.page.evaluate("new Promise(requestAnimationFrame)")];
      return before === (await link.boundingBox()).y && before;
    });
    await view.page.keyboard.press("Enter");
    await view.sees("Transcript");
    await view.page.goBack();
    await until(async () => Math.abs((await link.boundingBox()).y - top) < 40);
    await until(() => link.evaluate((element) => element === document.activeElement));
  });

  test("j goes through every row of a 300-turn transcript, and PageDown outlives the focused row", async () => {
    await using view = await attemptAt("long");
    const list = view.page.getByRole("group", { name: /^Transcript/ });
    await list.focus();
    for (let press = 0; press < 45; press++) {
      await view.page.keyboard.press("j");
      // Rows are drawn once a frame, and no keyboard repeats faster than that.
      await view.page.evaluate("new Promise(requestAnimationFrame)");
    }
    expect(await view.page.evaluate("document.activeElement.innerText")).toContain("answer 21");
    await until(() => view.page.keyboard.press("PageDown").then(() => view.page.getByText(/^question 1\d\d$/).count()));
  });

  test("a match is shown in its turn, between its neighbours, and inside a folded result of 2 MB", async () => {
    await using view = await attemptAt("long", "?find=question+217");
    for (const text of ["Turn 218", "answer 217"]) await view.sees(text);
    await view.go(`#/attempt/${attempts.huge.locator}?find=needle`);
    await view.page.locator("mark", { hasText: "needle" }).waitFor();

    const more = view.page.getByRole("button", { name: /more characters/ });
    await more.click();
    await more.waitFor({ state: "detached" });
    // Laying all of it out takes 15 s or more, so the browser must be skipping what is out of view.
    const blocks = await view.page
      .locator(".entry pre")
      .evaluateAll((all) => all.map((block) => [block.textContent.length, getComputedStyle(block).contentVisibility]));
    const characters = (some) => some.reduce((sum, [length]) => sum + length, 0);
    expect(characters(blocks)).toBeGreaterThan(2e6);
    expect(characters(blocks.filter(([length, visibility]) => length > 5000 || visibility !== "auto"))).toBeLessThan(
      1000,
    );
  });

  test("Markdown is drawn and loads nothing, colours are drawn, a picture and a sound are shown, and an approved call is there once", async () => {
    await using view = await attemptAt("rich");
    const transcript = view.page.getByRole("group", { name: /^Transcript/ });
    await transcript.getByRole("cell", { name: "Kettle" }).waitFor();
    expect(await transcript.locator(".markdown a").evaluateAll((links) => links.map(({ href }) => href))).toEqual([
      "https://example.com/policy",
    ]);
    expect(
      await transcript
        .locator("img")
        .evaluateAll((images) => images.map(({ alt, naturalWidth }) => [alt, naturalWidth])),
    ).toEqual([["dot.png", 1]]);
    await until(() => transcript.locator("audio").evaluate(({ duration }) => duration > 0));
    await transcript.getByRole("button", { name: /^refund/ }).click();
    expect(await transcript.locator(".ansi-red").innerText()).toBe("FAIL");
    expect(await transcript.innerText()).not.toContain("[31m");
    await view.isSound();
    await view.page.keyboard.press("r");
    await view.sees("| Item | Refund |");
  });

  test("a diff shows modes, line ends, renames and whole paths", async () => {
    await using view = await attemptAt("tidy", "?tab=diff", { viewport: { width: 400, height: 850 } });
    for (const text of ["new mode 100755", "+one^M", "old.txt → new.txt", "5 files changed", "Diff5"])
      await view.sees(text);
    for (const end of ["postcode.ts", "phone.ts"]) await view.seesWhole(`validation/international/${end}`);
    await view.isSound();
  });

  test("Timing blames the command that failed the attempt, and has each command's output", async () => {
    await using view = await attemptAt("tidy", "?tab=timing");
    const culprit = view.page.locator(".culprit");
    expect(await culprit.innerText()).toContain("tests broke; exit 1");
    await culprit.getByRole("button").click();
    await view.sees("2 tests broke");
    await view.page.getByRole("button", { name: /exit 3/ }).click();
    await view.sees(/^trying\s*$/);
    await view.page.getByRole("link", { name: "Artifacts" }).click();
    await view.sees(/^a report\s*$/);
  });

  test("answers are a table with sortable scores, and another run goes beside them", async () => {
    await using view = await open(`${url}#/runs/${runs.oldest}`);
    await view.page.getByRole("table", { name: "Confusion matrix of topic" }).waitFor();
    await view.isSound();
    await view.page.getByRole("link", { name: "Answers" }).click();
    await view.page.getByRole("combobox", { name: "Second run" }).selectOption(runs.second);
    for (const _ of ["ascending", "descending"]) await view.page.getByRole("button", { name: /^words$/ }).click();
    const first = view.page.getByRole("table", { name: "Answers" }).locator("[data-row]").first();
    await until(async () =>
      /ticket\/79.*Ticket 79.*first on Ticket 79.*second on Ticket 79/s.test(await first.innerText()),
    );
    await view.isSound();

    await view.go("#/runs?measure=metric+words");
    expect(
      await view.page.getByRole("group", { name: "words in full runs" }).locator("a").first().textContent(),
    ).toContain("39.5");
  });

  test("a search through a run's transcripts leads to the match, and a sent picture is among the artifacts", async () => {
    await using view = await open(`${url}#/runs/${runs.second}?view=search`);
    await view.page.getByRole("searchbox").fill("ANSWER 217");
    await view.page.keyboard.press("Enter");
    await view.sees("turn 218, assistant");
    await view.isSound();
    await view.page.getByRole("link", { name: "long" }).click();
    await view.sees("Turn 218");
    await view.go(`#/attempt/${attempts.rich.locator}?tab=artifacts`);
    await view.page.getByRole("img", { name: "sent/turn-1/dot.png" }).waitFor();
  });

  test("a review goes by keyboard, can be blind, and corrects the pass rate", async () => {
    rmSync(join(app.root, "labels"), { recursive: true, force: true });
    await using view = await open(`${url}#/review/${runs.oldest}?blind=1`);
    const { keyboard } = view.page;
    await view.sees("Your label");
    // A turn's own badge, such as "waiting", is no verdict.
    expect(await view.page.locator("main .badge:not(.turn *), [aria-label=Why]").count()).toBe(0);
    await keyboard.press("a");
    await keyboard.type("too curt");
    await keyboard.press("Escape");
    for (let done = 1; done <= 10; done++) {
      await view.sees("Your label");
      await keyboard.press("f");
      await view.sees(`${done + 1} of 84 in a random order · ${done} labelled`);
    }
    await keyboard.press("v");
    await view.sees("fail, unlike the verdict");
    await view.isSound();
    const { corrected } = (await app.json(["show", "--run", runs.oldest])).data;
    expect(corrected).toMatchObject([{ value: 0, of: 10, sampled: true }]);
    await view.sees(/^0% \(0–\d+%\)$/);
    const [file] = new Bun.Glob("labels/*.jsonl").scanSync(app.root);
    expect(JSON.parse(app.read(file).split("\n")[0])).toMatchObject({ opinion: "fail", note: "too curt" });
  });

  test("the oldest run is compared as the baseline", async () => {
    await using view = await open(`${url}#/runs/${runs.oldest}`);
    await view.page.getByRole("link", { name: "Compare with another run" }).click();
    await view.page.waitForURL(({ hash }) => hash.includes(`a=${runs.oldest}`) && hash.includes(`b=${runs.second}`));
  });

  test("a run under --against shows its evidence, and is no row of the leaderboard; nor is a variant", async () => {
    const letters = "abcdefghijklmnopqrstuvwxyz0123";
    const gated = suite(letters, { "experiments/other.ts": experimentOf() });
    await gated.exp(["--all"]);
    await gated.exp(["local", "--model", "large"]);
    const { receipt } = await gated.exp(["local", "--against", "other"], steer({ FAIL: letters }));
    await using view = await open(`${(await serve(gated)).url}#/runs/${receipt.runIds[0]}`);
    await view.sees(`Against the baseline: worse after ${receipt.against.pairs} evals`);
    expect(receipt.against.pairs).toBeLessThan(letters.length);
    expect(await view.page.getByText(/pass rate/i).count()).toBe(0);
    await view.isSound();
    await view.go("#/experiments");
    await view.sees("shares the lead");
    expect(
      await view.page.getByRole("table", { name: "Leaderboard" }).locator("[data-row] strong").allInnerTexts(),
    ).toEqual(["100.0%", "100.0%"]);
  });
});

test("a label is written only with the token, and only if it is one", async () => {
  const app = suite("a");
  await app.exp();
  const { url } = await serve(app);
  const label = { locator: (await app.attempts())["q/a"].locator, opinion: "pass" };
  const post = async (address, body) => (await fetch(address, { method: "POST", body: JSON.stringify(body) })).status;
  expect(await post(new URL("/api/label", url), label)).toBe(403);
  for (const wrong of [
    null,
    { ...label, opinion: "fine" },
    { ...label, by: "../x" },
    { ...label, locator: "@00000000" },
  ]) {
    expect(await post(`${url}api/label`, wrong)).toBe(400);
  }
  expect(existsSync(join(app.root, "labels"))).toBe(false);
  expect(await post(`${url}api/label`, label)).toBe(200);
  expect((await app.json(["show", label.locator])).data.labels).toMatchObject([{ opinion: "pass" }]);
});
