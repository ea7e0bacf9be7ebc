import assert from "node:assert/strict";
import { test } from "node:test";
import { tax } from "./tax.mjs";

test("it rounds to the nearest cent", () => assert.deepEqual([tax(1999, 825), tax(1000, 821)], [165, 82]));
test("a half goes to the even cent", () => assert.deepEqual([tax(1000, 825), tax(1000, 835)], [82, 84]));
