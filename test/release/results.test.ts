// Results that a released niceeval wrote open whole: all the results that its own export held are in today's export of them.
import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { project, repository } from "../support/project.ts";

const fixture = (name) => readFileSync(join(repository, "test/fixtures/format-1/every-kind", name));

function linesOf(text) {
  const lines = Bun.JSONL.parse(text).filter(({ type }) => type && type !== "end");
  let runId;
  return Object.fromEntries(
    lines.map((line) => {
      if (line.type === "run") runId = line.header.id;
      const names = { text: line.hash, attempt: line.locator, run: runId, slot: [runId, line.evalId, line.attempt] };
      return [`${line.type} ${names[line.type]}`, line];
    }),
  );
}

async function exported(p) {
  expect(await p.run(["export", "--out", "new.jsonl"])).toMatchObject({ code: 0 });
  return linesOf(p.read("new.jsonl"));
}

async function imported(...names) {
  const p = project(Object.fromEntries(names.map((name) => [name, fixture(name)])));
  expect(await p.run(["import", ...names])).toMatchObject({ code: 0 });
  return p;
}

/** An export no longer gives away source that is not an eval's own, which here is that of the three experiments. */
const withheld = ["coder", "cut", "shop"].map((name) => fixture(`project/experiments/${name}.ts`).toString());
const released = Object.fromEntries(
  Object.entries(linesOf(fixture("results.jsonl").toString())).filter(([, { text }]) => !withheld.includes(text)),
);

describe.each([
  ["store", () => project({ ".niceeval/results.db": fixture("results.db") })],
  ["export", () => imported("results.jsonl")],
])("a format 1 %s with every kind of run and evidence", (_, open) => {
  test("keeps every run, slot, attempt and eval's source, field by field", async () => {
    const today = await exported(await open());
    expect(Object.keys(today).sort()).toEqual(Object.keys(released).sort());
    expect(today).toMatchObject(released);
  });

  test("shows its judge answers, diffs, commands and spans", async () => {
    const p = await open();
    const attempts = Object.values(released).filter(({ type }) => type === "attempt");
    for (const [evalId, view, text] of [
      ["talk/judged", "--full", "It is kind."],
      ["talk/judged", "--execution", "已发货. The key is [secret:SHOP_TOKEN]"],
      ["talk/judged", "--usage", "gpt-4o-mini"],
      ["talk/denied", "--timing", "lookup"],
      ["code", "--diff=sum.sh", "+echo $(($1 + $2))"],
      ["code", "--timing", "exit 3"],
    ]) {
      const { locator } = attempts.find((attempt) => attempt.evalId === evalId);
      expect(await p.run(["show", locator, view])).toMatchObject({ code: 0, stdout: expect.stringContaining(text) });
    }
    for (const args of [
      ["compare", "shop"],
      ["show", "--history"],
      ["view", "--out", "page.html"],
    ]) {
      expect(await p.run(args)).toMatchObject({ code: 0 });
    }
  });
});

test("shards that were exported in format 1 join into one run", async () => {
  const p = await imported("shard-1.jsonl", "shard-2.jsonl");
  const [{ runs, summary }] = (await p.json(["show", "--run", "latest"])).data.experiments;
  expect(runs).toMatchObject([{ state: "completed" }]);
  expect(summary).toMatchObject({ passed: 6, failed: 2, errored: 2, notRecorded: 0 });
});
