import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { UserError } from "../model/errors.ts";

interface GitOptions {
  input?: string;
  env?: Record<string, string>;
  /** Exit codes other than 0 that are an answer, not a fault. */
  allow?: number[];
  /** What to do if it fails. */
  fix?: string;
}

export interface Repository {
  root: string;
  git(args: string[], options?: GitOptions): string;
}

const SETTINGS = [
  // Git would otherwise move a tier's own files along with a folder that was renamed below it.
  "merge.directoryRenames=false",
  "core.quotePath=false",
  "core.sparseCheckout=false",
].flatMap((setting) => ["-c", setting]);

function runGit(cwd: string, args: string[], { input, env, allow = [], fix }: GitOptions = {}): string {
  const { exitCode, stdout, stderr } = Bun.spawnSync(["git", ...SETTINGS, ...args], {
    cwd,
    // Without optional locks, `git status` leaves the index as it is.
    env: { ...process.env, GIT_OPTIONAL_LOCKS: "0", GIT_LITERAL_PATHSPECS: "1", ...env },
    stdin: input ? Buffer.from(input) : "ignore",
  });
  if (exitCode === 0 || allow.includes(exitCode)) return stdout.toString();
  throw new UserError(`git ${args[0]} failed: ${stderr.toString().trim()}`, { fix });
}

/** The git repository around the working directory. */
export function openRepository(): Repository {
  const version = Bun.which("git") ? /\d+\.\d+/.exec(runGit(".", ["version"]))?.[0] : undefined;
  if (!version || Bun.semver.order(`${version}.0`, "2.38.0") < 0) {
    throw new UserError(`tier-sync needs git 2.38 or later, and found ${version ?? "none"}.`, {
      fix: "Install a newer git: https://git-scm.com/downloads",
    });
  }
  const fix = "Change to the git repository that holds the tiers.";
  const root = runGit(".", ["rev-parse", "--show-toplevel"], { fix }).trimEnd();
  return { root, git: (args, options) => runGit(root, args, options) };
}

/** The items of git's `-z` output. */
export function items(output: string): string[] {
  return output.split("\0").filter(Boolean);
}

/** Gives `work` a git with an empty index of its own, so that the user's is left alone. */
export function withScratchIndex<T>(repo: Repository, work: (git: Repository["git"], folder: string) => T): T {
  const folder = mkdtempSync(join(tmpdir(), "niceeval-tier-"));
  const git: Repository["git"] = (args, options) =>
    repo.git(args, { ...options, env: { GIT_INDEX_FILE: join(folder, "index"), ...options?.env } });
  try {
    return work(git, folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
