import { Database } from "bun:sqlite";
import { beforeAll, expect, mock, test } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { overview } from "../../src/analysis/overview.ts";
import { resultsOfRun } from "../../src/analysis/results.ts";
import { allRuns } from "../../src/store/db/reach.ts";
import { storePath } from "../../src/store/db/store.ts";
import { addSpans } from "../../src/store/db/write.ts";
import { openExports } from "../../src/store/portable/open-exports.ts";
import { evalOf, project } from "../support/project.ts";
import { steer, suite } from "../support/results.ts";

const span = { traceId: "a", spanId: "b", name: "lookup", startTime: 1, endTime: 2, turn: 0, attributes: {} };
let origin;
let exported;

beforeAll(async () => {
  origin = suite("abcd", {
    "evals/odd.eval.ts": evalOf(`await t.send("\\u001b[2J\\u2028\\ud800 日本語".repeat(500));
t.log("a log line");
t.check({ big: 10n }, m.equals({ big: 11n }));`),
    "evals/skipped.eval.ts": evalOf(`t.skip("not today");`),
  });
  const steered = steer({ FAIL: "b", ERROR: "c", FLAKY: "d" }, { VERSION: "1" });
  await origin.exp([], steered);
  await origin.exp(["local", "--attempts", "2"], steered);
  using store = new Database(storePath(origin.root));
  addSpans(
    store,
    store.query("SELECT locator FROM attempts WHERE eval_id = 'odd'").get().locator,
    JSON.stringify([span]),
  );
  expect((await origin.run(["export", "--out", "out/all.jsonl"])).stdout).toContain("2 runs");
  exported = origin.read("out/all.jsonl");
});

async function imported(text) {
  const elsewhere = project({ "in.jsonl": text });
  const result = await elsewhere.run(["import", "in.jsonl"]);
  expect(result).toMatchObject({ code: 0, stderr: "" });
  return elsewhere;
}

async function expectSameOutput(here, there, forms) {
  for (const args of forms) {
    const [before, after] = await Promise.all([here, there].map((each) => each.run(["show", ...args])));
    expect(before.code).toBe(0);
    expect(after).toEqual(before);
  }
}

const edited = (edit) =>
  exported
    .trimEnd()
    .split("\n")
    .flatMap((line) => edit(JSON.parse(line)))
    .map((line) => `${JSON.stringify(line)}\n`)
    .join("");

test("export, then import elsewhere, gives the same show output", async () => {
  expect(JSON.parse(exported.split("\n")[0])).toEqual({
    format: "niceeval.results",
    schemaVersion: 2,
    producer: { name: "niceeval", version: expect.any(String) },
  });
  const { attempts } = (await origin.json(["show"])).data;
  const { locator } = attempts.find(({ evalId }) => evalId === "odd");
  const forms = [[], ["--run", "latest"], ["--history"], ["--stats"], [locator], [locator, "--source"]];
  await expectSameOutput(origin, await imported(exported), [
    ...forms,
    ...[...forms, [locator, "--execution"], [locator, "--timing"]].map((form) => [...form, "--json"]),
  ]);
});

test("importing again changes nothing, and an export of the import is the same file", async () => {
  const elsewhere = await imported(exported);
  expect((await elsewhere.run(["import", "in.jsonl", "in.jsonl"])).stdout).toContain("Already in the store: 2");
  await elsewhere.run(["export", "--out", "again.jsonl"]);
  expect(elsewhere.read("again.jsonl")).toBe(exported);
});

test("one run takes along the attempts that it carries, and the first results of its retries", async () => {
  await origin.run(["export", "--run", "latest", "--out", "one.jsonl"]);
  const elsewhere = await imported(origin.read("one.jsonl"));
  await expectSameOutput(origin, elsewhere, [["--run", "latest", "--json"]]);
  const { attempts } = (await elsewhere.json(["show"])).data;
  const { first } = attempts.find(({ evalId, attempt }) => evalId === "q/c" && attempt === 0);
  expect((await elsewhere.run(["show", first.locator])).stdout).toContain("the agent broke");
  const carried = attempts.find(({ origin }) => origin === "carried");
  expect((await elsewhere.run(["show", carried.locator, "--source"])).stdout).toContain("t.send(");
});

test("unknown fields and lines, a byte order mark, CRLF and blank lines are ignored", async () => {
  const text = edited((line) => [
    { ...line, novel: 1, header: line.header && { ...line.header, novel: 1 } },
    ...(line.format ? [{ type: "novel" }] : []),
  ]);
  await expectSameOutput(origin, await imported(`\ufeff${text.replaceAll("\n", "\r\n\r\n")}`), [["--json"]]);
});

test("a run imported while it was unfinished gains its later attempts", async () => {
  const early = edited((line) => {
    if (line.type === "run") return { ...line, completion: null, completedAt: null };
    if (line.type === "end") return { ...line, counts: { ...line.counts, slot: 0 } };
    return line.type === "slot" ? [] : line;
  });
  const elsewhere = await imported(early);
  expect((await elsewhere.json(["show"])).data.experiments[0].runs[0].state).toBe("unfinished");
  await elsewhere.run(["import", join(origin.root, "out/all.jsonl")]);
  await expectSameOutput(origin, elsewhere, [["--json"]]);
});

test("what a person accepted is still accepted after an import", async () => {
  const pinned = (version) => steer({}, { VERSION: version });
  const [here, there] = [suite("ab"), suite("ab")];
  await here.exp([], pinned("1"));
  expect(await here.run(["accept", (await here.attempts())["q/a"].locator], pinned("2"))).toMatchObject({ code: 0 });
  await here.run(["export", "--out", join(there.root, "in.jsonl")]);
  await there.run(["import", "in.jsonl"]);
  await there.exp([], pinned("2"));
  expect(Object.values(await there.attempts()).map(({ origin }) => origin)).toEqual(["accepted", "executed"]);
});

test("a changed word is noticed as damage, and does not spoil the file", async () => {
  const here = suite("a");
  await here.exp();
  using store = new Database(storePath(here.root));
  store.run(`UPDATE journal SET event = replace(event, '"ok"', '"no"')`);
  await here.run(["export", "--out", "x.jsonl"]);
  const there = await imported(here.read("x.jsonl"));
  expect((await there.attempt("q/a")).evidence).toMatchObject({ turns: "invalid", outcome: "recorded" });
});

test("damaged evidence travels as damaged, and the rest arrives", async () => {
  const here = await imported(exported);
  using store = new Database(storePath(here.root));
  store.run("UPDATE journal SET event = x'00' WHERE locator IN (SELECT locator FROM attempts WHERE eval_id = 'odd')");
  store.run("UPDATE attempts SET result = '{' WHERE eval_id = 'q/a'");
  await here.run(["export", "--out", "damaged.jsonl"]);
  const there = await imported(here.read("damaged.jsonl"));
  expect((await there.attempt("odd")).evidence).toMatchObject({ turns: "invalid", outcome: "recorded" });
  expect((await there.attempts())["q/a"].state).toBe("core-invalid");
});

test.each([
  ["cut in a line", () => exported.slice(0, exported.length / 2), "is truncated"],
  ["cut at a line's end", () => exported.replace(/.*\n$/, ""), "is truncated"],
  ["missing a line", () => exported.replace(/^\{"type":"slot".*\n/m, ""), "slot lines were written"],
  ["with a broken line", () => exported.replace('{"type":"run"', "{run"), "is damaged at line"],
  ["with a wrong value", () => exported.replace('"verdict":"passed"', '"verdict":"great"'), "result.verdict"],
  ["that miscounts its evals", () => exported.replace('"evals":6,', '"evals":2,'), "more or fewer evals"],
  ["that is two in one", () => exported + exported, "more follows the closing line"],
  ["that is empty", () => "", "is empty"],
  ["of another tool", () => '{"results":[]}\n', "is not a niceeval export"],
  ["printed by show", () => '{"format":"niceeval.show"}\n', 'has the format "niceeval.show"'],
  ["that is compressed", () => Bun.gzipSync(exported), "Unpack the file"],
  ["with one endless line", () => "x".repeat(2 ** 24), "is not a niceeval export"],
  [
    "from a newer version",
    () => exported.replace(/"schemaVersion":2.*/, '"schemaVersion":3,"producer":{"version":"9.1.0"}}'),
    "written by niceeval 9.1.0",
  ],
])("a file %s is refused with the cause, and so is all beside it", async (_, content, cause) => {
  const elsewhere = project({ "good.jsonl": exported, "bad.jsonl": content() });
  const { code, stderr } = await elsewhere.run(["import", "good.jsonl", "bad.jsonl"]);
  expect(code).toBe(2);
  expect(stderr).toContain("bad.jsonl");
  expect(stderr).toContain(cause);
  expect(existsSync(storePath(elsewhere.root))).toBe(false);
});

test("another attempt under a locator that the store has is refused", async () => {
  const elsewhere = await imported(exported);
  elsewhere.write({ "other.jsonl": edited((line) => (line.locator ? { ...line, fingerprint: "other" } : line)) });
  expect((await elsewhere.run(["import", "other.jsonl"])).stderr).toContain("already has another attempt");
});

test("export refuses what it cannot do, and leaves an older file alone", async () => {
  const empty = project({ "old.jsonl": "old" });
  expect((await empty.run(["export", "--out", "old.jsonl"])).stderr).toContain("no runs to export");
  expect(empty.read("old.jsonl")).toBe("old");
  expect((await empty.run(["import", "absent.jsonl"])).stderr).toContain("absent.jsonl cannot be read");
  expect((await origin.run(["export"])).stderr).toContain("--out FILE, --otlp URL or --atif DIR");
  expect((await origin.run(["export", "--run", "zz", "--out", "x"])).stderr).toContain('No run matches "zz"');
  expect((await origin.run(["export", "--out", ".niceeval/results.db"])).stderr).toContain("the store itself");
  expect((await origin.run(["export", "--out", "out"])).stderr).toContain("out cannot be written");
  expect(readdirSync(join(origin.root, "out"))).toEqual(["all.jsonl"]);
});

test("--otlp sends each attempt once, however often it was carried", async () => {
  const fetch = mock(() => new Response());
  using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch });
  const { stdout } = await origin.run(["export", "--otlp", server.url.href]);
  expect(stdout).toContain(`Sent ${exported.match(/^\{"type":"attempt"/gm).length} attempts`);
  expect(fetch).toHaveBeenCalledTimes(1);
});

test("any damage to a file gives a store that can be shown, or a refusal that leaves nothing", async () => {
  const scratch = project();
  const pathsIn = (value, path) =>
    value && typeof value === "object"
      ? [path, ...Object.keys(value).flatMap((key) => pathsIn(value[key], [...path, key]))]
      : [path];
  const records = () => JSON.parse(`[${exported.trimEnd().replaceAll("\n", ",")}]`);
  const runPaths = pathsIn(records(), []).filter(([line, field]) => field && field !== "evidence" && line);
  const odd = fc.oneof(
    fc.constantFrom(-1, 0, 0.5, 1e300, 2 ** 52, "", null, undefined, "9999-01-01T00:00:00Z"),
    fc.jsonValue(),
  );
  const withValue = fc.tuple(fc.constantFrom(...runPaths), odd).map(([path, value]) => {
    const all = records();
    path.slice(0, -1).reduce((inner, key) => inner[key], all)[path.at(-1)] = value;
    return all.map((record) => JSON.stringify(record)).join("\n");
  });
  const spliced = fc
    .tuple(fc.nat(exported.length), fc.nat(200), fc.string({ unit: "binary" }))
    .map(([at, length, text]) => exported.slice(0, at) + text + exported.slice(at + length));
  const property = fc.property(fc.oneof(withValue, spliced), (text) => {
    scratch.write({ "in.jsonl": text });
    const { store, unreadable } = openExports([join(scratch.root, "in.jsonl")]);
    const runs = allRuns(store);
    if (unreadable.length > 0) expect([runs, unreadable[0].remedy.length > 0]).toEqual([[], true]);
    else expect(overview(runs.map(({ run }) => resultsOfRun(store, run))).attempts.length).toBeGreaterThan(0);
    store.close();
  });
  await fc.assert(property, { seed: 5, numRuns: 600 });
});

test("a long list of evals travels in short lines, and its run is left out once the list is damaged", async () => {
  const here = suite(Array.from({ length: 2500 }, (_, n) => `row-${n}},{`));
  await here.exp();
  await here.run(["export", "--out", "x.jsonl"]);
  expect(
    Math.max(
      ...here
        .read("x.jsonl")
        .split("\n")
        .map(({ length }) => length),
    ),
  ).toBeLessThan(70_000);
  await expectSameOutput(here, await imported(here.read("x.jsonl")), [["--run", "latest", "--json"]]);
  using store = new Database(storePath(here.root));
  store.run("UPDATE blobs SET data = ? WHERE hash IN (SELECT substr(evals, 10) FROM runs)", [
    Bun.zstdCompressSync("[{"),
  ]);
  expect((await here.run(["export", "--out", "x.jsonl"])).stderr).toContain("is left out");
});
