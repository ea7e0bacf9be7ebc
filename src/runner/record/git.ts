import type { GitState } from "../../model/run.ts";
import { repositoryOf } from "../../project/root.ts";

/** Undefined outside a repository, before its first commit, or without git. */
export async function gitState(root: string): Promise<GitState | undefined> {
  if (!repositoryOf(root) || !Bun.which("git")) return undefined;
  const git = Bun.spawn(["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--no-ahead-behind"], {
    cwd: root,
    stderr: "ignore",
    timeout: 30_000,
  });
  const status = await git.stdout.text();
  const commit = /^# branch\.oid ([0-9a-f]+)$/m.exec(status)?.[1];
  return commit ? { commit, dirty: /^[^#]/m.test(status) } : undefined;
}
