import { existsSync, realpathSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { UserError } from "../../model/errors.ts";
import type { HookContext } from "../../model/hooks.ts";
import { cacheFolder, removeFolder } from "../../sandbox/folders.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { shareFromHost } from "../../sandbox/tools.ts";
import type { InstallContext } from "./cli.ts";
import { installedOnce, notInstalled } from "./installs.ts";
import { isExactVersion } from "./options.ts";
import type { Platform } from "./platform.ts";

/** Where npm keeps a CLI's build for one kind of machine. */
export interface NpmBuild {
  /** The package that people install. */
  main: string;
  /** The package that holds the program, by its folder's name in `node_modules`. */
  name: string;
  /** What to ask the registry for, when it is not `name` at the same version. */
  spec?(version: string): string;
  /** The program's path in that package. */
  program: string;
}

/** Gives the program's path inside the sandbox: the user's `executable`, or else a build from npm. */
export async function npmProgram(
  build: NpmBuild,
  { sandbox, platform, ctx, files, version }: InstallContext,
): Promise<string> {
  if (files.executable) return shareProgram(sandbox, behindLauncher(files.executable, build));
  const exact = await exactVersion(build.main, version);
  const modules = await installOnHost(build.name, build.spec?.(exact) ?? exact, platform, ctx);
  return shareProgram(sandbox, join(modules, build.name, build.program));
}

/** Gives the path inside the sandbox of a command from any package, which may need the packages beside it. */
export async function npmCommand(
  sandbox: Sandbox,
  platform: Platform,
  command: string,
  npmPackage: string,
  ctx?: Pick<HookContext, "progress">,
): Promise<string> {
  const [, name = npmPackage, version = "latest"] = /^(.[^@]*)@(.+)$/.exec(npmPackage) ?? [];
  const modules = await installOnHost(name, await exactVersion(name, version), platform, ctx);
  const link = join(modules, ".bin", command);
  if (existsSync(link))
    return join(await shareFromHost(sandbox, modules), relative(realpathSync(modules), realpathSync(link)));
  throw new UserError(`${npmPackage} has no command named ${command}.`, { fix: "Look at `bin` in its package.json." });
}

/** What npm puts on the PATH only starts the real program, which lies in another package. */
function behindLauncher(executable: string, { main, name, program }: NpmBuild): string {
  if (!executable.includes(`/node_modules/${main}/`)) return executable;
  for (let folder = dirname(executable); folder !== "/"; folder = dirname(folder)) {
    const candidate = join(folder, "node_modules", name, program);
    if (existsSync(candidate)) return candidate;
  }
  return executable;
}

/** A program in a package needs the files around it. */
export async function shareProgram(sandbox: Sandbox, program: string): Promise<string> {
  const [npmPackage] = /^.*\/node_modules\/(@[^/]+\/)?[^/]+(?=\/)/.exec(program) ?? [];
  const standalone = dirname(dirname(program));
  const whole = npmPackage ?? (existsSync(join(standalone, "codex-package.json")) ? standalone : program);
  return join(await shareFromHost(sandbox, whole), relative(whole, program));
}

const resolved = new Map<string, Promise<string>>();

/** Asked once, so that every attempt of an invocation gets the same release. */
async function exactVersion(name: string, version: string): Promise<string> {
  if (isExactVersion(version)) return version;
  const wanted = `${name}@${version}`;
  return resolved.getOrInsertComputed(wanted, () =>
    bun(wanted, ["info", wanted, "version"], join(cacheFolder(), "npm")),
  );
}

/** Installs a package on the host, built for `platform`, and gives its `node_modules`. */
async function installOnHost(
  name: string,
  spec: string,
  { os, cpu }: Platform,
  ctx?: Pick<HookContext, "progress">,
): Promise<string> {
  const wanted = `${name}@${spec}`;
  const folder = await installedOnce(`${wanted}-${os}-${cpu}`, wanted, ctx, async (draft) => {
    const flags = ["--no-save", "--ignore-scripts", "--linker=hoisted", `--os=${os}`, `--cpu=${cpu}`];
    await bun(wanted, ["add", ...flags, wanted], draft);
    await removeFolder(join(draft, DOWNLOADS));
  });
  return join(folder, "node_modules");
}

const DOWNLOADS = ".downloads";

/** The binary is also Bun's package manager, so the host needs no npm. */
async function bun(wanted: string, args: string[], folder: string): Promise<string> {
  if (!existsSync(join(folder, "package.json"))) await Bun.write(join(folder, "package.json"), "{}");
  const child = Bun.spawn([process.execPath, ...args], {
    cwd: folder,
    env: {
      ...process.env,
      BUN_BE_BUN: "1",
      BUN_OPTIONS: "",
      BUN_INSTALL_CACHE_DIR: join(folder, DOWNLOADS),
      NO_COLOR: "1",
    },
    stderr: "pipe",
  });
  const [code, stdout, stderr] = await Promise.all([child.exited, child.stdout.text(), child.stderr.text()]);
  if (code === 0) return stdout.trim();
  const fix =
    "Check the version, and that the npm registry can be reached: ~/.npmrc and NPM_CONFIG_REGISTRY are honoured.";
  throw notInstalled(wanted, stderr.slice(Math.max(0, stderr.search(/^error/m))), fix);
}
