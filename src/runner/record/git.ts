import type { GitState } from "../../model/run.ts";
import { readLines } from "../../platform/lines.ts";
import { repositoryOf } from "../../project/root.ts";

/** Undefined outside a repository, before its first commit, or without git. */
export async function gitState(root: string): Promise<GitState | undefined> {
  if (!repositoryOf(root) || !Bun.which("git")) return undefined;
  const git = Bun.spawn(["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--no-ahead-behind"], {
    cwd: root,
    stderr: "ignore",
    timeout: 30_000,
  });
  let commit: string | undefined;
  let dirty = false;
  // A line for each changed file, of which there may be millions.
  await readLines(git.stdout, (line) => {
    if (line.startsWith("#")) commit ??= /^# branch\.oid ([0-9a-f]+)$/.exec(line)?.[1];
    else dirty = true;
  });
  return commit ? { commit, dirty } : undefined;
}
