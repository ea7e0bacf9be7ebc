import { plural } from "../text/format.ts";
import { codeBlock, inlineCode, tableRow } from "../text/markdown.ts";
import type { Repository } from "./git.ts";
import type { Pair } from "./state.ts";
import { changedPaths, committedTree, contentOf, type Files, writeTree } from "./trees.ts";

export function patchBetween(repo: Repository, before: Files, after: Files): string {
  return repo.git(["diff-tree", "-p", writeTree(repo, before), writeTree(repo, after)]);
}

/** A Markdown page of what a tier, as committed, adds to the folder below it and changes in it. */
export function beforeAndAfter(repo: Repository, { from, to }: Pair): string {
  const before = contentOf(repo, committedTree(repo, from));
  const after = contentOf(repo, committedTree(repo, to));
  const trees = [writeTree(repo, before), writeTree(repo, after)];
  const changes = changedPaths(before, after).map((path) => {
    const patch = repo.git(["diff-tree", "-p", ...trees, "--", path]);
    const hunks = /^@@ [\s\S]*/m.exec(patch)?.[0];
    const count = (sign: string): number => hunks?.split("\n").filter((line) => line.startsWith(sign)).length ?? 0;
    return {
      name: inlineCode(path),
      kind: before.has(path) ? (after.has(path) ? "changed" : "removed") : "added",
      lines: hunks ? `+${count("+")} -${count("-")}` : "",
      body: hunks ? codeBlock(hunks, "diff") : "The file is binary or empty, or only its mode differs.",
    };
  });
  const title = `# From ${inlineCode(from)} to ${inlineCode(to)}`;
  if (changes.length === 0) return `${title}\n\nThe two folders are the same, apart from any lockfiles.\n`;

  const total = (kind: string): string => plural(changes.filter((change) => change.kind === kind).length, "file");
  // Edits to the application come first, since they are what adopting the tier costs.
  const ordered = ["changed", "removed", "added"].flatMap((kind) => changes.filter((change) => change.kind === kind));
  const rows = [["File", "Change", "Lines"], ["---", "---", "---"], ...ordered.map((c) => [c.name, c.kind, c.lines])];
  const sections = [
    title,
    `This tier adds ${total("added")}, changes ${total("changed")} and removes ${total("removed")}.`,
    rows.map(tableRow).join("\n"),
    ...ordered.map(({ name, kind, body }) => `## ${name} (${kind})\n\n${body}`),
  ];
  return `${sections.join("\n\n")}\n`;
}
