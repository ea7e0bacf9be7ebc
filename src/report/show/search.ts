import type { Hit, Search } from "../../analysis/attempt/search.ts";
import { formatCount, plural } from "../../text/format.ts";
import { color } from "../color.ts";
import { firstOf, limit, name, type Page, paragraphs } from "../layout.ts";
import { oneLine } from "../text.ts";
import { summaryMark } from "./heading.ts";

function hitLine({ turn, where, before, match, after }: Hit, { width }: Page): string {
  const flat = (text: string): string => name(text.replace(/\s+/g, " "));
  const label = `  ${oneLine(turn === null ? where : `turn ${turn + 1}, ${where}`, 30)}  `;
  const side = Math.max(10, Math.floor((width - Bun.stringWidth(label + flat(match))) / 2));
  const lead = Bun.sliceAnsi(flat(before), -side, undefined, "…");
  return color.dim(label) + lead + color.bold(flat(match)) + Bun.sliceAnsi(flat(after), 0, side, "…");
}

export function searchPage({ text, searched, damaged, attempts }: Search, page: Page): string[] {
  const listed = firstOf(
    attempts,
    limit(page, 20),
    (shown) =>
      shown.flatMap((attempt) => [
        `${summaryMark(attempt)} ${name(attempt.evalId)}  ${attempt.locator}  ${color.dim(name(attempt.experimentId))}`,
        ...firstOf(attempt.hits, limit(page, 3), (hits) => hits.map((hit) => hitLine(hit, page))),
      ]),
    "attempt",
  );
  return paragraphs(listed, [
    `"${oneLine(text, 40)}" is in ${formatCount(attempts.length)} of ${plural(searched, "attempt")}.`,
    ...(damaged > 0 ? [`Damage kept part of ${plural(damaged, "attempt")} from being searched.`] : []),
    ...attempts.slice(0, 1).map(({ locator }) => `Next: niceeval show ${locator} --execution`),
  ]);
}
