// The viewer in a real browser, on large stores of several shapes.
import type { Browser, Page } from "playwright-core";
import { niceeval } from "../../../test/support/project.ts";
import { CHROMIUM } from "../../../test/viewer/engines.ts";
import { fixture } from "../../../test/viewer/fixtures.ts";
import { launch } from "../command.ts";
import { count, type Line, note, within } from "../goals.ts";
import { CLOSE_SHARE_MS, type Contender, measure } from "../measure.ts";
import { ask } from "../projects.ts";
import type { Row } from "../row.ts";
import { LARGE, type Shape, shaped } from "../stores.ts";

const SMALL: Shape = { experiments: 4, evals: 25 };

/** Each holds `LARGE` attempts. */
const SHAPES: Record<string, Shape> = {
  "one run": { experiments: 1, evals: LARGE },
  "one run and a rerun": { experiments: 1, evals: LARGE, rerun: true },
  "4 experiments": { experiments: 4, evals: LARGE / 4 },
  "4 experiments and a rerun": { experiments: 4, evals: LARGE / 4, rerun: true },
  "4 experiments and a score eval": { experiments: 4, evals: LARGE / 4, scored: true },
  "100 experiments": { experiments: 100, evals: LARGE / 100 },
  "50 attempts at each eval": { experiments: 4, evals: LARGE / 200, attempts: 50 },
  "1,000 runs": { experiments: 10, evals: LARGE / 1000, invocations: 100 },
};

const view = (root: string): ReturnType<typeof launch> =>
  launch({ argv: [...niceeval, "view", "--no-open", "--port", "0"], cwd: root }, /http:\S+/);

const newPage = (browser: Browser): Promise<Page> =>
  browser.newPage({ bypassCSP: true, viewport: { width: 1400, height: 900 } });

const has = (selector: string): string => `document.querySelector(${JSON.stringify(selector)})`;

/** The headline comes with the ranks. */
const RANKED = `${has(".lead strong")} && ${has("a.cell")}`;
/** The tests against the leader come after them. */
const TESTED = `${RANKED} && /significantly|cannot show/.test(${has(".lead")}.textContent)`;

/** From the start of `niceeval view` until `condition` holds in a browser that was already open. */
const screenOf = (browser: Browser, name: string, root: string, condition: string): Contender => ({
  name,
  async run() {
    await using page = await newPage(browser);
    const start = Date.now();
    using viewer = await view(root);
    await page.goto(viewer.said, { waitUntil: "commit" });
    return { ms: Number(await (await page.waitForFunction(`${condition} && Date.now()`)).jsonValue()) - start };
  },
});

async function firstScreen(): Promise<Line[]> {
  await using browser = await CHROMIUM.launch();
  const small = screenOf(browser, "100 attempts", await shaped(SMALL), RANKED);
  const lines: Line[] = [];
  for (const [name, shape] of Object.entries(SHAPES)) {
    const root = await shaped(shape);
    const large = screenOf(browser, `${count(LARGE)} attempts`, root, RANKED);
    const tested = shape.experiments > 1 ? [screenOf(browser, "its tests against the leader", root, TESTED)] : [];
    const all = await measure([large, small, ...tested], CLOSE_SHARE_MS / 2);
    lines.push(within(`The viewer's first screen with ranks: ${name}`, 2, ...all));
  }
  return lines;
}

const LONGEST_BLOCK_MS = 200;

/** The browser reports each task of over 50 ms. */
const WATCH_TASKS = `window.longest = 0;
new PerformanceObserver((list) => { longest = Math.max(longest, ...list.getEntries().map((task) => task.duration)); })
  .observe({ type: "longtask" });`;

type Action = [name: string, act: (page: Page) => Promise<unknown>, leadsTo: string];

const click = (selector: string) => (page: Page) => page.locator(selector).first().click();
const press = (key: string) => (page: Page) => page.keyboard.press(key);
const search = (text: string) => (page: Page) => page.locator("input[type=search]").first().pressSequentially(text);
const sortBy = (label: string) => click(`[role=columnheader][title="${label}"] button`);
/** Chooses by label or place in a list that a page with one run does not have. */
const choose = (list: string, option: string | number) => async (page: Page) => {
  for (const select of await page.locator(`select[aria-label="${list}"]`).all()) {
    await select.selectOption(typeof option === "string" ? { label: option } : { index: option });
  }
};
const rowIn = (label: string): string => has(`[aria-label="${label}"] [data-row]`);
const SORTED = has("[aria-sort]");

/** A visit to every page. It finds things by CSS, since finding them by role would itself hold the page up. */
const TOUR: Action[] = [
  ["the first screen", async () => {}, RANKED],
  [
    "the whole grid",
    (page) => page.hover("input[type=search]"),
    `/^[\\d,]+ evals$/.test([...document.querySelectorAll("main h2")].at(-1).textContent)`,
  ],
  ["sorting the grid", sortBy("m0"), SORTED],
  ["scrolling the grid", (page) => page.locator('[aria-label="Evals by experiment"]').press("End"), has("a.cell")],
  ["an attempt", (page) => page.locator("a.cell").first().press("Enter"), has(".entry")],
  ["Back", (page) => page.goBack(), has("a.cell")],
  ["searching the grid", search("case/1"), has("a.cell")],
  ["Evals", click("[data-key='5']"), rowIn("Evals")],
  ["searching Evals", search("case/1"), rowIn("Evals")],
  ["an eval", click("[data-row] a"), rowIn("History")],
  ["Traces", click("[data-key='4']"), has(".empty code")],
  ["Compare", click("[data-key='3']"), `${has("h1")}.textContent === "Compare" && ${has(".finding, .empty code")}`],
  ["comparing all evals", choose("Change", "All other evals"), `${has(".empty code")} || ${rowIn("Evals")}`],
  ["Runs", click("[data-key='2']"), rowIn("Runs")],
  ["sorting Runs", sortBy("Started"), SORTED],
  ["a run", click("[aria-label=Runs] [data-row] a"), rowIn("Attempts")],
  ["sorting attempts", sortBy("Eval"), SORTED],
  ["sorting attempts by time", sortBy("Time"), SORTED],
  ["searching attempts", search("case/1"), rowIn("Attempts")],
  ["Answers", click(".tabs a[href$=answers]"), has(".answer")],
  ["sorting Answers", sortBy("words"), SORTED],
  [
    "another run's answers",
    choose("Second run", 1),
    `!${has('[aria-label="Second run"]')} || ${has('[title$="(2)"]')}`,
  ],
  ["Search", click(".tabs a[href$=search]"), has(".empty code")],
  ["typing a search", search("case"), "true"],
  ["searching transcripts", press("Enter"), has("mark")],
  ["Review", click("a[href^='#/review']"), has(".entry")],
  ["the next attempt", press("n"), `${has("h1 + span")}.textContent.startsWith("2 of")`],
];

const attemptAt = (evalId: string) => async (page: Page) => {
  await page.goto(page.url().replace(/#.*|$/, `#/evals/${evalId}`));
  await page.locator("a.cell").first().click();
};

/** Long transcripts: one of 300 turns, and one with a result of 2 MB on one line. */
const READING: Action[] = [
  ["300 turns", attemptAt("long"), has(".entry")],
  ["their end", (page) => page.locator('[aria-label^="Transcript"]').press("End"), has(".entry")],
  ["finding in them", search("answer 217"), has("mark")],
  ["a result of 2 MB", attemptAt("huge"), has(".fold")],
  ["opening it", click(".fold"), has(".more")],
  ["unfolding it", click(".more"), has(".lazy")],
  ["finding in it", search("needle"), has("mark")],
];

/** Each action's longest task, or 0 if none took 50 ms, and the time until its result was shown. */
async function* tour(
  browser: Browser,
  url: string,
  actions: Action[],
): AsyncGenerator<{ name: string; blockedMs: number; ms: number }> {
  await using page = await newPage(browser);
  page.setDefaultTimeout(120_000);
  await page.addInitScript(WATCH_TASKS);
  await page.goto(url, { waitUntil: "commit" });
  for (const [name, act, leadsTo] of actions) {
    const start = performance.now();
    await act(page);
    await page.waitForFunction(`${leadsTo} && !${has(".loading")}`);
    const ms = performance.now() - start;
    await page.evaluate("new Promise((idle) => requestAnimationFrame(() => requestIdleCallback(idle)))");
    yield { name, ms, blockedMs: Number(await page.evaluate("[longest, longest = 0][0]")) };
  }
}

async function blockingIn(browser: Browser, name: string, root: string, actions: Action[]): Promise<Line[]> {
  using viewer = await view(root);
  const taken = await Array.fromAsync(tour(browser, viewer.said, actions));
  const worst = taken.map(({ name, blockedMs }) => ({ name, ms: blockedMs })).sort((a, b) => b.ms - a.ms);
  return [
    {
      ...note(`The viewer's longest blocks: ${name}`, ...worst.slice(0, 3)),
      goal: `Under ${LONGEST_BLOCK_MS} ms`,
      gap: (worst[0]?.ms ?? 0) / LONGEST_BLOCK_MS,
    },
    note(`The viewer's slowest actions: ${name}`, ...taken.sort((a, b) => b.ms - a.ms).slice(0, 3)),
  ];
}

async function blocking(): Promise<Line[]> {
  await using browser = await CHROMIUM.launch();
  const lines: Line[] = [];
  for (const [name, shape] of Object.entries(SHAPES).filter(([, { rerun, scored }]) => !rerun && !scored)) {
    lines.push(...(await blockingIn(browser, name, await shaped(shape), TOUR)));
  }
  const { root } = fixture("reading-room");
  await ask(root, ["exp", "desk/first", "long", "huge"]);
  return [...lines, ...(await blockingIn(browser, "long transcripts", root, READING))];
}

const missing = (): string | undefined => (CHROMIUM.executablePath ? undefined : "Chromium");

export const pages: Row[] = [
  { name: "first-screen", missing, run: firstScreen },
  { name: "blocking", missing, run: blocking },
];
