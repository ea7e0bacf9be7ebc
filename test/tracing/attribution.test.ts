import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { Attribution, hasFlushed } from "../../src/tracing/attribution.ts";

/** Turns are `[id, start, end, agent]`, in the order in which they end. */
function given(...windows) {
  const attribution = new Attribution();
  const turns = {};
  for (const [id, start, end, agent = "shop"] of windows) {
    turns[id] = { traceId: id, spanId: `${id}-turn`, agent, start, end: Infinity };
    attribution.begin(turns[id]);
    if (end !== Infinity) attribution.end(turns[id], end);
  }
  const names = (placed) =>
    [...placed].flatMap(([turn, spans]) => spans.map((s) => `${s.name}${s.inferred ? "~" : "="}${turn.traceId}`));
  return {
    attribution,
    turns,
    receive: (spans, { sender, now = 9000 } = {}) => names(attribution.receive(spans, sender, now)),
    release: () => names(attribution.release(9000)),
  };
}

const span = (name, traceId, startTime, endTime, more) => ({
  name,
  spanId: name,
  traceId,
  startTime,
  endTime,
  ...more,
});

test("a trace id beats the clock, and proves propagation", () => {
  const { receive, attribution } = given(["a", 0, 100], ["b", 110, 200]);
  expect(attribution.propagates("shop")).toBe(false);
  expect(receive([span("late", "a", 150, 160)])).toEqual(["late=a"]);
  expect(attribution.propagates("shop")).toBe(true);
});

test("a span of another trace goes to the one turn that it lies in", () => {
  const { receive, attribution } = given(["a", 0, 100], ["b", 110, 200], ["c", 300, Infinity]);
  const spans = [
    span("1", "x", 10, 101),
    span("2", "y", 110, 190),
    span("gap", "z", 250, 260),
    span("3", "w", 310, 320),
  ];
  expect(receive([...spans, span("long", "v", 10, 5000)])).toEqual(["1~a", "2~b", "3~c"]);
  expect([attribution.unlinked, attribution.propagates("shop")]).toEqual([2, false]);
});

test("a span that lies in turns of two agents is unlinked, and the two are kept apart from then on", () => {
  const { receive, attribution } = given(["a", 0, 100], ["b", 0, 100, "other"]);
  expect([attribution.mustKeepApart("shop", "shop"), attribution.mustKeepApart("shop", "other")]).toEqual([
    true,
    false,
  ]);
  expect([receive([span("1", "x", 10, 20)]), attribution.unlinked]).toEqual([[], 1]);
  expect(attribution.mustKeepApart("shop", "other")).toBe(true);
});

test("an application's work for a turn that timed out does not go to the next turn", () => {
  const { receive, attribution } = given(["a", 0, 100], ["b", 110, 2000]);
  expect(receive([span("early", "x", 20, 30, { parentSpanId: "root" })])).toEqual([]);
  expect(receive([span("leftover", "x", 150, 160, { parentSpanId: "root" })])).toEqual([]);
  expect([receive([span("root", "x", 10, 900)]), attribution.unlinked]).toEqual([["early~a"], 2]);
});

test("spans whose root never comes are decided at the end", () => {
  const { receive, release } = given(["a", 0, 100]);
  expect(receive([span("1", "x", 20, 30, { parentSpanId: "proxy" })])).toEqual([]);
  expect(release()).toEqual(["1~a"]);
});

test("an application that propagates neither takes nor blocks the spans of one that does not", () => {
  const { receive, attribution } = given(["a", 0, 100, "old"], ["b", 0, 100, "new"]);
  const spans = [span("old", "x", 10, 20, { service: "old" }), span("cron", "y", 10, 20, { service: "new" })];
  expect(receive([...spans, span("new", "b", 10, 20, { service: "new" })])).toEqual(["new=b", "old~a"]);
  expect(attribution.unlinked).toBe(1);
});

test("a process that names its turn is believed only while that turn ran", () => {
  const { receive, attribution } = given(["a", 0, 100], ["b", 110, 200]);
  expect(receive([span("1", "x", 10, 20), span("2", "y", 120, 130)], { sender: "a" })).toEqual(["1=a", "2~b"]);
  expect(attribution.propagates("shop")).toBe(false);
  receive([span("3", "z", 120, 130)], { sender: "b" });
  expect(attribution.propagates("shop")).toBe(true);
});

test("a turn is waited for until a top-level span comes near its end", () => {
  const { receive, turns } = given(["a", 0, 4000]);
  receive([span("first request", "a", 10, 20, { parentSpanId: "a-turn" })], { now: 1000 });
  receive([span("child", "a", 30, 40, { parentSpanId: "second request" })], { now: 4100 });
  expect(hasFlushed(turns.a)).toBe(false);
  receive([span("second request", "a", 25, 3990, { parentSpanId: "a-turn" })]);
  expect(hasFlushed(turns.a)).toBe(true);
});

test("whatever the overlaps and batches, no span lands on another turn than the one that caused it", async () => {
  const work = fc.record({
    start: fc.nat(500),
    length: fc.integer({ min: 1, max: 80 }),
    overrun: fc.nat(400),
    forwards: fc.boolean(),
  });
  await fc.assert(
    fc.property(fc.array(work, { minLength: 1, maxLength: 12 }), fc.integer({ min: 1, max: 5 }), (works, size) => {
      works.sort((a, b) => a.start + a.length - b.start - b.length);
      const { receive, release, attribution } = given(
        ...works.map(({ start, length, forwards }, n) => [`t${n}`, start, start + length, String(forwards)]),
      );
      const spans = works
        .flatMap(({ start, length, overrun, forwards }, n) => {
          const [traceId, end] = [forwards ? `t${n}` : `own${n}`, start + length + overrun];
          return [span(`t${n}`, traceId, end - 1, end, { parentSpanId: "root" }), span(`t${n}`, traceId, start, end)];
        })
        .sort((a, b) => a.endTime - b.endTime);
      const total = spans.length;
      const placed = [];
      while (spans.length > 0) placed.push(...receive(spans.splice(0, size)));
      placed.push(...release());
      for (const placement of placed) expect(placement).toMatch(/^(t\d+)[=~]\1$/);
      expect(placed.length + attribution.unlinked).toBe(total);
    }),
    { seed: 7, numRuns: 1000 },
  );
});
