import type { Changes } from "../../analysis/attempt/changes.ts";
import { shellWord } from "../../analysis/shell-word.ts";
import type { FileChange } from "../../model/attempt.ts";
import type { Leftover } from "../../model/workspace.ts";
import { formatCount, plural } from "../../text/format.ts";
import { color } from "../color.ts";
import { CUT, firstOf, hanging, limit, name, type Page, paragraphs } from "../layout.ts";
import { harmless, table } from "../text.ts";
import { absent, attemptHeading } from "./heading.ts";

export function changeTotals(files: readonly Omit<FileChange, "patch">[]): string {
  if (files.length === 0) return "The agent changed no file in its workspace.";
  const total = (field: "additions" | "deletions"): string =>
    formatCount(files.reduce((sum, file) => sum + file[field], 0));
  return `${plural(files.length, "file")}, +${total("additions")} -${total("deletions")}`;
}

export function leftoverText(leftover: Leftover): string {
  if (leftover.type === "process") return `It left running: ${leftover.command}`;
  return `It wrote in its home folder: ${leftover.path}${leftover.files ? ` (${plural(leftover.files, "file")})` : ""}`;
}

/** Lines are never wrapped, so that the patch reads as it would apply. */
function patchLines({ patch, change, path }: FileChange, page: Page): string[] {
  if (patch === undefined) return [`${name(path)} was ${change}. It is binary or very large, so no patch was kept.`];
  const longest = limit(page, 400);
  return firstOf(patch.replace(/\n$/, "").split("\n"), limit(page, 300), (lines) =>
    lines.map((line) => {
      const paint = { "+": color.green, "-": color.red, "@": color.cyan }[line.charAt(0)] ?? String;
      return paint(harmless(line.length > longest ? `${line.slice(0, longest)}… ${CUT}` : line));
    }),
  );
}

export function changesPage(data: Changes, page: Page, oneFile: boolean): string[] {
  const { files, leftovers, evidence, summary } = data;
  const heading = attemptHeading(data, page);
  const left = firstOf(leftovers, limit(page, 20), (shown) =>
    shown.flatMap((leftover) => hanging("", leftoverText(leftover), page.width, limit(page, 3))),
  );
  if (evidence.diff !== "recorded") {
    return paragraphs(
      heading,
      absent(evidence.diff, "no diff was collected. Only a sandboxed attempt has one.", page),
      left,
    );
  }
  if (oneFile) return paragraphs(heading, ...files.map((file) => patchLines(file, page)));
  const rows = firstOf(files, limit(page, 50), (shown) =>
    table(
      shown.map(({ change, additions, deletions, path }) => [
        change,
        color.green(`+${additions}`),
        color.red(`-${deletions}`),
        name(path),
      ]),
      "lrrl",
    ),
  );
  const next = files
    .slice(0, 1)
    .map(({ path }) => `One file's patch: niceeval show ${summary.locator} --diff=${name(shellWord(path))}`);
  return paragraphs(heading, [...rows, changeTotals(files)], left, next);
}
