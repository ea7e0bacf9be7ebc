import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { UserError } from "../../model/errors.ts";
import { cacheFolder, isWithin, TOOLS_MOUNT, toolsFolder } from "../folders.ts";

const SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix"];
const STANDARD_PATH = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];
export const INSIDE = { workspace: "/workspace", home: "/home/sandbox", tmp: "/tmp" } as const;
export const ACCOUNTS = {
  passwd: `root:x:0:0::/root:/bin/sh\nsandbox:x:1000:1000::${INSIDE.home}:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n`,
  group: "root:x:0:\nsandbox:x:1000:\nnogroup:x:65534:\n",
} as const;

export interface BwrapSettings {
  /** Absolute. */
  readOnly: string[];
  project: string;
}

function noBubblewrap(reason: string): UserError {
  return new UserError(`localSandbox needs bubblewrap, ${reason}`, {
    code: "missing-prerequisite",
    fix:
      "On Linux, install it (apt-get install bubblewrap) and allow unprivileged user namespaces. Elsewhere, use " +
      'dockerSandbox(). localSandbox({ isolation: "none" }) runs commands directly on this machine, with all your rights.',
  });
}

const APPARMOR_SWITCH = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

/** `said` is what bubblewrap printed. `restricted` is whether AppArmor keeps user namespaces from ordinary programs. */
export function cannotRun(
  said: string,
  restricted: boolean = existsSync(APPARMOR_SWITCH) && readFileSync(APPARMOR_SWITCH, "utf8").trim() === "1",
): UserError {
  if (!restricted || !/permi/i.test(said)) return noBubblewrap(`which cannot run here: ${said}`);
  const profile = `profile bwrap ${realpathSync(findBubblewrap())} flags=(unconfined) { userns, }`;
  return new UserError(`AppArmor keeps bubblewrap from running here, as it does on Ubuntu 24.04 and later: ${said}`, {
    code: "missing-prerequisite",
    fix:
      `Allow it once:\n  echo 'abi <abi/4.0>, ${profile}' | sudo tee /etc/apparmor.d/bwrap\n` +
      "  sudo apparmor_parser -r /etc/apparmor.d/bwrap\n" +
      "On a CI runner this does too: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0\n" +
      "dockerSandbox() needs neither.",
  });
}

let program: string | null | undefined;

function findBubblewrap(): string {
  program ??= Bun.which("bwrap", { PATH: process.env.PATH ?? "" });
  if (!program) throw noBubblewrap("and there is no bwrap on the PATH.");
  return program;
}

/** The host's PATH, as far as it can be seen from inside. */
export function visiblePath({ readOnly, project }: BwrapSettings): string {
  const hidden = privateFolders(project);
  const seen = (folder: string): boolean =>
    readOnly.some((shown) => isWithin(folder, shown)) ||
    (SYSTEM.some((shown) => isWithin(folder, shown)) && !hidden.some((own) => isWithin(folder, own)));
  return [...new Set([...(process.env.PATH ?? "").split(":").filter(seen), ...STANDARD_PATH])].join(":");
}

/**
 * The command line that enters a sandbox whose files are in `folder`, without the program to run. `own` maps more
 * paths inside to the host's, which are shown read-only. It describes the sandbox on descriptor 3.
 */
export function bubblewrap(
  folder: string,
  bwrap: BwrapSettings,
  hostNetwork: boolean,
  own: Record<string, string> = {},
): string[] {
  const { readOnly, project } = bwrap;
  systemMounts ??= SYSTEM.filter((path) => existsSync(path))
    .flatMap(systemMount)
    .concat(resolver(), rootSecrets());
  const bind = (option: string, from: string, to: string): string[] => [option, from, to];
  const shown = [...SYSTEM, ...readOnly];
  const mounts = { [TOOLS_MOUNT]: toolsFolder(), ...own };
  // Mounts go from the outside in, so that a private folder is hidden in a shown one and can show one of its own.
  const nested = [
    ...readOnly.map((path) => ({ path, args: bind("--ro-bind", path, path) })),
    ...privateFolders(project)
      .filter((path) => !shown.includes(path) && shown.some((outer) => isWithin(path, outer)))
      .map((path) => ({ path, args: ["--tmpfs", path] })),
  ].sort((a, b) => a.path.length - b.path.length);
  return [
    findBubblewrap(),
    ...["--unshare-all", "--unshare-user", ...(hostNetwork ? ["--share-net"] : []), "--info-fd", "3"],
    ...["--uid", "1000", "--gid", "1000", "--cap-drop", "ALL", "--die-with-parent"],
    ...["--proc", "/proc", "--dev", "/dev"],
    ...systemMounts,
    ...Object.keys(ACCOUNTS).flatMap((name) => bind("--ro-bind", join(folder, name), `/etc/${name}`)),
    ...Object.entries(INSIDE).flatMap(([name, path]) => bind("--bind", join(folder, name), path)),
    ...nested.flatMap(({ args }) => args),
    ...Object.entries(mounts).flatMap(([to, from]) => bind("--ro-bind", from, to)),
    ...["--remount-ro", "/"],
  ];
}

let systemMounts: string[] | undefined;

const hiddenByProject = new Map<string, string[]>();

function privateFolders(project: string): string[] {
  return hiddenByProject.getOrInsertComputed(project, () => {
    // This makes the cache folder, which must be there to be hidden.
    toolsFolder();
    return [project, homedir(), cacheFolder(), tmpdir()]
      .filter((path) => path !== "/" && existsSync(path))
      .map((path) => realpathSync(path));
  });
}

function systemMount(path: string): string[] {
  return lstatSync(path).isSymbolicLink() ? ["--symlink", readlinkSync(path), path] : ["--ro-bind", path, path];
}

/** With systemd, the DNS settings are a link into /run. */
function resolver(): string[] {
  const path = existsSync("/etc/resolv.conf") ? realpathSync("/etc/resolv.conf") : "/etc";
  return isWithin(path, "/etc") ? [] : ["--ro-bind", path, path];
}

/** Under root, the sandbox's user owns the system's files, so those that others may not read are covered. */
function rootSecrets(folder = "/etc"): string[] {
  if (process.getuid?.() !== 0) return [];
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isSymbolicLink()) return [];
    if (statSync(path).mode & 0o004) return entry.isDirectory() ? rootSecrets(path) : [];
    return entry.isDirectory() ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path];
  });
}
