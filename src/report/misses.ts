import { isDecisive, missedAssertions } from "../analysis/attempt/missed.ts";
import type { AssertionRecord, AttemptError, Evidence } from "../model/attempt.ts";
import { plural } from "../text/format.ts";
import { color } from "./color.ts";
import { formatScore } from "./figures.ts";
import { CUT, hanging, mark, UNRATED } from "./layout.ts";

type SourceLine = (file: string, line: number) => string | undefined;
type Field = [label: string, text: string | undefined];

interface Miss {
  sign: string;
  title: string;
  fields: Field[];
}

function placeFields({ file, line }: { file?: string; line?: number }, sourceLine: SourceLine): Field[] {
  if (file === undefined || line === undefined) return [["at", file]];
  return [
    ["at", `${file}:${line}`],
    ["", sourceLine(file, line)?.trim() || undefined],
  ];
}

function errorMiss(error: AttemptError, sourceLine: SourceLine): Miss {
  return {
    sign: mark("errored"),
    title: `error in ${error.phase}${error.code ? ` (${error.code})` : ""}`,
    fields: [["message", error.message], ...placeFields(error, sourceLine), ["stack", error.stack], ["fix", error.fix]],
  };
}

/** An assertion's mark: red where it failed its attempt, `~` where it missed without doing so, and no tick where it only records a score. */
export function assertionMark(assertion: AssertionRecord, strict: boolean): string {
  const onlyRecords = !assertion.threshold && (assertion.points === undefined || assertion.score !== 1);
  if (assertion.outcome === "passed") return onlyRecords ? UNRATED : mark("passed");
  if (assertion.outcome === "unavailable") return color.yellow("?");
  return isDecisive(assertion, strict) ? mark("failed") : color.yellow("~");
}

/** An assertion's name, with whatever its mark does not say. */
export function assertionTitle(assertion: AssertionRecord, strict: boolean): string {
  const { name, outcome, severity, score, threshold, points, optional } = assertion;
  const partial = score !== null && ((score > 0 && score < 1) || (threshold === null && points === undefined));
  const notes = [
    outcome === "unavailable" && (optional ? "unavailable, optional" : "unavailable"),
    outcome === "failed" && severity === "soft" && (strict ? "soft, fails under --strict" : "soft"),
    partial && `score ${formatScore(score)}${threshold === null ? "" : `, needs ${formatScore(threshold)}`}`,
    points !== undefined && `${formatScore(points * (score ?? 0))} of ${plural(points, "point")}`,
  ].filter(Boolean);
  return notes.length > 0 ? `${name} (${notes.join(", ")})` : name;
}

function assertionMiss(assertion: AssertionRecord, sourceLine: SourceLine, strict: boolean): Miss {
  const { group, expected, received, reason } = assertion;
  return {
    sign: assertionMark(assertion, strict),
    title: assertionTitle(assertion, strict),
    fields: [
      ["group", group],
      ["expected", expected],
      ["received", received],
      ["reason", reason],
      ...placeFields(assertion, sourceLine),
    ],
  };
}

function draw({ sign, title, fields }: Miss, width: number, most: number): string[] {
  return [
    ...hanging(`${sign} `, title, width, Math.max(2, Math.floor(most / 4))),
    ...fields.flatMap(([label, text]) =>
      text === undefined ? [] : hanging(`  ${color.dim(label.padEnd(10))}`, text || '""', width, label ? most : 2),
    ),
  ];
}

/**
 * An attempt's error and missed assertions, in at most about `room` lines. Long values are cut first, and only then
 * are later misses left out.
 */
export function missLines(
  outcome: Evidence["outcome"],
  sourceLine: SourceLine,
  { width, strict, room = 36 }: { width: number; strict: boolean; room?: number },
): string[] {
  // An error about an unavailable assertion already gives its name, place and reason.
  const restated = ({ name }: AssertionRecord): boolean =>
    outcome.error?.message.startsWith(`${name} is unavailable`) ?? false;
  const missed = missedAssertions(outcome.assertions, strict).filter(
    (miss) => miss.outcome === "failed" || !restated(miss),
  );
  const misses = [
    ...(outcome.error ? [errorMiss(outcome.error, sourceLine)] : []),
    ...missed.slice(0, room / 2).map((assertion) => assertionMiss(assertion, sourceLine, strict)),
  ];
  const sizes = [Math.floor(room / 3), 6, 3];
  // The first miss is most often the cause of the rest, so it keeps more of its room.
  const [first] = misses;
  const least = sizes.slice(1).find((most) => first && draw(first, width, most).length <= room) ?? 2;
  let blocks: string[][] = [];
  for (const most of sizes) {
    blocks = misses.map((miss, index) => draw(miss, width, index === 0 && most <= 6 ? least : most));
    if (blocks.flat().length <= room) break;
  }
  while (blocks.length > 1 && blocks.flat().length > room) blocks.pop();
  const left = missed.length + (outcome.error ? 1 : 0) - blocks.length;
  return [...blocks.flat(), ...(left > 0 ? [color.dim(`… and ${plural(left, "more missed assertion")} ${CUT}`)] : [])];
}
