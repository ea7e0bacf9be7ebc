// The viewer remembers its larger documents. Each test asks for them, changes the results, and asks again.
import { expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { until } from "../support/project.ts";
import { experimentOf, steer, suite } from "../support/results.ts";
import { documentAt, viewing } from "./browser.ts";
import { fixture } from "./fixtures.ts";

const { serve } = viewing();

const REMEMBERED = [["leaderboard", ""], ["ranks", ""], ["ranking", ""], ["grid", ""], ["catalog"], ["run", "latest"]];
const documentsAt = (url) => Promise.all(REMEMBERED.map((address) => documentAt(url, ...address)));

test("after each kind of change, a viewer that was open gives what a new one gives", async () => {
  const app = suite("abcd", { "experiments/other.ts": experimentOf() });
  const clear = () => rmSync(join(app.root, ".niceeval"), { recursive: true });
  const succeeds = async (...args) => expect((await app.run(args)).code).toBe(0);
  async function importAlone(...files) {
    clear();
    await succeeds("import", ...files);
  }
  for (const [file, args, FAIL] of [
    ["first", ["--all"], ""],
    ["one-way", ["local"], "a"],
    ["another-way", ["local"], "abc"],
    ["last", ["other"], "d"],
  ]) {
    await app.exp(args, steer({ FAIL }));
    await succeeds("export", "--run", "latest", "--out", `${file}.jsonl`);
  }
  const { url } = await serve(app);
  let before = await documentsAt(url);
  for (const change of [
    () => app.exp(["local", "q/a"]),
    () => succeeds("clean", "--yes"),
    () => importAlone("first.jsonl", "one-way.jsonl", "last.jsonl"),
    // As many runs, with the same first and last.
    () => importAlone("first.jsonl", "another-way.jsonl", "last.jsonl"),
    clear,
  ]) {
    await change();
    const now = await documentsAt(url);
    expect(now, String(change)).not.toEqual(before);
    const fresh = await serve(app);
    expect(now).toEqual(await documentsAt(fresh.url));
    fresh.child.kill();
    before = now;
  }
});

test("a pass that is overturned while its run goes on is shown as an error, and a run that dies as unfinished", async () => {
  const app = fixture("overturned");
  const running = app.start(["exp", "--json"]);
  const { url } = await serve(app);
  const page = () => documentAt(url, "run", "latest");
  const stateOf = async (id) => (await page())?.slots.find(({ evalId }) => evalId === id)?.state;
  try {
    await until(async () => (await stateOf("late")) === "passed");
    app.write({ "throw-now": "" });
    await until(async () => (await stateOf("late")) === "errored");
    expect((await page()).run.state).toBe("running");
  } finally {
    running.child.kill("SIGKILL");
    await running.done;
  }
  expect((await page()).run.state).toBe("unfinished");
});

test("a list that is sent in parts arrives whole and in order", async () => {
  const ids = Array.from({ length: 1201 }, (_, n) => String(n).padStart(4, "0"));
  const app = suite(ids);
  await app.exp();
  const { rows } = await documentAt((await serve(app)).url, "grid", "");
  expect(rows.map(({ id }) => id)).toEqual(ids.map((id) => `q/${id}`));
});
