// Control characters other than tab and newline, and the marks that reverse the direction of text.
const CONTROL = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Text that cannot steer a terminal: each control character is spelled out. */
export function harmless(text: string): string {
  const visible = text
    .toWellFormed()
    .replaceAll("\r\n", "\n")
    .replace(CONTROL, (character) => {
      const code = character.charCodeAt(0).toString(16);
      return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
    });
  // GitHub Actions obeys a line that starts with `::` or holds `##[`, and wrapping can make any word start a line.
  return process.env.GITHUB_ACTIONS ? visible.replace(/(?<=(?:^|\s):)(?=:)|(?<=##)(?=\[)/g, "\u200b") : visible;
}

/** Harmless text on one line of at most `width` columns. */
export function oneLine(text: string, width: number): string {
  const line = harmless(text.slice(0, width * 8))
    .replace(/\s+/g, " ")
    .trim();
  return Bun.sliceAnsi(text.length > width * 8 ? `${line}…` : line, 0, Math.max(width, 1), "…");
}

/** Rows as lines whose columns line up in any script. `align` has an `l` or an `r` for each column. */
export function table(rows: readonly (readonly string[])[], align = ""): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, Bun.stringWidth(cell));
  }
  return rows.map((row) =>
    row
      .map((cell, column) => {
        const padding = " ".repeat((widths[column] ?? 0) - Bun.stringWidth(cell));
        return align[column] === "r" ? padding + cell : cell + padding;
      })
      .join("  ")
      .trimEnd(),
  );
}
