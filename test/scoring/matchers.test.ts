import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import * as z from "zod";
import * as m from "../../src/api/expect.ts";
import { mismatches } from "../../src/scoring/difference.ts";

const score = async (matcher, value) => (await matcher.evaluate(value)).score;

describe("matchers", () => {
  test.each(
    [
      [m.includes("b"), "abc", 1],
      [m.includes("B"), "abc", 0],
      [m.includes(/B/i), "abc", 1],
      [m.includes('"a":1'), { a: 1 }, 1],
      [m.excludes("b"), "abc", 0],
      [m.excludes("z"), "abc", 1],
      [m.equals({ a: [1, { b: 2 }] }), { a: [1, { b: 2 }] }, 1],
      [m.equals({ a: 1 }), { a: 1, b: 2 }, 0],
      [m.equals(1), "1", 0],
      [m.matches(z.object({ n: z.number() })), { n: 1 }, 1],
      [m.matches(z.object({ n: z.number() })), { n: "1" }, 0],
      [m.matches(z.string().refine(async (text) => text === "a")), "b", 0],
      [m.matches(/^a/), "abc", 1],
      [m.similarity("kitten"), "sitten", 1 - 1 / 6],
      [m.similarity("你好世界"), "你好世间", 0.75],
      [m.similarity("😀😀"), "😀😁", 0.5],
      [m.similarity("é"), "e\u0301", 1],
      [m.satisfies((n) => n > 1), 2, 1],
      [m.satisfies(async () => false), 2, 0],
      [m.isDefined(), 0, 1],
      [m.isDefined(), null, 0],
      [m.isTrue(), 1, 0],
      [m.isFalse(), false, 1],
      [m.commandSucceeded(), { exitCode: 0 }, 1],
      [m.commandSucceeded(), { exitCode: 1, stderr: "no" }, 0],
      [m.includesUrl(), "see https://a.example/x.", 1],
      [m.includesUrl(2), "https://a.example, and https://a.example.", 0],
      [m.hasSections(), "# a\ntext\n## b", 1],
      [m.hasSections(), "# a\n```sh\n# comment\n```", 0],
      [m.and(m.includes("a"), m.includes("z")), "abc", 0],
      [m.and(m.includes("a"), m.similarity("abd")), "abc", 1],
      [
        m.or(
          m.includes("z"),
          m.satisfies(async () => true),
        ),
        "abc",
        1,
      ],
      [m.not(m.includes("a")), "abc", 0],
      [m.makeAssertion({ name: "half", score: async () => ({ score: 0.5, reason: "so-so" }) }), "x", 0.5],
    ].map(([matcher, value, expected]) => [matcher.name, value, expected, matcher]),
  )("%s on %p scores %p", async (_, value, expected, matcher) => {
    expect(await score(matcher, value)).toBeCloseTo(expected, 9);
  });

  test("a global pattern gives the same answer each time", async () => {
    const matcher = m.excludes(/a/g);
    expect([await score(matcher, "a"), await score(matcher, "a")]).toEqual([0, 0]);
  });

  test("a modifier gives a new matcher", () => {
    const plain = m.includes("a");
    expect(plain.atLeast(0.5).grading).toMatchObject({ severity: "soft", threshold: 0.5 });
    expect(plain.grading).toMatchObject({ severity: "gate", threshold: 1 });
  });

  test.each([
    [() => m.includes(""), "needs text"],
    [() => m.excludes(undefined), "needs text"],
    [() => m.excludes("a").evaluate(undefined), "no text to check"],
    [() => m.not(m.includes("a")).evaluate(null), "no text to check"],
    [() => m.includes("a").gate(80), "from 0 to 1"],
    [() => m.and(), "at least one"],
    [() => m.makeAssertion({ name: "x", score: () => Number.NaN }).evaluate(1), "scored NaN"],
    [() => m.makeAssertion({ name: "x", score: () => 2 }).evaluate(1), "scored 2"],
    [() => m.makeAssertion({ name: "x", scoer: () => 1 }), 'Did you mean "score"'],
  ])("a slip is an error, never a pass: %#", (slip, message) => {
    expect(slip).toThrow(message);
  });

  test("equals names where two values part, even with a cycle", () => {
    const cyclic = { a: { b: 1 } };
    cyclic.self = cyclic;
    expect(m.equals({ a: { b: 2 } }).evaluate(cyclic).reason).toBe("value.a.b: expected 2, got 1");
  });
});

test("any value fits itself as a pattern, and similarity is symmetric and within 0 and 1", async () => {
  await fc.assert(
    fc.property(fc.jsonValue(), (value) => mismatches(value, structuredClone(value), "v").length === 0),
    { seed: 1 },
  );
  const text = fc.string({ unit: "binary", minLength: 1 });
  await fc.assert(
    fc.property(text, text, (a, b) => {
      const { score } = m.similarity(a).evaluate(b);
      return score >= 0 && score <= 1 && score === m.similarity(b).evaluate(a).score;
    }),
    { seed: 1 },
  );
});
