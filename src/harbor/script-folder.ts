import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, posix, relative } from "node:path";
import ignore, { type Ignore } from "ignore";
import { projectPath } from "../project/call-site.ts";
import type { Entry } from "../sandbox/transfer.ts";
import { unsupported } from "./config.ts";

const IGNORE_FILE = ".harborignore";

/**
 * A task's `tests/` or `solution/`, as entries at `to`. What a `.harborignore` names stays out, a link gives what it
 * leads to, and `script` can be run.
 */
export function scriptFolder(taskFolder: string, from: string, to: string, script: string): Entry[] {
  const top = realpathSync(taskFolder);
  const entries: Entry[] = [];

  /** `trail` holds the folders on the way here, to which a link must not lead back. */
  function realPathOf(source: string, trail: string[]): string {
    const real = existsSync(source) ? realpathSync(source) : "";
    if (real.startsWith(`${top}/`) && !trail.includes(real)) return real;
    throw unsupported(`${projectPath(source)} is a link that does not lead to a file or folder of its task.`);
  }

  function visit(folder: string, path: string, outer: [string, Ignore][], trail: string[]): void {
    const file = join(folder, IGNORE_FILE);
    const own = existsSync(file) && ignore({ ignorecase: false }).add(readFileSync(file, "utf8"));
    const rules: [string, Ignore][] = own ? [...outer, [folder, own]] : outer;
    for (const name of readdirSync(folder).sort()) {
      const source = join(folder, name);
      const slash = statSync(source, { throwIfNoEntry: false })?.isDirectory() ? "/" : "";
      // The innermost file that has a rule for it decides.
      const verdicts = rules.map(([base, each]) => each.test(relative(base, source) + slash));
      if (name === IGNORE_FILE || verdicts.findLast(({ ignored, unignored }) => ignored || unignored)?.ignored)
        continue;

      const real = realPathOf(source, trail);
      const stats = statSync(real);
      const inside = posix.join(path, name);
      const mode = inside === posix.join(to, script) ? 0o755 : stats.mode & 0o777;
      if (stats.isFile()) entries.push({ type: "file", path: inside, mode, source, size: stats.size });
      if (!stats.isDirectory()) continue;
      entries.push({ type: "directory", path: inside, mode });
      visit(source, inside, rules, [...trail, real]);
    }
  }

  visit(from, to, [], [realPathOf(from, [])]);
  return entries;
}
