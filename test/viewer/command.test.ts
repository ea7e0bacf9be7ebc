import { Database } from "bun:sqlite";
import { beforeAll, expect, test } from "bun:test";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { readStore } from "../../src/store/db/store.ts";
import { answer, DOCUMENTS } from "../../src/viewer/documents.ts";
import { echo, evalOf, project } from "../support/project.ts";
import { experimentOf, suite } from "../support/results.ts";
import { documentAt, viewing } from "./browser.ts";

const { serve } = viewing();
const KEY = "sk-test-0123456789abcdef";
let p;
let url;

beforeAll(async () => {
  p = project({
    ...echo,
    ".env": `SHOP_API_KEY=${KEY}\n`,
    "evals/many.eval.ts": `import { defineEvals } from "niceeval";
export default defineEvals([...Array(200).keys()], { id: String }, (n) => ({
  async test(t) { await t.send(String(n)); t.messageIncludes(process.env.WANT ?? "1"); },
}));`,
    "evals/fixture/eval.ts": evalOf(`await t.send("hi"); t.succeeded();`),
    "evals/fixture/settings.json": JSON.stringify({ key: KEY }),
    "evals/fixture/.netrc": "password",
    "evals/fixture/logo.png": new Uint8Array([0x89, 0x50, 0xff]),
  });
  symlinkSync(join(p.root, ".env"), join(p.root, "evals/fixture/link"));
  await p.exp();
  ({ url } = await serve(p));
}, 60_000);

test("only a loopback Host is answered, and only reads", async () => {
  const status = async (path, options) => (await fetch(url + path, options)).status;
  for (const path of ["", "api/runs"]) {
    expect(await status(path, { headers: { host: "localhost:9000" } })).toBe(200);
    for (const host of ["example.test", "localhost.example.test", "127.0.0.1.example.test:80"]) {
      expect(await status(path, { headers: { host } })).toBe(403);
    }
    expect(await status(path, { method: "POST" })).toBe(404);
  }
});

test("nothing is served without the token, and each viewer has its own", async () => {
  const { origin, pathname } = new URL(url);
  const other = new URL((await serve(p)).url).pathname;
  expect(pathname).toMatch(/^\/[0-9a-f]{32}\/$/);
  for (const start of ["/", other, `${pathname.slice(0, -2)}/`, `${pathname}../`, `/é${pathname.slice(2)}`]) {
    for (const path of ["", "api/runs", "api/definition?arg=fixture"]) {
      const response = await fetch(origin + start + path);
      expect([response.status, await response.text()]).toEqual([403, expect.stringContaining("the whole address")]);
    }
  }
  expect((await fetch(url.slice(0, -1))).url).toBe(url);
});

test("the first screen agrees with the whole grid and with show, after a partial run too", async () => {
  for (const args of [undefined, ["local", "many/10", "many/11"]]) {
    if (args) await p.exp(args, { env: { WANT: "0" } });
    const [start, whole] = [await documentAt(url, "gridStart", ""), await documentAt(url, "grid", "")];
    expect([start.whole, whole.whole, whole.rows.length]).toEqual([false, true, 201]);
    expect(start.rows.map(({ id, cells }) => [id, cells])).toEqual(
      whole.rows.slice(0, 60).map(({ id, cells }) => [id, cells]),
    );

    const { data } = await p.json(["show"]);
    expect(whole.rows.map(({ cells }) => cells[0].locator).sort()).toEqual(data.attempts.map((a) => a.locator).sort());
    expect((await documentAt(url, "leaderboard", ""))[0].summary).toEqual(data.experiments[0].summary);
  }
});

test("ranks that are known at once are those that reading every attempt gives", async () => {
  const weak = (letters) => experimentOf(`flags: { weak: "${letters}" }`, "../../agents");
  const app = suite("abcd", {
    "experiments/m/x.ts": weak("ab"),
    "experiments/m/y.ts": weak("a"),
    "experiments/m/z.ts": weak("d"),
  });
  await app.exp(["m"]);
  const viewer = (await serve(app)).url;
  const places = ({ experiments }) => experiments.map(({ rank, experimentId, value }) => [rank, experimentId, value]);
  const compared = places((await app.json(["compare", "m"])).data);
  expect(places(await documentAt(viewer, "ranks", "m"))).toEqual(compared);
  // After a partial run, stored summaries are no longer enough.
  await app.exp(["m/x", "q/a"]);
  expect(places(await documentAt(viewer, "ranks", "m"))).toEqual(compared);
});

test("a cell is not green while attempts are missing, and leads to its worst attempt", async () => {
  const tries = project({
    ...echo,
    "evals/a.eval.ts": evalOf(`await t.send("hi"); t.succeeded();`),
    "evals/b.eval.ts": evalOf(`globalThis.n = (globalThis.n ?? 0) + 1; t.check(globalThis.n, m.not(m.equals(2)));`),
  });
  await tries.exp(["--attempts", "3"]);
  {
    using store = new Database(join(tries.root, ".niceeval/results.db"));
    store.run("DELETE FROM slots WHERE eval_id = 'a' AND attempt = 2");
  }
  const { locator } = (await tries.json(["show"])).data.attempts.find(({ verdict }) => verdict === "failed");
  const { rows } = await documentAt((await serve(tries)).url, "grid", "");
  expect(rows.map(({ cells }) => cells[0])).toMatchObject([
    { state: "not-recorded", passed: [2, 3] },
    { state: "failed", passed: [2, 3], locator },
  ]);
});

test("a fixture's files are masked, and its links and dot files are left out", async () => {
  const { files } = await documentAt(url, "definition", "fixture");
  expect(files.slice(1)).toEqual([
    { path: "evals/fixture/logo.png", text: null },
    { path: "evals/fixture/settings.json", text: '{"key":"[secret:SHOP_API_KEY]"}' },
  ]);
  expect(await documentAt(url, "definition", "../.env")).toBeNull();
});

test("whatever a URL asks for, it gets a document or a reason, never a fault", async () => {
  const argument = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.constantFrom("", "latest", "0", "@00000000", "__proto__"),
  );
  const asked = fc.asyncProperty(
    fc.constantFrom(...Object.keys(DOCUMENTS)),
    fc.array(argument, { maxLength: 3 }),
    async (name, args) => {
      const response = await fetch(`${url}api/${name}?${new URLSearchParams(args.map((arg) => ["arg", arg]))}`);
      expect([response.status, Object.keys(Bun.JSONL.parse(await response.text())[0])]).toBeOneOf([
        [200, ["data"]],
        [404, ["error"]],
      ]);
    },
  );
  await fc.assert(asked, { seed: 7, numRuns: 150 });
});

test("wrong flags are refused with what to type", async () => {
  const refusals = [
    [["--port", new URL(url).port], "Name another with --port"],
    [["--port", "70000"], "from 0 to 65535"],
    [["--run", "nonesuch"], 'No run matches "nonesuch"'],
    [["missing.jsonl"], "missing.jsonl"],
    [["--out", ".niceeval/results.db"], "would overwrite"],
    [["--out", "evals"], "cannot be written"],
  ];
  for (const [args, text] of refusals) {
    const { code, stderr } = await p.run(["view", "--no-open", ...args]);
    expect(stderr).toContain(text);
    expect(code).toBe(2);
  }
});

test("viewing makes no store", async () => {
  const empty = project(echo);
  expect(await documentAt((await serve(empty)).url, "groups")).toEqual([]);
  expect(existsSync(join(empty.root, ".niceeval"))).toBe(false);
});

test("the config's name is the title, and latest takes every run of the last invocation", async () => {
  const named = project({
    ...echo,
    "niceeval.config.ts": `import { defineConfig } from "niceeval"; export default defineConfig({ name: "Help desk" });`,
    "experiments/other.ts": echo["experiments/local.ts"],
    "evals/a.eval.ts": evalOf(`await t.send("hi"); t.succeeded();`),
  });
  const { runIds } = (await named.exp(["--all"])).receipt;
  expect((await documentAt((await serve(named)).url, "subject")).name).toBe("Help desk");
  await named.run(["view", "--run", "latest", "--out", "page.html"]);
  const chunks = [...named.read("page.html").matchAll(/<script type="application\/gzip">([^<]*)/g)];
  const documents = chunks.map(([, chunk]) => Buffer.from(Bun.gunzipSync(Uint8Array.fromBase64(chunk)))).join();
  expect(runIds.map((id) => documents.includes(id))).toEqual([true, true]);
});

test("reading every attempt leaves the server free to answer meanwhile", async () => {
  const large = project({
    ...echo,
    "experiments/other.ts": echo["experiments/local.ts"],
    "evals/many.eval.ts": p.read("evals/many.eval.ts").replace("200", "3000"),
  });
  await large.exp(["--all"]);
  for (const name of ["leaderboard", "ranking", "grid"]) {
    // A new run, so that nothing is remembered from the document before.
    await large.exp(["local", "many/7"]);
    using store = readStore(large.root);
    let [turns, done] = [0, false];
    const asked = answer({ withStore: async (read) => read(store) }, [name, ""]).finally(() => (done = true));
    for (; !done; turns++) await new Promise(setImmediate);
    expect(await asked).toHaveProperty("data");
    expect(turns).toBeGreaterThanOrEqual(3);
  }
});

test("a run is first compared with the run that compare takes, not with a replay", async () => {
  const again = project({ ...echo, "evals/a.eval.ts": evalOf(`await t.send("hi"); t.succeeded();`) });
  for (const args of [[], ["--replay"], []]) await again.exp(args);
  const [newest] = await documentAt((await serve(again)).url, "runs");
  expect(newest.baselineId).toBe((await again.json(["compare", "local"])).data.baseline.run.id);
});

test("a page holds a file's text once, however many evals and attempts it has", async () => {
  const noise = crypto.getRandomValues(new Uint8Array(40_000)).toHex();
  const wordy = project({ ...echo, "evals/many.eval.ts": `${p.read("evals/many.eval.ts")}\n// ${noise}` });
  await wordy.exp([], { env: { WANT: "" } });
  await wordy.run(["view", "--out", "page.html"]);
  expect(wordy.read("page.html").length).toBeLessThan(1_000_000);
});

test("a file named eval.eval.ts is no fixture, so its neighbours are not shown", async () => {
  const odd = project({ ...echo, "evals/eval.eval.ts": evalOf("t.succeeded();"), "evals/notes.txt": "private" });
  const { files } = await documentAt((await serve(odd)).url, "definition", "eval");
  expect(files.map(({ path }) => path)).toEqual(["evals/eval.eval.ts"]);
});
