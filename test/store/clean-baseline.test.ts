import { expect, test } from "bun:test";
import { suite } from "../support/results.ts";

test("--keep also keeps the newest full run, which later runs of a few evals and replays would push out", async () => {
  const app = suite("ab");
  const ids = [];
  for (const args of [[], [], ["local", "q/a"], ["--replay"], ["local", "q/b"]])
    ids.push((await app.exp(args)).receipt.runIds[0]);
  await app.run(["clean", "--keep", "1", "--yes"]);
  const exported = Bun.JSONL.parse(await app.run(["export", "--out", "left.jsonl"]).then(() => app.read("left.jsonl")));
  expect(exported.flatMap(({ header }) => header?.id ?? [])).toEqual([ids[1], ids[4]]);
});
