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

const trimmed = (patterns: readonly string[]): string[] => patterns.map((pattern) => pattern.replace(/\/+$/, ""));

/** As in `.gitignore`: a pattern with no inner slash matches at any depth, and a folder stands for all that is in it. */
export function matcher(patterns: readonly string[]): (path: string) => boolean {
  const globs = trimmed(patterns).flatMap((pattern) => {
    const whole = pattern.includes("/") ? pattern.replace(/^\.?\//, "") : `**/${pattern}`;
    // A leading `!` would turn the whole glob round.
    return [whole, `${whole}/**`].map((glob) => new Bun.Glob(glob.replace(/^!/, "\\!")));
  });
  return (path) => globs.some((glob) => glob.match(path));
}

export function ignoreRules({ ignore = [], include = [] }: DiffOptions = {}): IgnoreRules {
  const ignored = trimmed([...USUALLY_IGNORED, ...ignore]);
  const named = include.flatMap((pattern) => pattern.split("/"));
  // Nothing is looked for inside an ignored folder that no `include` names.
  const pruned = ignored.filter((pattern) => /^[\w.*-]+$/.test(pattern) && !named.some(matcher([pattern])));
  const always = matcher([...pruned, `/${RESULTS_FOLDER}`]);
  const usually = matcher(ignored.filter((pattern) => !pruned.includes(pattern)));
  const included = matcher(include);
  return { pruned, ignores: (path) => always(path) || (usually(path) && !included(path)) };
}
