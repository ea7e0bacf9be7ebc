// Reads a test runner's report, as JUnit XML or as CTRF JSON.
import * as z from "zod";
import type { TestLine } from "../../model/attempt.ts";
import { parse } from "../../model/parse.ts";
import { clip } from "../../secrets/mask.ts";

const MESSAGE_LIMIT = 2000;

const Ctrf = z.object({
  results: z.object({
    summary: z.object({ failed: z.coerce.number().catch(0) }).nullish(),
    tests: z.array(
      z.object({
        name: z.string(),
        status: z.enum(["passed", "failed", "skipped", "pending", "other"]),
        message: z.string().nullish(),
        trace: z.string().nullish(),
      }),
    ),
  }),
});

/** Each test of a report. It throws for what is neither kind. */
export function readReport(bytes: Uint8Array): TestLine[] {
  const text = new TextDecoder().decode(bytes);
  return text.trimStart().startsWith("{") ? fromCtrf(text) : fromJUnit(text);
}

function line(name: string, status: TestLine["status"], message: string | null | undefined): TestLine {
  const said = status !== "passed" && message?.trim();
  return { name: clip(name, 500), status, ...(said && { message: clip(said, MESSAGE_LIMIT) }) };
}

function fromCtrf(text: string): TestLine[] {
  const { summary, tests } = parse(Ctrf, JSON.parse(text), "It is not CTRF").results;
  const lines = tests.map(({ name, status, message, trace }) =>
    line(name, status === "passed" || status === "failed" ? status : "skipped", message ?? trace),
  );
  return withUnlistedFaults(lines, summary?.failed ?? 0, "the suite");
}

/** A file that did not load may be counted among the faults, and have no test. */
function withUnlistedFaults(tests: TestLine[], faults: number, suite: string): TestLine[] {
  const isUnexplained = faults > 0 && tests.every(({ status }) => status !== "failed");
  return isUnexplained
    ? [...tests, line(suite, "failed", "It counts failures or errors that it does not list.")]
    : tests;
}

interface Element {
  name: string;
  attributes: Record<string, string>;
  children: unknown[];
}

const elementsIn = ({ children }: Element): Element[] =>
  children.filter((child): child is Element => typeof child === "object" && child !== null && "children" in child);
const isFault = ({ name }: Element): boolean => name === "failure" || name === "error";
const messageIn = ({ attributes, children }: Element): string =>
  attributes.message || children.filter((child) => typeof child === "string").join("");

/** XML forbids these, and runners write them all the same when a test prints in colour. */
const CONTROLS = /[^\P{Cc}\t\n\r]|&#(?!(9|10|13|x0*[9ad]);)([12]?\d|3[01]|x0*1?[\da-f]);/giu;

function fromJUnit(text: string): TestLine[] {
  const root = Bun.XML.parse(text.replace(CONTROLS, ""), { compact: false }) as Element;
  if (!/^testsuites?$/.test(root.name)) throw new Error(`It is not JUnit, since it starts with <${root.name}>.`);
  return testsIn(root);
}

function testsIn(suite: Element): TestLine[] {
  const name = suite.attributes.name || "the suite";
  const tests = elementsIn(suite).flatMap((child) => {
    if (child.name === "testsuite") return testsIn(child);
    if (child.name === "testcase") return [testOf(child)];
    return isFault(child) ? [line(name, "failed", messageIn(child))] : [];
  });
  const faults = Number(suite.attributes.failures ?? 0) + Number(suite.attributes.errors ?? 0);
  return withUnlistedFaults(tests, faults, name);
}

function testOf(test: Element): TestLine {
  const { name = "", classname, status = "" } = test.attributes;
  // This is all that pytest writes of the test in which a solution called `pytest.exit()`.
  if (!name) return line("a test with no name", "skipped", "The run ended before this test did.");
  const full = classname && !name.startsWith(classname) ? `${classname} › ${name}` : name;
  const children = elementsIn(test);
  const fault = children.find(isFault);
  if (fault || /^(fail|error)/.test(status)) return line(full, "failed", fault && messageIn(fault));
  const skip = children.find((child) => child.name === "skipped");
  return line(full, skip || /^(notrun|skip|disabled)/.test(status) ? "skipped" : "passed", skip && messageIn(skip));
}
