import assert from "node:assert/strict";
import { test } from "node:test";
import { format } from "./format.mjs";

test("it shows cents and thousands", () =>
  assert.deepEqual([format(5), format(123456700)], ["$0.05", "$1,234,567.00"]));
test("a refund is in parentheses", () => assert.equal(format(-1250), "($12.50)"));
