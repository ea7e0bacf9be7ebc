import { expect, test } from "bun:test";
import { echo, evalOf, project } from "../support/project.ts";

test("a key that is split across the chunks of a checked value is neither printed nor exported", async () => {
  const app = project({
    ...echo,
    ".env": "SHOP_TOKEN=Zq81hfKs0aPq7LmX93",
    "evals/a.eval.ts": evalOf(`const halves = process.env.SHOP_TOKEN.match(/.{9}/g);
t.check(halves, m.equals([]));
t.check({ frames: halves.map((delta) => ({ delta })) }, m.equals(1));
t.check(halves, m.satisfies((real) => real.join("") === process.env.SHOP_TOKEN, "is the real text"));`),
  });
  const { stdout } = await app.run(["exp"]);
  await app.run(["export", "--out", "runs.jsonl"]);
  expect((await app.attempt("a")).assertions.map(({ outcome }) => outcome)).toEqual(["failed", "failed", "passed"]);
  expect(stdout).toContain("[secret:SHOP_TOKEN]");
  expect(stdout + app.read("runs.jsonl")).not.toMatch(/Zq81hfKs0|aPq7LmX93/);
});
