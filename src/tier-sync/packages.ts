import { existsSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";

const NODE = ["package.json", "pnpm-workspace.yaml"];

/** Each lockfile, the manifests that it follows, and the command that brings it up to date. */
const LOCKFILES: Record<string, [manifests: string[], command: string]> = {
  "bun.lock": [NODE, "bun install"],
  "bun.lockb": [NODE, "bun install"],
  "pnpm-lock.yaml": [NODE, "pnpm install --no-frozen-lockfile"],
  "yarn.lock": [NODE, "yarn install"],
  "package-lock.json": [NODE, "npm install"],
  "npm-shrinkwrap.json": [NODE, "npm install"],
  "uv.lock": [["pyproject.toml"], "uv lock"],
  "poetry.lock": [["pyproject.toml"], "poetry lock"],
  "Cargo.lock": [["Cargo.toml"], "cargo update --workspace"],
  "go.sum": [["go.mod"], "go mod tidy"],
  "Gemfile.lock": [["Gemfile"], "bundle install"],
};

export interface Install {
  /** Relative to the repository root. */
  folder: string;
  command: string;
}

export function isLockfile(path: string): boolean {
  return Object.hasOwn(LOCKFILES, posix.basename(path));
}

function commandIn(folder: string, manifest: string): string | undefined {
  const candidates = Object.entries(LOCKFILES).filter(([, [manifests]]) => manifests.includes(manifest));
  const locked = candidates.find(([lockfile]) => existsSync(join(folder, lockfile)));
  const packageJson = join(folder, "package.json");
  if (locked || !existsSync(packageJson)) return locked?.[1][1];
  const declared = /"packageManager"\s*:\s*"(\w+)@/.exec(readFileSync(packageJson, "utf8"))?.[1];
  return candidates.map(([, [, command]]) => command).find((command) => command.startsWith(`${declared} `));
}

/** What to run after these paths of a tier changed: for each manifest, the nearest package manager within the tier. */
export function installsFor(root: string, tier: string, changed: readonly string[]): Install[] {
  const installs = new Map<string, Install>();
  for (const path of changed) {
    for (let inner = path; inner !== "."; ) {
      inner = posix.dirname(inner);
      const folder = posix.join(tier, inner);
      const command = commandIn(join(root, folder), posix.basename(path));
      if (!command) continue;
      installs.set(`${folder} ${command}`, { folder, command });
      break;
    }
  }
  return [...installs.values()];
}

/** Runs the package manager with its output on stderr. Returns why it failed, if it did. */
export function runInstall(root: string, { folder, command }: Install): string | undefined {
  const words = command.split(" ");
  if (!Bun.which(words[0] ?? "")) return `${words[0]} is not installed`;
  const { exitCode } = Bun.spawnSync(words, { cwd: join(root, folder), stdio: ["ignore", 2, 2] });
  return exitCode === 0 ? undefined : `it exited with ${exitCode}`;
}
