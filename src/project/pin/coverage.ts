// Which files of a project a pin covers, and for whom.
import { readFileSync } from "node:fs";
import { relative, resolve, sep } from "node:path";
import { discoverEvals, discoverExperiments, ownPrefix } from "../load/discovery.ts";

const NOTES = "(?:README|CHANGELOG|CHANGES)";
/** Such as `.zh-CN.md`. */
const ENDING_OF_NOTES = "(?:(?:[._-][a-zA-Z]{2}(?:[_-]\\w+)?)?\\.(?:mdx?|markdown|txt|rst|adoc))?$";

/** Files that are known to change no result. */
export const IRRELEVANT = new RegExp(
  [
    "^labels/\\.gitattributes$",
    // Below the top it takes capitals, since prompts/changelog.md may well be a prompt.
    `(?:^(?i:${NOTES})|/${NOTES})${ENDING_OF_NOTES}`,
    "^(?:azure-pipelines\\.yml|bitbucket-pipelines\\.yml|Jenkinsfile)$",
    "(?:^|/)\\.(?:(?:github/(?:workflows|actions)|circleci|buildkite|changeset|vscode|idea|zed)/|(?:gitlab-ci\\.yml|travis\\.yml|editorconfig|gitignore|DS_Store|[^/]*\\.sw[po])$)",
  ].join("|"),
);

/** A project may keep data of its own in `labels/` too. */
export function isLabelFile(root: string, path: string): boolean {
  if (!path.startsWith("labels/") || !path.endsWith(".jsonl")) return false;
  try {
    return readFileSync(resolve(root, path)).includes('"locator"');
  } catch {
    return false;
  }
}

export function fromRoot(root: string, path: string): string {
  return relative(root, resolve(root, path)).replaceAll(sep, "/");
}

/** Gives the evals' and experiments' files to which a path belongs. Such a file itself belongs to nobody else. */
export type OwnersOf = (path: string) => string[] | undefined;

export function ownersIn(root: string): OwnersOf {
  const files = new Set([...discoverEvals(root), ...discoverExperiments(root)].map(({ file }) => file));
  const byPrefix = Map.groupBy(files, ownPrefix);
  return (path) => {
    if (!path.startsWith("evals/") && !path.startsWith("experiments/")) return undefined;
    if (files.has(path)) return [];
    const name = path.lastIndexOf("/");
    const owners = Array.from(path.matchAll(/[./]/g)).flatMap(({ 0: mark, index }) =>
      mark === "/" || index > name ? (byPrefix.get(path.slice(0, index + 1)) ?? []) : [],
    );
    return owners.length > 0 ? owners : undefined;
  };
}
