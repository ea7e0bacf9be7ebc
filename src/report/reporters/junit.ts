import { entriesOf, summaryOfRun } from "../../analysis/results.ts";
import { sum } from "../../analysis/statistics/rates.ts";
import type { Summary } from "../../analysis/summary.ts";
import type { Store } from "../../store/db/store.ts";
import type { StoredRun } from "../../store/read/runs.ts";
import { readingTexts } from "../figures.ts";
import { harmless } from "../text.ts";
import { type Case, casesOf, type Reported } from "./cases.ts";

type Mark = "failure" | "error" | "skipped";

const MARKS: Record<string, Mark | undefined> = { failed: "failure", errored: "error", skipped: "skipped" };

/** XML 1.0 has no way to write control characters, lone surrogates or these two non-characters. */
function xmlText(text: string): string {
  return harmless(text).replace(/[\ufffe\uffff]/g, "\ufffd");
}

function seconds(ms: number): string {
  return (ms / 1000).toFixed(3);
}

function element(name: string, content: object): string {
  return Bun.XML.stringify({ [name]: content }) ?? "";
}

function openingTag(name: string, attributes: object): string {
  return element(name, attributes).replace(/\/>$/, ">");
}

/** A completed run left its empty slots out on purpose. In any other they must not read as green. */
function markOfEmpty({ state }: StoredRun): Mark {
  return state === "completed" ? "skipped" : "error";
}

/** An expected miss is skipped, as pytest writes one. A skip after a send is unknown, and must not read as green. */
function markOf({ summary, excuse }: Case, run: StoredRun): Mark | undefined {
  if (!summary) return markOfEmpty(run);
  if (excuse !== undefined) return "skipped";
  return summary.outcome === "unknown" ? "error" : MARKS[summary.verdict];
}

function testCase(each: Case, run: StoredRun): string {
  const { experimentId, title, summary, excuse, explain } = each;
  const mark = markOf(each, run);
  const cause = summary ? (summary.cause ?? summary.verdict) : "not-recorded";
  const message = (): string => xmlText(excuse === undefined ? cause : `expected to fail (${excuse}): ${cause}`);
  // Older versions of the schema allow `skipped` no attributes.
  const body = (): unknown =>
    mark === "skipped" ? message() : { "@message": message(), "#text": xmlText(explain().text) };
  const notes = summary && [
    summary.origin !== "executed" && `${summary.locator} was ${summary.origin}, not executed in this run.`,
    summary.reason?.startsWith("unverified") && "It is unverified, since the agent may have changed.",
    summary.first && `It is a retry of ${summary.first.locator}, which ${summary.first.verdict}.`,
    summary.outcome === "unrated" && "Nothing in it could miss, so it is no part of the pass rate.",
    ...(summary.outcome === "unrated" ? readingTexts([summary]) : []),
  ];
  const testcase = {
    "@classname": xmlText(experimentId),
    "@name": xmlText(title),
    "@time": seconds(summary?.durationMs ?? 0),
    ...(mark && { [mark]: body() }),
    "system-out": xmlText(notes?.filter(Boolean).join("\n") ?? "") || undefined,
  };
  return element("testcase", testcase);
}

/** The summary has the counts, unless some attempt's element is not that of its verdict. */
function marksIn(store: Store, run: StoredRun, summary: Summary): Record<Mark, number> {
  const { failed, errored, skipped, notRecorded } = summary;
  if (summary.skippedAfterSend === 0 && entriesOf(store, run).every(({ expectFail }) => expectFail === undefined)) {
    const marks = { failure: failed, error: errored, skipped };
    marks[markOfEmpty(run)] += notRecorded;
    return marks;
  }
  const marks = { failure: 0, error: 0, skipped: 0 };
  for (const each of casesOf(store, run)) {
    const mark = markOf(each, run);
    if (mark) marks[mark]++;
  }
  return marks;
}

const TOTALS = ["@tests", "@failures", "@errors"] as const;

function suiteAttributes(
  store: Store,
  run: StoredRun,
  summary: Summary,
): Record<string, unknown> & Record<(typeof TOTALS)[number], number> {
  const { experimentId, id, startedAt } = run.header;
  const { passed, failed, errored, skipped, notRecorded } = summary;
  const marks = marksIn(store, run, summary);
  return {
    "@name": xmlText(experimentId),
    "@id": id,
    "@timestamp": startedAt.slice(0, 19),
    "@tests": passed + failed + errored + skipped + notRecorded,
    "@failures": marks.failure,
    "@errors": marks.error,
    "@skipped": marks.skipped,
    "@time": seconds(Math.max(0, Date.parse(run.completedAt ?? startedAt) - Date.parse(startedAt))),
  };
}

function properties({ measures }: Summary): string {
  const property = measures.flatMap(({ kind, name, value, interval }) => [
    { "@name": xmlText(`${kind}:${name}`), "@value": value },
    ...(interval ? [{ "@name": xmlText(`${kind}:${name}:interval`), "@value": interval.join(" ") }] : []),
  ]);
  return property.length > 0 ? `    ${element("properties", { property })}\n` : "";
}

export function junitReport({ store, runs }: Reported, write: (text: string) => void): void {
  const suites = runs.map((run) => {
    const summary = summaryOfRun(store, run);
    return { run, summary, attributes: suiteAttributes(store, run, summary) };
  });
  const totals = TOTALS.map((name) => [name, sum(suites.map(({ attributes }) => attributes[name]))]);
  write('<?xml version="1.0" encoding="UTF-8"?>\n');
  write(`${openingTag("testsuites", { "@name": "niceeval", ...Object.fromEntries(totals) })}\n`);
  for (const { run, summary, attributes } of suites) {
    write(`  ${openingTag("testsuite", attributes)}\n${properties(summary)}`);
    for (const each of casesOf(store, run)) write(`    ${testCase(each, run)}\n`);
    write("  </testsuite>\n");
  }
  write("</testsuites>\n");
}
