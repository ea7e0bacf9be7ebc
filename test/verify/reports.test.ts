import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { readReport } from "../../src/sandbox/verify/report.ts";
import { holds, words } from "../support/fuzz.ts";

const report = (text) => readReport(Buffer.from(text));

test("a JUnit report gives a line for each test, however deep", () => {
  expect(
    report(`<?xml version="1.0"?><testsuites><testcase name="top"/><testsuite name="outer" failures="1"><testsuite name="inner">
      <testcase classname="A" name="fails"><failure message="1 &lt; 2">trace</failure></testcase>
      <testcase name="errs"><error><![CDATA[boom]]></error></testcase><testcase name="skips"><skipped/></testcase>
      <testcase name="off" status="notrun"/></testsuite></testsuite><testsuite name="unloaded" errors="1"/></testsuites>`),
  ).toEqual([
    { name: "top", status: "passed" },
    { name: "A › fails", status: "failed", message: "1 < 2" },
    { name: "errs", status: "failed", message: "boom" },
    { name: "skips", status: "skipped" },
    { name: "off", status: "skipped" },
    { name: "unloaded", status: "failed", message: expect.any(String) },
  ]);
});

test("colours that a test printed do not spoil its report", () => {
  const colours = '<failure message="a&#27;&#x1B;&#10;b"/><system-out>\x1b[32m\0</system-out>';
  expect(report(`<testsuite><testcase name="a">${colours}</testcase></testsuite>`)[0].message).toBe("a\nb");
});

test("no damage to a report of a failure makes it a report of passes", () => {
  const whole = '<testsuite failures="1"><testcase name="a"/><testcase name="b"><failure/></testcase></testsuite>';
  const damage = fc.property(
    fc.nat(whole.length),
    fc.nat(3),
    fc.string({ unit: "binary", maxLength: 3 }),
    (at, cut, noise) => {
      let tests = [];
      try {
        tests = report(whole.slice(0, at) + noise + whole.slice(at + cut));
      } catch {}
      return tests.length === 0 || tests.some(({ status }) => status === "failed");
    },
  );
  fc.assert(damage, { seed: 17, numRuns: 1000 });
});

test("a CTRF report gives a line for each test, and only `passed` is a pass", () => {
  const tests = ["passed", "failed", "pending", "other"].map((status) => ({ name: status, status, trace: "why" }));
  expect(report(JSON.stringify({ results: { tests } })).map(({ status }) => status)).toEqual([
    "passed",
    "failed",
    "skipped",
    "skipped",
  ]);
});

test("a report that is cut short, or is something else, is refused", () => {
  for (const whole of [
    '<testsuite><testcase name="a"/></testsuite>',
    '{"results":{"tests":[{"name":"a","status":"passed"}]}}',
  ]) {
    for (let end = 0; end < whole.length; end++) expect(() => report(whole.slice(0, end))).toThrow();
  }
  for (const other of ["<html/>", "{}", '{"results":{"tests":[{"name":"a","status":"ok"}]}}'])
    expect(() => report(other)).toThrow();
});

const anyTests = fc.array(
  fc.record({ name: words, status: fc.constantFrom("passed", "failed", "skipped"), message: words }),
  { minLength: 1 },
);
const linesOf = (tests) => tests.map((each) => (each.status === "passed" ? { ...each, message: undefined } : each));
const escaped = (text) => text.replace(/[<>&"'\n\r\t]/g, (character) => `&#${character.charCodeAt(0)};`);
const failuresIn = (tests) => tests.filter(({ status }) => status === "failed").length;

/** As runners differ: in how deep their suites go, where a message stands, and what else they write. */
const styles = fc.record({
  start: fc.constantFrom("", "\ufeff", '<?xml version="1.0" encoding="UTF-8"?>\r\n', "<!-- a runner -->\n"),
  depth: fc.nat(3),
  fault: fc.constantFrom("failure", "error"),
  inAttribute: fc.boolean(),
  output: fc.constantFrom("", "<properties/>", "<system-out><![CDATA[<failure/><testcase name='x'/>]]></system-out>"),
});

function junit(tests, { start, depth, fault, inAttribute, output }, failures = failuresIn(tests)) {
  const cases = tests.map(({ name, status, message }) => {
    const tag = status === "failed" ? fault : "skipped";
    const why = inAttribute ? `<${tag} message="${escaped(message)}"/>` : `<${tag}>${escaped(message)}</${tag}>`;
    return `<testcase name="${escaped(name)}" time="0,5">${output}${status === "passed" ? "" : why}</testcase>\n`;
  });
  const suite = `<testsuite name="s" ${fault}s="${failures}">${cases.join("")}</testsuite>`;
  return start + "<testsuite>".repeat(depth) + suite + "</testsuite>".repeat(depth);
}

const ctrf = (tests, failed = failuresIn(tests)) => JSON.stringify({ results: { summary: { failed }, tests } });

test("any tests come back from JUnit and from CTRF alike", () =>
  holds(
    fc.property(anyTests, styles, (tests, style) => {
      expect(report(junit(tests, style))).toEqual(linesOf(tests));
      expect(report(ctrf(tests))).toEqual(linesOf(tests));
    }),
  ));

test("a report that counts a failure which it does not list is never all passes", () =>
  holds(
    fc.property(anyTests, styles, (tests, style) => {
      const listed = tests.filter(({ status }) => status !== "failed");
      expect(failuresIn(report(junit(listed, style, 1)))).toBe(1);
      expect(failuresIn(report(ctrf(listed, 1)))).toBe(1);
    }),
  ));
