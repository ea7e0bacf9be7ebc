import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { readReport } from "../../src/sandbox/verify/report.ts";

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
