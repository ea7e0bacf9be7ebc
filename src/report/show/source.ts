import { missedAssertions } from "../../analysis/attempt/missed.ts";
import type { Source, SourceFile } from "../../analysis/attempt/source.ts";
import type { AssertionRecord } from "../../model/attempt.ts";
import { formatCount } from "../../text/format.ts";
import { color } from "../color.ts";
import { CUT, firstOf, hanging, limit, mark, name, type Page, paragraphs } from "../layout.ts";
import { assertionMark, assertionTitle } from "../misses.ts";
import { absent, attemptHeading } from "./heading.ts";

/** A longer file shows only what lies around its marked lines. */
const WHOLE_FILE = 120;
const CONTEXT = 3;

function notes(assertions: AssertionRecord[], strict: boolean, indent: string, page: Page): string[] {
  const scored = assertions.filter(
    (one) => one.outcome === "passed" && (one.judgeCall !== undefined || assertionTitle(one, strict) !== one.name),
  );
  return firstOf([...missedAssertions(assertions, strict), ...scored], limit(page, 3), (shown) =>
    shown.flatMap((assertion) => [
      ...hanging(
        `${indent}${assertionMark(assertion, strict)} `,
        assertionTitle(assertion, strict),
        page.width,
        limit(page, 2),
      ),
      ...(assertion.outcome === "passed"
        ? (["reason"] as const)
        : (["expected", "received", "reason"] as const)
      ).flatMap((field) => {
        const text = assertion[field];
        return text ? hanging(`${indent}  ${color.dim(field.padEnd(10))}`, text, page.width, limit(page, 3)) : [];
      }),
    ]),
  );
}

function fileLines({ path, text }: SourceFile, { assertions, error, strict }: Source, page: Page): string[] {
  const lines = (text ?? "").trimEnd().split(/\r?\n/);
  const byLine = Map.groupBy(
    assertions.filter(({ file }) => file === path),
    ({ line = 0 }) => line,
  );
  const errorLine = error?.file === path ? error.line : undefined;
  const marked = [
    errorLine ?? [],
    ...missedAssertions([...byLine.values()].flat(), strict).map(({ line }) => line ?? 0),
    ...byLine.keys(),
  ].flat();
  const centres = [...new Set(marked.length > 0 ? marked : [1])].slice(0, WHOLE_FILE / (2 * CONTEXT));
  const isShown = (line: number): boolean =>
    lines.length <= limit(page, WHOLE_FILE) || centres.some((centre) => Math.abs(centre - line) <= CONTEXT);

  const digits = String(lines.length).length;
  const indent = " ".repeat(digits + 5);
  const drawn = [color.bold(name(path))];
  for (let line = 1; line <= lines.length; line++) {
    if (!isShown(line)) {
      const from = line;
      while (line < lines.length && !isShown(line + 1)) line++;
      drawn.push(color.dim(`${indent}… lines ${formatCount(from)} to ${formatCount(line)} ${CUT}`));
      continue;
    }
    const here = byLine.get(line) ?? [];
    const worst = missedAssertions(here, strict)[0] ?? here[0];
    const sign = line === errorLine ? mark("errored") : worst ? assertionMark(worst, strict) : " ";
    const gutter = `${sign} ${color.dim(`${String(line).padStart(digits)} │`)} `;
    drawn.push(
      ...hanging(gutter, lines[line - 1] ?? "", page.width, limit(page, 4)),
      ...notes(here, strict, indent, page),
    );
    if (error && line === errorLine)
      drawn.push(...hanging(`${indent}${sign} `, error.message, page.width, limit(page, 4)));
  }
  return drawn;
}

export function sourcePage(data: Source, page: Page): string[] {
  const kept = data.files.filter(({ text }) => text !== null);
  const unplaced = data.assertions.filter(({ file, line }) => !line || !kept.some(({ path }) => path === file));
  return paragraphs(
    attemptHeading(data, page),
    absent(data.evidence.source, "the eval's source was not kept.", page),
    ...kept.map((file) => fileLines(file, data, page)),
    notes(unplaced, data.strict, "", page),
  );
}
