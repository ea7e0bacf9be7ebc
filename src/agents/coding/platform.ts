import { UserError } from "../../model/errors.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";

/** What kind of machine a sandbox is. */
export interface Platform {
  home: string;
  /** As npm names them. */
  os: "linux" | "darwin";
  cpu: "x64" | "arm64";
  musl: boolean;
  /** Those of the programs asked about that it lacks. */
  missing: string[];
}

const DETECT_SCRIPT = `
echo "$HOME"; uname -s; uname -m
if ldd --version 2>&1 | grep -q musl; then echo musl; else echo other; fi
for program; do command -v -- "$program" >/dev/null || echo "$program"; done`;

/** One command, since each costs Docker a tenth of a second. */
export async function detectPlatform(sandbox: Sandbox, programs: string[] = []): Promise<Platform> {
  const { stdout } = await sandbox.runCommand("sh", ["-c", DETECT_SCRIPT, "sh", ...programs], { check: true });
  const [home = "", system, processor = "", libc, ...missing] = stdout.trimEnd().split("\n");
  const cpu = /^(aarch|arm)64$/.test(processor) ? "arm64" : "x64";
  return { home, os: system === "Darwin" ? "darwin" : "linux", cpu, musl: libc === "musl", missing };
}

export function missingProgram(program: string, neededBy: string): UserError {
  return new UserError(`${neededBy} needs ${program}, which is not in the sandbox.`, {
    code: "missing-prerequisite",
    fix: "Use an image that has it, or install it in the sandbox's setup. A local sandbox sees only the system folders and its readOnly paths.",
  });
}
