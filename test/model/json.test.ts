import { expect, test } from "bun:test";
import { toJson } from "../../src/text/json.ts";

const circle = { name: "a" };
circle.self = circle;

// A row's hash is that of this text, so two rows that differ must never share one.
test.each([
  [1n, '"1n"'],
  [Number.NaN, '"NaN"'],
  [Number.NEGATIVE_INFINITY, '"-Infinity"'],
  [/a+/i, '"/a+/i"'],
  [new Map([[1, "one"]]), '{"1":"one"}'],
  [new Set(["a"]), '["a"]'],
  [new Error("no"), '{"name":"Error","message":"no"}'],
  [function grade() {}, '"[function grade]"'],
  [Symbol("s"), '"Symbol(s)"'],
  [{ toJSON: () => 2n }, '"2n"'],
  [circle, '{"name":"a","self":"[circular]"}'],
  [{ text: "plain", list: [1, null, true] }, '{"text":"plain","list":[1,null,true]}'],
])("%p is written as %s, however deep it lies", (value, json) => {
  let [nested, text] = [value, json];
  for (let depth = 0; depth < 8; depth++) {
    expect(toJson(nested)).toBe(text);
    [nested, text] = depth % 2 ? [[0, nested], `[0,${text}]`] : [{ in: nested }, `{"in":${text}}`];
  }
});
