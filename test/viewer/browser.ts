import { afterAll, expect } from "bun:test";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { until } from "../support/project.ts";

const executablePath = Bun.which("chromium") ?? Bun.which("chromium-browser") ?? Bun.which("google-chrome");
export const noBrowser = !executablePath;

/** Ways to start viewers and open pages in one test file. All of them end with the file. */
export function viewing() {
  const viewers = [];
  let browser;
  afterAll(async () => {
    for (const { child } of viewers) child.kill();
    await (await browser)?.close();
  }, 60_000);

  /** Starts `niceeval view`, and gives its address. */
  async function serve(project, args = []) {
    const viewer = project.start(["view", "--no-open", "--port", "0", ...args]);
    viewers.push(viewer);
    const url = await until(() => {
      if (viewer.child.exitCode !== null) throw new Error(viewer.output.stderr);
      return viewer.output.stdout.match(/http:\S+(?=\n)/)?.[0];
    });
    return { ...viewer, url };
  }

  /** Opens a page, and notes each console error and each request for anything but the page's own. */
  async function open(url, options = {}) {
    browser ??= chromium.launch({ executablePath, args: ["--disable-gpu"] });
    const context = await (await browser).newContext({ viewport: { width: 1400, height: 900 }, ...options });
    const page = await context.newPage();
    const faults = [];
    const [own] = url.split("#");
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("request", (request) => request.url().startsWith(own) || faults.push(`requested ${request.url()}`));
    await page.goto(url);

    const sees = (text) => page.getByText(text).filter({ visible: true }).first().waitFor();
    async function isSound() {
      await page.evaluate(axe.source);
      const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      expect(serious.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)).toEqual([]);
      expect(faults).toEqual([]);
      expect(await page.evaluate("document.documentElement.scrollWidth <= innerWidth")).toBe(true);
    }
    const go = (hash) => page.goto(own + hash);
    return { page, faults, go, sees, isSound, [Symbol.asyncDispose]: () => context.close() };
  }

  return { serve, open };
}

/** A document from a served viewer. */
export async function documentAt(url, name, ...args) {
  const query = new URLSearchParams(args.map((arg) => ["arg", arg]));
  return (await (await fetch(new URL(`api/${name}?${query}`, url))).json()).data;
}
