import { structuredPatch } from "diff";
import type { FileChange } from "../../model/attempt.ts";
import type { Transition } from "./versions.ts";

const PATCH_LIMIT = 2 ** 20;
/** The search for the smallest patch is quadratic in this. */
const EDIT_LIMIT = 2000;

export interface ChangedFile extends FileChange {
  /** The lines that the agent added. Undefined when the file was too large or could not be read. */
  added: string | undefined;
  text(): string | undefined;
}

interface Edit {
  added: string[] | undefined;
  deletions: number;
  /** Undefined for what is binary or very large. */
  hunks: string | undefined;
  binary?: boolean;
}

/** One file's change. It has several transitions only when the test itself changed the file between sends. */
export function describe(path: string, transitions: readonly Transition[]): ChangedFile {
  const before = transitions[0]?.before;
  const after = transitions.at(-1)?.after;
  const edits = transitions.map(editOf);
  const count = (of: (edit: Edit) => number): number =>
    edits.reduce((sum, edit) => sum + (edit.binary ? 0 : of(edit)), 0);
  const [from, to] = [before?.content?.mode, after?.content?.mode];
  const modes = from && to && from !== to ? `old mode ${from}\nnew mode ${to}\n` : "";
  const name = (side: string): string => (/[\p{Cc}"\\]/u.test(path) ? JSON.stringify(side + path) : side + path);
  const header = `${modes}--- ${before ? name("a/") : "/dev/null"}\n+++ ${after ? name("b/") : "/dev/null"}\n`;
  return {
    path,
    change: !after ? "deleted" : before ? "modified" : "added",
    additions: count(({ added }) => added?.length ?? 0),
    deletions: count(({ deletions }) => deletions),
    patch: edits.every(({ hunks }) => hunks !== undefined)
      ? header + edits.map(({ hunks }) => hunks).join("")
      : undefined,
    added: edits.every(({ added }) => added) ? edits.flatMap(({ added }) => added).join("\n") : undefined,
    text: () => after?.content?.read().toString(),
  };
}

function editOf({ before, after }: Transition): Edit {
  if (after && !after.content) return { added: undefined, deletions: 0, hunks: undefined };
  const sides = [before, after].map((version) => version?.content?.read() ?? Buffer.alloc(0));
  const [old = "", now = ""] = sides.map(String);
  const binary = sides.some((bytes) => bytes.includes(0));
  const patchable = !binary && (!before || before.content) && sides.every(({ length }) => length <= PATCH_LIMIT);
  if (!patchable) return { ...byCounting(old, now), hunks: undefined, binary };

  const hunks =
    (old && now && structuredPatch("", "", old, now, "", "", { context: 3, maxEditLength: EDIT_LIMIT })?.hunks) ||
    undefined;
  if (!hunks) return { ...byCounting(old, now), hunks: wholeFileHunk(old, now) };
  const lines = hunks.flatMap((hunk) => hunk.lines);
  return {
    added: lines.filter((line) => line.startsWith("+")).map((line) => line.slice(1)),
    deletions: lines.filter((line) => line.startsWith("-")).length,
    hunks: hunks
      .map(
        (hunk) =>
          `@@ -${hunk.oldStart},${hunk.oldLines} +${hunk.newStart},${hunk.newLines} @@\n${hunk.lines.join("\n")}\n`,
      )
      .join(""),
  };
}

const linesOf = (text: string): string[] => (text === "" ? [] : text.replace(/\n$/, "").split("\n"));

/** The lines that came and went, whatever their order. */
function byCounting(old: string, now: string): Pick<Edit, "added" | "deletions"> {
  const [oldLines, newLines] = [linesOf(old), linesOf(now)];
  const left = new Map<string, number>();
  for (const line of oldLines) left.set(line, (left.get(line) ?? 0) + 1);
  const added = newLines.filter((line) => {
    const count = left.get(line);
    if (count) left.set(line, count - 1);
    return !count;
  });
  return { added, deletions: oldLines.length - (newLines.length - added.length) };
}

function wholeFileHunk(old: string, now: string): string {
  if (old === now) return "";
  const range = (text: string): string => (text === "" ? "0,0" : `1,${linesOf(text).length}`);
  const body = (sign: string, text: string): string =>
    linesOf(text)
      .map((line) => `${sign}${line}\n`)
      .join("") + (text === "" || text.endsWith("\n") ? "" : "\\ No newline at end of file\n");
  return `@@ -${range(old)} +${range(now)} @@\n${body("-", old)}${body("+", now)}`;
}
