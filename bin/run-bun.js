import { spawn } from "node:child_process";
import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";
import { dirname, join } from "node:path";

const require = createRequire(import.meta.url);
const windows = process.platform === "win32";

/** The `bun` package's install script moves the program out of a platform package, but npm may not have run it. */
function findBun() {
  const manifest = require.resolve
    .paths("bun")
    .map((folder) => join(folder, "bun/package.json"))
    .find((path) => existsSync(path));
  if (!manifest) return undefined;
  const candidates = [join(dirname(manifest), "bin/bun.exe")];
  for (const name of Object.keys(require(manifest).optionalDependencies)) {
    try {
      const folder = join(dirname(createRequire(realpathSync(manifest)).resolve(`${name}/package.json`)), "bin");
      candidates.push(...readdirSync(folder).map((file) => join(folder, file)));
    } catch {
      // It is for another platform.
    }
  }
  // Until that script runs, bin/bun.exe is a few lines of shell.
  return candidates.find((path) => statSync(path, { throwIfNoEntry: false })?.size > 2 ** 20);
}

/** Hands this process over to the pinned Bun. */
export function runBun(args) {
  const bun = findBun();
  if (!bun) {
    console.error(
      "error: The Bun runtime was not installed with niceeval.\nInstall it, with optional dependencies: npm install --include=optional",
    );
    process.exit(2);
  }
  if (process.execve && !windows) process.execve(bun, [bun, ...args], process.env);

  // In a process group of its own it hears each Ctrl-C once, through this process. Twice would skip the teardowns.
  const child = spawn(bun, args, {
    stdio: "inherit",
    detached: !windows,
    env: { ...process.env, BUN_FEATURE_FLAG_NO_ORPHANS: "1" },
  });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP", "SIGWINCH"]) {
    process.on(signal, () => windows || child.kill(signal));
  }
  child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
}
