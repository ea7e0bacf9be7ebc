import { describe, expect } from "bun:test";
import { cases, puppet } from "../support/cases.ts";
import { evalOf } from "../support/project.ts";

const hi = 'await t.send("hi");';
const failing =
  'await t.send({ text: "x", data: { status: "failed", events: [{ type: "error", message: "HTTP 500" }] } })';
const scoreEval = (body) => evalOf(body).replaceAll("defineEval", "defineScoreEval");

describe("the verdict", () => {
  cases(puppet(), {
    "a met gate passes": [`${hi} t.check(t.reply, m.includes("hi"));`, "passed"],
    "a missed gate fails, and records where and what": [
      `${hi}\nt.group("a", () => t.group("b", () => t.check(t.reply, m.equals("ho"))));`,
      "failed",
      ({ assertions }) =>
        expect(assertions[0]).toMatchObject({
          name: 'equals("ho")',
          group: "a › b",
          severity: "gate",
          outcome: "failed",
          score: 0,
          threshold: 1,
          expected: "ho",
          received: "hi",
          file: "evals/1.eval.ts",
          line: 5,
        }),
    ],
    "a soft miss is shown and passes": [
      `${hi} t.check(t.reply, m.similarity("other"));`,
      "passed",
      '"failed"'.slice(1, -1),
    ],
    "gate() takes the threshold that it has": [
      `t.check("abcd", m.similarity("abcx")).gate(); t.check("a", m.similarity("b").soft());`,
      "passed",
    ],
    "gate(x) sets one": [`t.check("abcd", m.similarity("abcx").gate(0.9));`, "failed"],
    "a label names the score": [
      `t.check("ab", m.similarity("ax")).label("close");`,
      "passed",
      ({ summary }) => expect(summary.scores).toEqual({ close: 0.5 }),
    ],
    "a thrown error beats a missed gate": [
      `t.check(1, m.equals(2)); throw new TypeError("boom");`,
      "errored",
      "TypeError: boom",
    ],
    "a thrown AssertionError is a missed gate": [
      `(await import("node:assert")).strictEqual(1, 2);`,
      "failed",
      ({ assertions }) => expect(assertions[0]).toMatchObject({ expected: "2", received: "1", line: 4 }),
    ],
    "a missed gate beats unavailable": [`${hi} t.maxTokens(5); t.check(1, m.equals(2));`, "failed"],
    "unavailable beats a skip": [`${hi} t.maxTokens(5); t.skip("later");`, "errored"],
    "a missed gate beats a skip": [`t.check(1, m.equals(2)); t.skip("later");`, "failed"],
    "a skip ends the test": [`t.skip("later"); throw new Error("reached");`, "skipped"],
    "require stops on a miss": [`await t.require(1, m.equals(2)); throw new Error("reached");`, "failed"],
    "require gives its value": [`t.check(await t.require(3, m.isDefined()), m.equals(3));`, "passed"],
    "catching the stop hides nothing": [`try { await t.require(1, m.equals(2)); } catch {}`, "failed"],
    "orStop evaluates now": [`${hi} await t.messageIncludes("later").orStop(); await t.send("later");`, "failed"],
    "a soft miss that stops the test is not green": [`await t.check("a", m.similarity("b")).orStop();`, "failed"],
    "an async matcher is waited for": [
      `t.check(1, m.satisfies(async () => (await Bun.sleep(20), false), "slow"));`,
      "failed",
      "slow",
    ],
    "async groups side by side keep their names": [
      `const { promise, resolve } = Promise.withResolvers();
      await Promise.all([
        t.group("a", async () => { await promise; t.check("a", m.equals("a")); }),
        t.group("b", async () => { await null; t.check("b", m.equals("b")); resolve(); }),
      ]);`,
      "passed",
      ({ assertions }) =>
        expect(assertions.map(({ group, expected }) => group + expected).sort()).toEqual(["aa", "bb"]),
    ],
    "a diagnostic is stored and changes nothing": [
      `t.diagnostic({ code: "c", level: "error", message: "noted" }); t.check(1, m.equals(1));`,
      "passed",
      "noted",
    ],
    "a score eval only loses points": [
      scoreEval(
        `${hi} t.messageIncludes("hi").score(2); t.messageIncludes("no").score(3); t.check("ab", m.similarity("ax").score(4)); t.score(1, { outOf: 5 });`,
      ),
      "passed",
      ({ summary }) => expect(summary.points).toEqual({ earned: 5, outOf: 14 }),
    ],
    "a score eval fails on a marked gate": [scoreEval(`t.check(1, m.equals(2)).score(1).gate();`), "failed"],
    "points need a score eval": [`t.check(1, m.equals(1)).score(2);`, "errored", "defineScoreEval"],
  });
});

describe("under --strict", () => {
  cases(
    puppet(),
    {
      "a soft threshold fails": [`t.check("a", m.includes("b")).atLeast(0.5);`, "failed"],
      "a score with no threshold does not": [`t.check("a", m.includes("b")).soft();`, "passed"],
    },
    ["--strict"],
  );
});

describe("green means checked", () => {
  cases(puppet(), {
    "no assertion": [hi, "errored", "asserted nothing"],
    "expectOk counts as one": [`(await t.send("hi")).expectOk();`, "passed"],
    "a scoped assertion with no turn": ["t.usedNoTools();", "errored", "no turn"],
    "the same on a session": [`${hi} t.newSession().succeeded();`, "errored", "no turn"],
    "a send left running": [
      `t.check(1, m.equals(1));\nt.send("hi");`,
      "errored",
      ({ error }) => expect(error).toMatchObject({ code: "missing-await", line: 5 }),
    ],
    "a require left running": [`t.require(1, m.equals(1));`, "errored", "require()"],
    "a missed require left running": [`t.require(1, m.equals(2));`, "errored", "require()"],
    "a reply read too early, even if that is caught": [
      `const sent = t.send("hi"); try { t.reply; } catch {} await sent; t.succeeded();`,
      "errored",
      "`await`",
    ],
    "two sends at once on one session": [
      `await Promise.all([t.send("a"), t.send("b")]); t.succeeded();`,
      "errored",
      "newSession",
    ],
    "a promise given to a matcher": [`t.check(Promise.resolve("a"), m.excludes("b"));`, "errored", "promise"],
    "a failed turn that nothing checked": [`${failing}; t.check(t.reply, m.excludes("sorry"));`, "errored", "HTTP 500"],
    "a failed turn that succeeded() saw": [`${failing}; t.succeeded();`, "failed", "HTTP 500"],
    "a failed turn whose status was read": [`t.check((${failing}).status, m.equals("failed"));`, "passed"],
    "expectOk stops on a failed turn": [`(${failing}).expectOk(); throw new Error("reached");`, "failed"],
    "an adapter's fault, even if it is caught": [
      `await t.send({ text: "x", data() { throw new Error("down"); } }).catch(() => {}); t.check(1, m.equals(1));`,
      "errored",
      "down",
    ],
    "a malformed turn": [
      `await t.send({ text: "x", data: { events: [{ type: "message", role: "assistant" }] } });`,
      "errored",
      '"puppet" returned a malformed turn: events[0].text',
    ],
    "maxTokens without usage": [`${hi} t.maxTokens(10);`, "errored", "token usage"],
    "maxTokens with usage on only some turns": [
      `await t.send({ text: "x", data: { usage: { inputTokens: 1, outputTokens: 1 } } }); ${hi} t.maxTokens(10);`,
      "errored",
    ],
    "partial usage that is already over": [
      `await t.send({ text: "x", data: { usage: { inputTokens: 9, outputTokens: 9 } } }); ${hi} t.maxTokens(10);`,
      "failed",
    ],
    "maxCost without a price": [
      `await t.send({ text: "x", data: { usage: { inputTokens: 1, outputTokens: 1 } } }); t.maxCost(1);`,
      "errored",
      "pricing",
    ],
    "notCalledTool where calls may be missing": [`${hi} t.notCalledTool("rm");`, "errored", "evidenceCoverage"],
    "optional allows that": [`${hi} t.succeeded(); t.notCalledTool("rm").optional();`, "passed", "unavailable"],
    "but not when nothing else was checked": [
      `${hi} t.notCalledTool("rm").optional();`,
      "errored",
      "nothing else was checked",
    ],
    "a misspelt filter": [`${hi} t.calledTool("a", { imput: 1 });`, "errored", 'Did you mean "input"'],
    "a misspelt event type": [`${hi} t.notEvent("eror");`, "errored", 'Did you mean "error"'],
    "a limit that is missing": [`${hi} t.maxDuration(undefined);`, "errored", "needs a number"],
    "a sandbox that was not declared": [`await t.sandbox.readFile("a");`, "errored", "localSandbox()"],
  });
});
