import type { Results } from "../../analysis/results.ts";
import { harmless } from "../text.ts";
import { type Case, casesOf } from "./cases.ts";

type Mark = "failure" | "error" | "skipped";

const MARKS: Record<string, Mark | undefined> = { failed: "failure", errored: "error", skipped: "skipped" };

/** XML 1.0 has no way to write control characters, lone surrogates or these two non-characters. */
function xmlText(text: string): string {
  return harmless(text).replace(/[\ufffe\uffff]/g, "\ufffd");
}

function seconds(cases: readonly Case[]): string {
  return (cases.reduce((total, { summary }) => total + (summary?.durationMs ?? 0), 0) / 1000).toFixed(3);
}

function testSuite(results: Results): Record<string, unknown> & Record<"@tests" | "@failures" | "@errors", number> {
  const { header, state } = results.run;
  const cases = casesOf(results);
  // A completed run left its empty slots out on purpose. In any other they must not read as green.
  const markOf = ({ summary }: Case): Mark | undefined =>
    summary ? MARKS[summary.verdict] : state === "completed" ? "skipped" : "error";
  const count = (mark: Mark): number => cases.filter((each) => markOf(each) === mark).length;

  function testCase(each: Case): object {
    const { summary } = each;
    const mark = markOf(each);
    const reused = summary && summary.origin !== "executed";
    const message = xmlText(summary ? (summary.cause ?? summary.verdict) : "not-recorded");
    // Older versions of the schema allow `skipped` no attributes.
    const body = (): unknown =>
      mark === "skipped" ? message : { "@message": message, "#text": xmlText(each.explain().text) };
    return {
      "@classname": xmlText(each.experimentId),
      "@name": xmlText(each.title),
      "@time": seconds([each]),
      ...(mark && { [mark]: body() }),
      "system-out": reused ? `${summary.locator} was ${summary.origin}, not executed in this run.` : undefined,
    };
  }

  return {
    "@name": xmlText(header.experimentId),
    "@id": header.id,
    "@timestamp": header.startedAt.slice(0, 19),
    "@tests": cases.length,
    "@failures": count("failure"),
    "@errors": count("error"),
    "@skipped": count("skipped"),
    "@time": seconds(cases),
    testcase: cases.map(testCase),
  };
}

export function junitReport(all: readonly Results[]): string {
  const suites = all.map(testSuite);
  const totals = (["@tests", "@failures", "@errors"] as const).map((name) => [
    name,
    suites.reduce((total, suite) => total + suite[name], 0),
  ]);
  const testsuites = { "@name": "niceeval", ...Object.fromEntries(totals), testsuite: suites };
  return `<?xml version="1.0" encoding="UTF-8"?>\n${Bun.XML.stringify({ testsuites }, null, 2)}\n`;
}
