import { structuredPatch } from "diff";
import type { FileChange } from "../../model/attempt.ts";
import type { Content } from "./contents.ts";
import type { Transition } from "./versions.ts";

const PATCH_LIMIT = 2 ** 20;
/** The search for the smallest patch is quadratic in this. */
const EDIT_LIMIT = 2000;

/** It holds no content, since an agent may build gigabytes. Each method reads what it needs from the host's copy. */
export interface ChangedFile extends Pick<FileChange, "path" | "change"> {
  /** False when the agent left it too large, or unreadable. */
  readable: boolean;
  text(): string | undefined;
  /** The lines that the agent added. */
  added(): string;
  asStored(): FileChange;
}

interface Edit {
  added: string[];
  deletions: number;
  /** Absent for what is binary or very large. */
  hunks?: string;
}

const gitMode = ({ type, mode }: Content): string =>
  type === "symlink" ? "120000" : mode & 0o100 ? "100755" : "100644";

/** One file's change. It has several transitions only when the test itself changed the file between sends. */
export function changedFile(path: string, transitions: readonly Transition[]): ChangedFile {
  const before = transitions[0]?.before;
  const after = transitions.at(-1)?.after;
  const change = !after ? "deleted" : before ? "modified" : "added";

  function header(): string {
    const [from, to] = [before, after].map((version) => version?.content && gitMode(version.content));
    const modes = from && to && from !== to ? `old mode ${from}\nnew mode ${to}\n` : "";
    const name = (side: string): string => (/[\p{Cc}"\\]/u.test(path) ? JSON.stringify(side + path) : side + path);
    return `${modes}--- ${before ? name("a/") : "/dev/null"}\n+++ ${after ? name("b/") : "/dev/null"}\n`;
  }

  return {
    path,
    change,
    readable: transitions.every((transition) => !transition.after || transition.after.content),
    text: () => after?.content?.read().toString(),
    added: () => transitions.flatMap((transition) => editOf(transition, true).added).join("\n"),
    asStored() {
      const edits = transitions.map((transition) => editOf(transition, false));
      const hunks = edits.map((edit) => edit.hunks);
      return {
        path,
        change,
        additions: edits.reduce((sum, { added }) => sum + added.length, 0),
        deletions: edits.reduce((sum, { deletions }) => sum + deletions, 0),
        patch: hunks.includes(undefined) ? undefined : header() + hunks.join(""),
      };
    },
  };
}

/** A binary file has no lines to count, but a search must still see what is in it. */
function editOf({ before, after }: Transition, evenIfBinary: boolean): Edit {
  const sides = [before, after].map((version) => version?.content?.read() ?? Buffer.alloc(0));
  const binary = sides.some((bytes) => bytes.includes(0));
  if ((after && !after.content) || (binary && !evenIfBinary)) return { added: [], deletions: 0 };
  const [old = "", now = ""] = sides.map(String);
  if (binary || (before && !before.content) || sides.some(({ length }) => length > PATCH_LIMIT))
    return byCounting(old, now);

  const options = { context: 3, maxEditLength: EDIT_LIMIT };
  const hunks = old && now ? structuredPatch("", "", old, now, "", "", options)?.hunks : undefined;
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
function byCounting(old: string, now: string): Edit {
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
