import { matcher } from "../globs.ts";

export const RESULTS_FOLDER = "__niceeval__";
const USUALLY_IGNORED = [".git", "node_modules", ".venv", "__pycache__"];

export interface DiffOptions {
  ignore?: readonly string[];
  include?: readonly string[];
}

export interface IgnoreRules {
  /** Patterns for names that need not even be listed. */
  pruned: string[];
  /** `path` is relative to the workspace. */
  ignores(path: string): boolean;
}

export function ignoreRules({ ignore = [], include = [] }: DiffOptions = {}): IgnoreRules {
  const ignored = [...USUALLY_IGNORED, ...ignore].map((pattern) => pattern.replace(/\/+$/, ""));
  const named = include.flatMap((pattern) => pattern.split("/"));
  // Nothing is looked for inside an ignored folder that no `include` names.
  const pruned = ignored.filter((pattern) => /^[\w.*-]+$/.test(pattern) && !named.some(matcher([pattern])));
  const always = matcher([...pruned, `/${RESULTS_FOLDER}`]);
  const usually = matcher(ignored.filter((pattern) => !pruned.includes(pattern)));
  const included = matcher(include);
  return { pruned, ignores: (path) => always(path) || (usually(path) && !included(path)) };
}
