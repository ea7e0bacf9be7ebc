import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { UserError } from "../model/errors.ts";
import { contentHash } from "../model/hash.ts";
import { parse, strict } from "../model/parse.ts";
import type { Machine } from "./driver.ts";
import { cacheFolder, createWhole, removeFolder } from "./folders.ts";
import { oneAtATime, type TaskQueue } from "./one-at-a-time.ts";
import { hostEntries, upload } from "./transfer.ts";

const sourceSchema = strict({
  repo: z.string().min(1),
  commit: z.string().regex(/^\w[\w.+/@-]*$/, "expected a commit hash or a tag"),
});

/** One at a time for each repository, so that attempts which start together fetch it once. */
const queues = new Map<string, TaskQueue>();

export async function checkout(
  machine: Machine,
  source: { repo: string; commit: string },
  resolve: (path: string) => string,
  signal: AbortSignal,
): Promise<void> {
  const { repo, commit } = parse(sourceSchema, source, "checkout");
  const url = /^[^/]+:/.test(repo) ? repo : resolve(repo);
  const enqueue = queues.getOrInsertComputed(url, oneAtATime);
  const folder = await enqueue(() => cachedCheckout(url, commit, signal));
  await upload(machine, hostEntries(folder, machine.workdir));
}

/** A folder with the commit checked out. Its `.git` was only ever given that commit and its ancestors. */
async function cachedCheckout(url: string, commit: string, signal: AbortSignal): Promise<string> {
  const cache = join(cacheFolder(), "repos", `r${contentHash(url)}`);
  const tree = join(cache, `c${contentHash(commit)}`);
  if (existsSync(tree)) return tree;

  const git = async (folder: string, ...args: string[]): Promise<string> => {
    if (!Bun.which("git")) {
      throw new UserError("checkout needs git on this machine.", { code: "missing-prerequisite", fix: "Install git." });
    }
    // Under a git hook, these would point every command at the project's own repository.
    const { GIT_DIR, GIT_WORK_TREE, GIT_INDEX_FILE, ...env } = process.env;
    const child = Bun.spawn(
      ["git", "-c", "core.autocrlf=false", "-c", "core.hooksPath=/dev/null", "-c", "gc.auto=0", ...args],
      {
        cwd: folder,
        env: { ...env, GIT_TERMINAL_PROMPT: "0" },
        stderr: "pipe",
        signal,
      },
    );
    const [code, stdout, stderr] = await Promise.all([child.exited, child.stdout.text(), child.stderr.text()]);
    signal.throwIfAborted();
    if (code === 0) return stdout.trim();
    throw new UserError(
      `Could not check out ${commit} of ${url}: ${stderr.trim() || "there is no such commit or tag."}`,
      {
        code: "checkout",
        fix: `Name a commit by its hash, or a tag: a branch would move between runs. To list them: git ls-remote ${url}`,
      },
    );
  };

  const store = join(cache, "objects.git");
  if (!existsSync(store)) await createWhole(store, (draft) => git(cache, "init", "-q", "--bare", draft));
  const find = (): Promise<string> => {
    const name = /^[0-9a-f]{7,64}$/i.test(commit) ? commit : `refs/tags/${commit}`;
    return git(store, "rev-parse", "-q", "--verify", `${name}^{commit}`);
  };
  const fetch = (...refs: string[]): Promise<string> => git(store, "fetch", "-q", "--", url, ...refs).then(find);
  const hash = await find()
    // A whole hash can be fetched alone, even one that only a pull request holds.
    .catch(() => fetch(`${commit}:refs/wanted/${commit}`))
    .catch(() => fetch("+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"));

  await createWhole(tree, async (draft) => {
    mkdirSync(draft);
    await git(draft, "init", "-q", "--template=", "--initial-branch=main");
    await git(draft, "-c", "fetch.unpackLimit=1", "fetch", "-q", "--no-tags", "--update-shallow", store, hash);
    await git(draft, "reset", "-q", "--hard", hash);
    rmSync(join(draft, ".git/FETCH_HEAD"));
    await removeFolder(join(draft, ".git/logs"));
  });
  return tree;
}
