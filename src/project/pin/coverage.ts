// Which files of a project a pin covers, and for whom.
import { relative, resolve, sep } from "node:path";
import { discoverEvals, discoverExperiments, ownPrefix } from "../load/discovery.ts";

/** Files that are known to change no result. */
export const IRRELEVANT = new RegExp(
  [
    "^labels/.*\\.jsonl$",
    "(?:^|/)(?:README|CHANGELOG|CHANGES)(?:(?:[._-][a-z]{2}(?:[_-]\\w+)?)?\\.(?:mdx?|markdown|txt|rst|adoc))?$",
    "^(?:azure-pipelines\\.yml|bitbucket-pipelines\\.yml|Jenkinsfile)$",
    "(?:^|/)\\.(?:(?:github/(?:workflows|actions)|circleci|buildkite|changeset|vscode|idea|zed)/|(?:gitlab-ci\\.yml|travis\\.yml|editorconfig|gitignore|DS_Store|[^/]*\\.sw[po])$)",
  ].join("|"),
  "i",
);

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
