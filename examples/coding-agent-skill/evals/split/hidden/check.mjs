import assert from "node:assert/strict";
import { test } from "node:test";
import { split } from "./split.mjs";

test("an even bill gives equal shares", () => assert.deepEqual(split(900, 3), [300, 300, 300]));
test("the first shares get the spare cents", () => assert.deepEqual(split(1002, 4), [251, 251, 250, 250]));
