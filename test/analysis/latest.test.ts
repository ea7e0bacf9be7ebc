import { expect, test } from "bun:test";
import { suite } from "../support/results.ts";

test("every eval has its latest attempts, where SQLite and JavaScript sort their ids differently", async () => {
  // In UTF-16 these two scripts come before the full-width letters, and in UTF-8 after them.
  const ids = ["a", "𠀀", "𠀁", "𝐀", "ｚ", "ａ", "ｂ"];
  const app = suite(ids);
  await app.exp(["--attempts", "2"]);
  await app.exp(["local", "q/a", "--attempts", "2"]);
  const { attempts, notRecorded } = (await app.json(["show"])).data;
  expect(attempts.map(({ evalId }) => evalId).sort()).toEqual([...ids, ...ids].map((id) => `q/${id}`).sort());
  expect(notRecorded).toEqual([]);
});
