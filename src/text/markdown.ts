function backticksBeyond(text: string, least: number): string {
  let longest = least - 1;
  for (const [run] of text.matchAll(/`+/g)) longest = Math.max(longest, run.length);
  return "`".repeat(longest + 1);
}

/** A fenced block that no text can close. */
export function codeBlock(text: string, language = "text"): string {
  const fence = backticksBeyond(text, 3);
  return `${fence}${language}\n${text.replace(/\n$/, "")}\n${fence}`;
}

/** Any text as code on one line. In a table, pass the result through `tableRow`. */
export function inlineCode(text: string): string {
  const line = text.replace(/[\r\n]+/g, " ");
  const fence = backticksBeyond(line, 1);
  const padding = fence.length > 1 || line === "" ? " " : "";
  return `${fence}${padding}${line}${padding}${fence}`;
}

export function tableRow(cells: readonly string[]): string {
  return `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
}
