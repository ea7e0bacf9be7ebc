import { formatCount } from "../text/format.ts";
import { inlineCode, tableRow } from "../text/markdown.ts";
import { oneLine } from "./text.ts";

/** With this limit the longest comment stays under GitHub's 65,536 characters. */
const MOST_ROWS = 25;

/** Text from a project or an agent, as code, so that it can neither link, mention nor format. */
export function code(text: string | null): string {
  return text === null ? "(none)" : inlineCode(oneLine(text, 120).slice(0, 240).toWellFormed());
}

export function markdownTable([header, ...rows]: string[][]): string[] {
  if (!header || rows.length === 0) return [];
  const more = rows.length > MOST_ROWS ? [[`… and ${formatCount(rows.length - MOST_ROWS)} more`]] : [];
  return [header, header.map(() => "---"), ...rows.slice(0, MOST_ROWS), ...more].map(tableRow);
}
