import { expect } from "bun:test";
import { project } from "../support/project.ts";

export const lines = (changes = {}) =>
  `${Array.from({ length: 20 }, (_, index) => changes[index + 1] ?? `line ${index + 1}`).join("\n")}\n`;

/** A git repository with no identity configured. */
export function repository(files = {}) {
  const p = project({ ".gitignore": ".home/\nnode_modules/\n*.local\n", ...files });
  function git(...args) {
    const identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"];
    const result = Bun.spawnSync(["git", ...identity, ...args], { cwd: p.root, env: { PATH: process.env.PATH } });
    if (result.exitCode !== 0) throw new Error(`git ${args.join(" ")}: ${result.stderr}${result.stdout}`);
    return result.stdout.toString().trim();
  }
  function commit(more = {}) {
    p.write(more);
    git("add", "-A");
    git("commit", "-qm", "change", "--allow-empty");
  }
  /** Runs `tier-sync`, expects the exit code, and gives all that it printed. */
  async function tier(code, ...args) {
    const result = await p.run(["tier-sync", ...args]);
    expect(result).toMatchObject({ code });
    expect(result.stderr).not.toContain("a fault of its own");
    return result.stdout + result.stderr;
  }
  git("init", "-q", "-b", "main");
  return { ...p, git, commit, tier, status: () => git("status", "--porcelain") };
}

/** `origin/shop` with these files and `count` tiers above it, each with a file of its own. */
export async function tiers(files = {}, count = 1) {
  const inOrigin = Object.entries({ "app.txt": lines(), ...files }).map(([path, text]) => [
    `origin/shop/${path}`,
    text,
  ]);
  const repo = repository(Object.fromEntries(inOrigin));
  repo.commit();
  for (let n = 1; n <= count; n++) {
    await repo.tier(0, "add", n === 1 ? "origin/shop" : `tier${n - 1}/shop`, `tier${n}/shop`);
    repo.commit({ [`tier${n}/shop/own${n}.txt`]: `only in tier ${n}\n` });
  }
  return repo;
}
