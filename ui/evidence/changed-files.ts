// An attempt's changes as a reader thinks of them: a file that was moved is one file.
import type { FileChange } from "../../src/model/attempt.ts";

export interface ChangedFile extends FileChange {
  /** The path that it had, where the agent moved it and kept its text. */
  from?: string;
}

export function linesOf({ patch = "" }: FileChange): { header: string[]; body: string[] } {
  const lines = patch.replace(/\n$/, "").split("\n");
  const start = lines.findIndex((line) => line.startsWith("@@"));
  return start < 0 ? { header: lines, body: [] } : { header: lines.slice(0, start), body: lines.slice(start) };
}

/** The whole text of a file that was added or deleted. */
function textOf(file: FileChange): string {
  const [, ...lines] = linesOf(file).body;
  return lines.map((line) => line.slice(1)).join("\n");
}

/** Joins each deleted file to an added one with the same text. */
export function withRenames(changes: FileChange[]): ChangedFile[] {
  const deleted = Map.groupBy(
    changes.filter(({ change }) => change === "deleted"),
    textOf,
  );
  deleted.delete("");
  const files = changes.map((file): ChangedFile => {
    const source = file.change === "added" && deleted.size > 0 ? deleted.get(textOf(file))?.shift() : undefined;
    return { ...file, from: source?.path };
  });
  const moved = new Set(files.map(({ from }) => from));
  return files.filter(({ path }) => !moved.has(path));
}
