import { afterAll, describe, expect } from "bun:test";
import axe from "axe-core";
import { append } from "../../src/viewer/parts.ts";
import { until } from "../support/project.ts";
import { CHROMIUM, FIREFOX } from "./engines.ts";

export const noBrowser = !CHROMIUM.executablePath;

async function accessibilityFaults(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
}

/** Ways to start viewers and open pages in one test file. All of them end with the file. */
export function viewing() {
  const viewers = [];
  const browsers = new Map();
  afterAll(async () => {
    for (const { child } of viewers) child.kill();
    for (const browser of browsers.values()) await (await browser).close();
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
  async function openIn(engine, url, options = {}) {
    const browser = await browsers.getOrInsertComputed(engine, engine.launch);
    const context = await browser.newContext({ viewport: { width: 1400, height: 900 }, ...options });
    const page = await context.newPage();
    const faults = [];
    const [own] = url.split("#");
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("request", (request) => {
      if (![own, "data:"].some((start) => request.url().startsWith(start))) faults.push(`requested ${request.url()}`);
    });
    await page.goto(url);

    const sees = (text) => page.getByText(text).filter({ visible: true }).first().waitFor();
    /** The text is there, and none of it is cut off. */
    async function seesWhole(text, within = page) {
      const isWhole = (element) =>
        element.scrollWidth <= element.clientWidth + 1 && element.getBoundingClientRect().right <= innerWidth;
      expect(await within.getByText(text).first().evaluate(isWhole)).toBe(true);
    }
    async function isSound() {
      // Both browsers are given the same markup, so its accessibility is checked in one.
      if (engine === CHROMIUM) expect(await accessibilityFaults(page)).toEqual([]);
      expect(faults).toEqual([]);
      expect(await page.evaluate("document.documentElement.scrollWidth <= innerWidth")).toBe(true);
    }
    // Not by `goto`, which in Firefox never returns if the page rewrites its address at the same moment.
    const go = (hash) => page.evaluate((wanted) => location.assign(wanted), hash);
    return { page, faults, go, sees, seesWhole, isSound, [Symbol.asyncDispose]: () => context.close() };
  }

  /** Declares tests once for each browser. They are given the `open` of that browser. */
  function inEachBrowser(declare) {
    for (const engine of [CHROMIUM, FIREFOX]) {
      describe.skipIf(!engine.executablePath)(`in ${engine.name} (needs the browser component)`, () =>
        declare(openIn.bind(null, engine)),
      );
    }
  }

  return { serve, open: openIn.bind(null, CHROMIUM), inEachBrowser };
}

/** A document from a served viewer. */
export async function documentAt(url, name, ...args) {
  const query = new URLSearchParams(args.map((arg) => ["arg", arg]));
  const [answer, ...parts] = Bun.JSONL.parse(await (await fetch(new URL(`api/${name}?${query}`, url))).text());
  for (const part of parts) append(answer, part);
  return answer.data;
}
