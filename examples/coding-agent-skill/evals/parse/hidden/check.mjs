import assert from "node:assert/strict";
import { test } from "node:test";
import { parse } from "./parse.mjs";

test("it is exact", () =>
  assert.deepEqual(
    ["19.99", "1,250", "0.5"].map((text) => parse(text)),
    [1999, 125000, 50],
  ));
test("it refuses what is not an amount", () => {
  for (const text of ["", "twelve", "1.005"]) assert.throws(() => parse(text), RangeError);
});
