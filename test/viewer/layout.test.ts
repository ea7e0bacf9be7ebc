// What has to stay readable on a phone, in a wide table, and in text that a terminal wrote.
import { beforeAll, expect, test } from "bun:test";
import { until } from "../support/project.ts";
import { viewing } from "./browser.ts";
import { fixture } from "./fixtures.ts";

const { serve, inEachBrowser } = viewing();
const PHONE = { viewport: { width: 390, height: 850 } };

const app = fixture("crowd");
let url;
let runIds;

beforeAll(async () => {
  ({ runIds } = (await app.exp(["models"])).receipt);
  ({ url } = await serve(app));
}, 180_000);

inEachBrowser((open) => {
  test("a grid of 40 experiments draws the cells that scrolling or a wider window brings into view", async () => {
    await using view = await open(url, PHONE);
    await view.sees("shares the lead");
    const grid = view.page.getByRole("table", { name: "Evals by experiment" });
    const last = grid.locator("a.cell.failed");
    expect(await last.count()).toBe(0);
    await grid.evaluate((element) => element.scrollTo(element.scrollWidth, 0));
    await last.waitFor({ state: "attached" });
    const leftOf = (locator) => locator.evaluate((element) => element.closest("[role]").getBoundingClientRect().left);
    expect(await leftOf(last)).toBe(await leftOf(grid.getByRole("columnheader", { name: "m39" })));

    await grid.evaluate((element) => element.scrollTo(0, 0));
    await last.waitFor({ state: "detached" });
    await view.page.setViewportSize({ width: 3000, height: 850 });
    await last.waitFor({ state: "attached" });
  });

  test("of an eval's 40 latest results, Evals shows the one that failed", async () => {
    await using view = await open(`${url}#/evals`);
    await view.sees("+30");
    expect(await view.page.locator("a.cell").first().getAttribute("title")).toStartWith("models/m39: failed");
  });

  test("a cause is shown without a terminal's codes", async () => {
    await using view = await open(`${url}#/runs/${runIds[38]}`);
    await view.sees(/^linker crashed$/);
  });

  test("on a phone, answers side by side are all in view, without a terminal's codes", async () => {
    await using view = await open(`${url}#/runs/${runIds[0]}?view=answers&beside=${runIds[1]}`, PHONE);
    await until(async () => (await view.page.getByText("PASS checkout").count()) === 2);
    for (const cell of await view.page.getByRole("cell").filter({ hasText: "PASS" }).all()) {
      await view.seesWhole("PASS checkout", cell);
    }
    await view.isSound();
  });

  test("a search finds text through its colours, and a match in a log leads to that line", async () => {
    await using view = await open(`${url}#/runs/${runIds[0]}?view=search&grep=pass+checkout`, PHONE);
    const { x, width } = await view.page.locator("mark", { hasText: "PASS checkout" }).boundingBox();
    expect(x + width).toBeLessThan(PHONE.viewport.width);
    await view.go(`#/runs/${runIds[0]}?view=search&grep=cache+was+cold`);
    await view.sees("stdout");
    await view.page.getByRole("link", { name: "build" }).click();
    await view.page.getByRole("group", { name: "Logs" }).locator("mark", { hasText: "cold" }).waitFor();
    expect(await view.page.getByText("starting").count()).toBe(0);
    await view.isSound();
  });

  test("on a phone, every tab of an attempt and the whole name of an opened call are in view", async () => {
    await using view = await open(`${url}#/attempt/${(await app.attempts()).build.locator}`, PHONE);
    await view.page.getByRole("button", { name: /^mcp__/ }).click();
    for (const text of ["query_structured_logs", /^Fix prompt$/]) await view.seesWhole(text);
    await view.isSound();
  });
});
