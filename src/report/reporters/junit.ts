import { summaryOfRun } from "../../analysis/results.ts";
import { sum } from "../../analysis/statistics/rates.ts";
import type { Store } from "../../store/db/store.ts";
import type { StoredRun } from "../../store/read/runs.ts";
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

function testCase({ experimentId, title, summary, explain }: Case, run: StoredRun): string {
  const mark = summary ? MARKS[summary.verdict] : markOfEmpty(run);
  const reused = summary && summary.origin !== "executed";
  const message = (): string => xmlText(summary ? (summary.cause ?? summary.verdict) : "not-recorded");
  // Older versions of the schema allow `skipped` no attributes.
  const body = (): unknown =>
    mark === "skipped" ? message() : { "@message": message(), "#text": xmlText(explain().text) };
  const testcase = {
    "@classname": xmlText(experimentId),
    "@name": xmlText(title),
    "@time": seconds(summary?.durationMs ?? 0),
    ...(mark && { [mark]: body() }),
    "system-out": reused ? `${summary.locator} was ${summary.origin}, not executed in this run.` : undefined,
  };
  return element("testcase", testcase);
}

const TOTALS = ["@tests", "@failures", "@errors"] as const;

function suiteAttributes(
  store: Store,
  run: StoredRun,
): Record<string, unknown> & Record<(typeof TOTALS)[number], number> {
  const { experimentId, id, startedAt } = run.header;
  const { passed, failed, errored, skipped, notRecorded } = summaryOfRun(store, run);
  const empty = (mark: Mark): number => (markOfEmpty(run) === mark ? notRecorded : 0);
  return {
    "@name": xmlText(experimentId),
    "@id": id,
    "@timestamp": startedAt.slice(0, 19),
    "@tests": passed + failed + errored + skipped + notRecorded,
    "@failures": failed,
    "@errors": errored + empty("error"),
    "@skipped": skipped + empty("skipped"),
    "@time": seconds(Math.max(0, Date.parse(run.completedAt ?? startedAt) - Date.parse(startedAt))),
  };
}

export function junitReport({ store, runs }: Reported, write: (text: string) => void): void {
  const suites = runs.map((run) => ({ run, attributes: suiteAttributes(store, run) }));
  const totals = TOTALS.map((name) => [name, sum(suites.map(({ attributes }) => attributes[name]))]);
  write('<?xml version="1.0" encoding="UTF-8"?>\n');
  write(`${openingTag("testsuites", { "@name": "niceeval", ...Object.fromEntries(totals) })}\n`);
  for (const { run, attributes } of suites) {
    write(`  ${openingTag("testsuite", attributes)}\n`);
    for (const each of casesOf(store, run)) write(`    ${testCase(each, run)}\n`);
    write("  </testsuite>\n");
  }
  write("</testsuites>\n");
}
