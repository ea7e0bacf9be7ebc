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
      [m.excludes("Café"), "Cafe\u0301", 0],
      [m.excludes(/Cafe\u0301|Café/), "Cafe\u0301", 0],
      [m.excludes("secret"), { out: [Buffer.from("a secret")] }, 0],
      [m.excludes("secret"), "sec\u200bret", 0],
      [m.includes("Cafe"), "Cafe\u0301", 0],
      [m.equals({ name: ["Café"] }), { name: ["Cafe\u0301"] }, 1],
      [m.excludes('say "hi"\nC:\\tmp'), { text: 'say "hi"\nC:\\tmp' }, 0],
      [m.includes("\\n"), { text: "a\nb" }, 0],
      [m.includes("Oslo"), [{ type: "message", role: "user", text: 'Is it "Oslo"?' }], 0],
      [m.satisfies((list) => list.filter((n) => n > 1)), [1], 0],
      [m.satisfies((value) => z.string().safeParse(value)), 1, 0],
      [m.not(m.isDefined()), undefined, 1],
      ...["5", "It is 5.", "2 + 3 = **5**", "$5.00", "答案是５。", "3-5", 5].map((text) => [m.number(5), text, 1]),
      ...["25", "-5", "−$5", "5.5", "0.5", ".5", "5,000", "5,5", "1/5", "10:05", "v5", "5e3", "5 + 20 = 25", ""].map(
        (text) => [m.number(5), text, 0],
      ),
      [m.number(1250.5), "It costs $1,250.50.", 1],
      [m.number(-3), "It is −3 °C", 1],
      [m.number(1, { tolerance: 0.1 }), "1.1", 1],
      [m.number(1, { tolerance: 0.1 }), "1.11", 0],
      [m.number(0.3), 0.1 + 0.2, 1],
      [m.number(5, { pick: "first" }), "5 apples in 2 bags", 1],
      [m.number(5, { pick: "any" }), "Order 7 has 5 items, in 2 bags", 1],
      ...['{"a":1}', '```json\n{"a":1}\n```', 'Here:\r\n```\r\n{"a":1}\r\n```\r\nDone.', '```json {"a":1} ```'].map(
        (text) => [m.json(m.equals({ a: 1 })), text, 1],
      ),
      ...["", "{a:1}", 'It is {"a":1}', '```\n{"a":1}\n```\n```\n{"a":2}\n```'].map((text) => [m.json(), text, 0]),
      [m.json(m.not(m.equals(1))), "no JSON", 0],
      [m.json(m.equals("```")), '"```"', 1],
      [m.recall(["a", "b", "c", "d"]), ["x", "a", "a", "b"], 0.5],
      [m.recall(["a", "b"], { k: 2 }), ["x", "a", "b"], 0.5],
      [m.precision(["a", 1]), ["a", "a", "1", "x"], 0.5],
      [m.precision(["a"], { k: 4 }), ["a"], 0.25],
      [m.precision(["a"]), [], 0],
      [m.reciprocalRank(["a", "b"]), ["x", "y", "b", "a"], 1 / 3],
      [m.reciprocalRank(["a"], { k: 1 }), ["x", "a"], 0],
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
    [() => m.equals(undefined), "undefined as value"],
    [() => m.equals({ a: [{ b: undefined }] }), "undefined as value.a[0].b"],
    [() => m.equals(Number(undefined)), "NaN as value"],
    [() => m.includes(new RegExp(undefined)), "an empty RegExp"],
    [() => m.matches(new RegExp(undefined)), "an empty RegExp"],
    [() => m.similarity(""), "needs text"],
    [() => m.includesUrl(0), "from 1"],
    [() => m.not(m.equals(1)).evaluate(undefined), "was given undefined"],
    [() => m.excludes("a").evaluate(["a"].values()), "has not been read"],
    [() => m.satisfies(() => m.includes("a")).evaluate("b"), "returned an assertion"],
    [() => m.satisfies(() => ({ score: 0, reason: "no" })).evaluate("b"), "returned a score"],
    [() => m.number("5"), "needs a number"],
    [() => m.number(5, { tolerence: 1 }), "tolerance"],
    [() => m.json(undefined), "needs a matcher"],
    [() => m.recall([]), "relevant ids"],
    [() => m.recall(["a"]).evaluate([{ id: "a" }]), "a list of ids"],
    [() => m.and(), "at least one"],
    [() => m.makeAssertion({ name: "x", score: () => Number.NaN }).evaluate(1), "scored NaN"],
    [() => m.makeAssertion({ name: "x", score: () => 2 }).evaluate(1), "scored 2"],
    [() => m.makeAssertion({ name: "x", scoer: () => 1 }), 'Did you mean "score"'],
  ])("a slip is an error, never a pass: %#", (slip, message) => {
    expect(slip).toThrow(message);
  });

  test.each([
    [m.equals("done"), "done\n", 'got "done\\n"'],
    [m.equals("10 AM"), "10\u202fAM", 'got "10<U+202F>AM"'],
    [m.equals({ at: "10 AM" }), { at: "10\u00a0AM" }, 'value.at: expected "10 AM", got "10<U+00A0>AM"'],
    [m.includes("it's 10 AM"), "😀 Well,  it’s 10\u200b AM now", 'got "it<U+2019>s 10<U+200B> AM"'],
  ])("a difference that cannot be seen is shown: %#", (matcher, value, reason) => {
    expect(matcher.evaluate(value)).toMatchObject({ score: 0, reason: expect.stringContaining(reason) });
  });

  test("any number is found in a sentence, and its neighbours are not", () => {
    const found = (n, text) => m.number(n).evaluate(`Of 3 totals, the last is ${text}.`).score === 1;
    const amount = fc.integer().map((cents) => cents / 100);
    const holds = (n) => found(n, n) && found(n, n.toLocaleString("en-US")) && !found(n + 1, n) && !found(n, `9${n}9`);
    fc.assert(fc.property(amount, holds), { seed: 1 });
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
