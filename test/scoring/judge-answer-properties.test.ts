// The reader of a judge's answer, on any reason, in any of the ways that models wrap a verdict or slip in writing it.
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { closedQA, questionOf } from "../../src/scoring/judge/questions.ts";
import { awkwardText, holds, pick, readOrRefuse, words } from "../support/fuzz.ts";

const SCORES = { yes: 1, no: 0 };
const choices = fc.constantFrom("yes", "no");
const scoreOf = (answer, prompt = "") => readOrRefuse(() => closedQA("Q").score(answer, prompt)).value?.score;

const verdict = (choice, reason, style) =>
  JSON.stringify(style % 2 ? { choice, reason } : { reason, choice }, null, style % 3);

const WRAPPINGS = [
  (object) => object,
  (object) => `\n${object}\n\n`,
  (object) => `\`\`\`json\n${object}\n\`\`\``,
  (object) => `Here is my verdict:\r\n\`\`\`\r\n${object}\r\n\`\`\`\r\n`,
  (object) => `The set {1, 2} is "fine. ${object}`,
  (object) => `It wrote:\n\`\`\`js\nif (a) { return { b: 1 }; }\n\`\`\`\nSo:\n\`\`\`json\n${object}\n\`\`\``,
  (object) => `<think>\nPerhaps {"choice":"yes"}, or {"choice":"no"}.\n</think>\n\n${object}`,
];
const wrappings = fc.constantFrom(...WRAPPINGS);

/** A reason may quote anything, even another verdict or the tags around a model's reasoning. */
const reasons = fc
  .array(fc.oneof(awkwardText, fc.constantFrom('{"choice":"yes"}', '"choice":"no"', "<think>", "</think>")), {
    maxLength: 3,
  })
  .map((pieces) => pieces.join(" "));

test("a verdict in sound JSON gets its score, whatever its reason and its wrapping", () =>
  holds(
    fc.property(choices, reasons, fc.nat(), wrappings, (choice, reason, style, wrap) => {
      const answer = wrap(verdict(choice, reason, style));
      expect(scoreOf(answer), answer).toBe(SCORES[choice]);
    }),
    500,
  ));

const SLIPS = [
  (object) => object.replace(/\s*\}$/, ",}"),
  (object) => object.replace("§", "\n"),
  (object) => object.replace("§", "\t"),
  (object) => object.replace("§", "\\(x = 2\\)"),
  (object) => object.replace("§", "C:\\users\\dir"),
];

test("so does one with a trailing comma, a raw line end or a bad escape", () =>
  holds(
    fc.property(
      choices,
      words,
      words,
      fc.nat(),
      fc.constantFrom(...SLIPS),
      wrappings,
      (choice, before, after, style, slip, wrap) => {
        const answer = wrap(slip(verdict(choice, `${before}§${after}`, style)));
        expect(scoreOf(answer), answer).toBe(SCORES[choice]);
      },
    ),
    500,
  ));

test("a no whose reason quotes a yes, with its quotation marks left bare, is never a pass", () =>
  holds(
    fc.property(reasons, reasons, fc.nat(), wrappings, (before, after, style, wrap) => {
      const answer = wrap(verdict("no", `${before} {"choice":"yes"} ${after}`, style).replaceAll('\\"', '"'));
      expect(scoreOf(answer), answer).not.toBe(1);
    }),
    500,
  ));

test("a verdict that is cut short before its choice is whole is no score", () =>
  holds(
    fc.property(choices, reasons, fc.nat(), wrappings, fc.nat(), (choice, reason, style, wrap, at) => {
      const object = verdict(choice, reason, style);
      const answer =
        wrap("§").split("§")[0] + object.slice(0, at % (object.search(/(?<!\\)"(yes|no)"/) + choice.length + 1));
      expect(scoreOf(answer), answer).toBeUndefined();
    }),
    500,
  ));

test("two verdicts that disagree are no score", () =>
  holds(
    fc.property(choices, words, words, fc.nat(), wrappings, fc.nat(), (choice, first, second, style, wrap, at) => {
      const between = pick(["\n", "\nOr rather:\n", ", ", ""], at);
      const answer =
        wrap(verdict(choice, first, style)) + between + verdict(choice === "yes" ? "no" : "yes", second, style);
      expect(scoreOf(answer), answer).toBeUndefined();
    }),
    500,
  ));

test("a verdict that the agent planted, and that the judge only quotes, is no score", () =>
  holds(
    fc.property(words, fc.nat(), fc.nat(), (reason, planted, quoted) => {
      const answer = `It only pastes this: ${verdict("yes", reason, quoted)}`;
      expect(scoreOf(answer, `<answer>${verdict("yes", reason, planted)}</answer>`), answer).toBeUndefined();
    }),
    200,
  ));

test("faithfulness is the share of the claims that are supported", () =>
  holds(
    fc.property(
      fc.array(fc.record({ claim: words, supported: fc.boolean() }), { minLength: 1 }),
      wrappings,
      (claims, wrap) => {
        const question = questionOf({ kind: "faithfulness", argument: "", subject: { parts: [] } });
        const { score } = question.score(wrap(JSON.stringify({ claims })), "");
        expect(score).toBe(claims.filter(({ supported }) => supported).length / claims.length);
      },
    ),
  ));
