import { join } from "node:path";
import { repository } from "./project.ts";

/** Runs tsc in a folder, and gives the errors that it prints. */
export async function tsc(cwd, ...args) {
  const compiler = join(repository, "node_modules/typescript/bin/tsc");
  const child = Bun.spawn([process.execPath, `--config=${join(repository, "bunfig.toml")}`, compiler, ...args], {
    cwd,
    stdout: "pipe",
  });
  const printed = await child.stdout.text();
  return printed || ((await child.exited) === 0 ? "" : "tsc failed");
}
