import { readFileSync, readlinkSync } from "node:fs";
import { posix } from "node:path";
import type Docker from "dockerode";
import { messageOf, UserError } from "../../model/errors.ts";
import type { Machine, MachineRequest } from "../driver.ts";
import { isRootUser } from "../fields.ts";
import { projectFolder, TOOLS_MOUNT, toolsFolder } from "../folders.ts";
import { expectSuccess, quote, runAsRoot, toRaw } from "../script.ts";
import { attach, createContainer, type Engine } from "./engine.ts";
import { runEntrypoint } from "./entrypoint.ts";
import { converse, envList, exec, scriptRunner } from "./exec.ts";
import { ensureImage, type Image } from "./image.ts";

export interface ContainerSettings {
  user?: string;
  workdir?: string;
  env?: Record<string, string>;
  entrypoint?: boolean;
  cpus?: number;
  memoryMb?: number;
}

/** What a Compose file adds to the sandbox's own container. */
export interface Additions {
  options: Docker.ContainerCreateOptions;
  /** Called between its creation and its start. */
  created(container: Docker.Container): Promise<void>;
}

export const labelsOf = (id: string): Record<string, string> => ({
  "niceeval.sandbox": id,
  "niceeval.project": projectFolder,
});

export function limitsOf({ cpus, memoryMb }: ContainerSettings): Docker.HostConfig {
  const memory = memoryMb && Math.round(memoryMb * 2 ** 20);
  return { ...(cpus && { NanoCpus: Math.round(cpus * 1e9) }), ...(memory && { Memory: memory, MemorySwap: memory }) };
}

/**
 * The container's own process is a root shell that reads from us. It runs niceeval's scripts for far less than an
 * exec costs, and it ends when this process does, however that happens, and takes the container with it.
 */
export async function startContainer(
  engine: Engine,
  image: Image,
  settings: ContainerSettings,
  request: MachineRequest,
  additions?: Additions,
): Promise<Machine> {
  const { docker, isLocal } = engine;
  const { id, keepable, network } = request;
  const { user, workdir } = placeOf(image, settings);
  const added = additions?.options;
  const container = await createContainer(docker, {
    Hostname: network === "host" ? undefined : "sandbox",
    ...added,
    name: id,
    Image: image.id,
    Entrypoint: ["sh"],
    Cmd: [],
    User: "0:0",
    WorkingDir: "/",
    Env: envList(settings.env),
    OpenStdin: true,
    StdinOnce: true,
    Tty: false,
    Healthcheck: { Test: ["NONE"] },
    Labels: { ...labelsOf(id), "niceeval.user": user, "niceeval.workdir": workdir },
    HostConfig: {
      NetworkMode: network === "host" ? "host" : "none",
      ...added?.HostConfig,
      ...limitsOf(settings),
      Init: true,
      AutoRemove: !keepable,
      LogConfig: { Type: "none", Config: {} },
      Binds: isLocal ? [`${toolsFolder()}:${TOOLS_MOUNT}:ro`] : [],
    },
  }).catch((error) => Promise.reject(notStarted(image, error, "Check the sandbox's limits against the engine's.")));
  const [shell] = await Promise.all([attach(docker, container), additions?.created(container)]).catch((error) =>
    Promise.reject(notStarted(image, error, "See the engine's own log.")),
  );
  /** An image that was made for root may set HOME to root's. */
  const homes = new Map<string, { HOME: string }>();
  const users = {
    current: user,
    async use(given: string) {
      const name = byNumber(given);
      const found = await runAsRoot(
        machine,
        `set -e; name=${quote(name.split(":")[0] ?? "")}\n${READ_ACCOUNT}\n${PRINT_HOME}`,
      );
      machine.home =
        homes.get(name)?.HOME ??
        (settings.env?.HOME || image.home || expectSuccess(found, `find the user ${name}`).stdout.toString().trim());
      users.current = name;
    },
  };
  const machine: Machine = {
    ...machineIn(engine, container, network !== "host"),
    workdir,
    users,
    localNames: added?.Hostname ? [added.Hostname] : ["sandbox"],
    // No snapshot holds what `prepare` did to a running program.
    snapshotFolders: settings.entrypoint ? undefined : ["/"],
    runAsRoot: scriptRunner(shell),
    exec({ root, user = users.current, ...command }) {
      const who = root ? "0:0" : byNumber(user);
      return exec(container, who, { ...command, env: { ...homes.get(who), ...command.env } });
    },
    stop: () => (keepable ? container.kill().catch(() => {}) : Promise.resolve()).finally(() => shell.destroy()),
    async start(variables) {
      if (settings.entrypoint) await runEntrypoint(container, image, undefined, variables, machine.workdir);
    },
  };
  try {
    await container.start();
    const script = firstScript(
      user,
      workdir,
      settings.user === undefined,
      Boolean(added?.HostConfig?.NetworkMode) || network === "host",
    );
    const { stdout } = expectSuccess(await runAsRoot(machine, toRaw(script)), "set up the container's user");
    const [home = "/", realWorkdir = workdir] = stdout.toString().split("\n");
    const isOurs = settings.user === undefined && user !== image.user && !settings.env?.HOME;
    if (isOurs) homes.set(user, { HOME: home });
    return Object.assign(machine, {
      workdir: realWorkdir,
      home: isOurs ? home : settings.env?.HOME || image.home || home,
    });
  } catch (error) {
    shell.destroy();
    const fix =
      "A sandbox's image needs sh, tar, find, xargs, grep and the core utilities, for this machine's architecture.";
    throw notStarted(
      image,
      error,
      /no user/.test(messageOf(error)) ? "Add the user to the image, or name another." : fix,
    );
  }
}

const notStarted = (image: Image, error: unknown, fix: string): UserError =>
  new UserError(`Could not start a container from ${image.id.slice(0, 19)}: ${messageOf(error)}`, {
    code: "sandbox-image",
    fix,
  });

/** Root needs no account, which an image may lack. */
const byNumber = (user: string): string => user.replace(/(?<=^|:)root(?=:|$)/g, "0");

function placeOf(image: Image, settings: ContainerSettings): { user: string; workdir: string } {
  const given = settings.workdir ?? image.workingDir;
  const workdir = posix.resolve("/", given);
  if (settings.user === "image") return { user: byNumber(image.user || "root"), workdir };
  // The workspace is handed to the user, which must not be done with the whole image.
  const needsOwn = workdir === "/" && !(settings.user && settings.workdir);
  const user = byNumber(settings.user ?? (isRootUser(image.user) ? "1000:1000" : image.user));
  return { user, workdir: needsOwn ? "/workspace" : workdir };
}

const FIND_ACCOUNT = 'grep -E "^$name:|^[^:]*:[^:]*:$name:" /etc/passwd 2>/dev/null';
const READ_ACCOUNT = `IFS=: read -r _ _ uid gid _ home _ <<END
$(${FIND_ACCOUNT})
END
case $uid:$name in :*[!0-9]*) echo "there is no user $name." >&2; exit 1 ;; esac`;
const PRINT_HOME = `echo "\${home:-/}"`;

/**
 * Prints the user's home, and the workspace's path without links. With `adopts`, the user is also given an account, a home
 * and the workspace. Otherwise only a workspace that the image lacks is made.
 */
function firstScript(user: string, workdir: string, adopts: boolean, hasOwnName: boolean): string {
  const account = `: >>/etc/passwd; : >>/etc/group; chmod 1777 /tmp
case $name in *[!0-9]*) new=$name:x:1000:1000 ;; *) new=sandbox:x:$name:$name ;; esac
${FIND_ACCOUNT} >/dev/null || echo "$new::/home/sandbox:/bin/sh" >>/etc/passwd
case $user in *:*[!0-9]*) grep -q "^$group:" /etc/group || echo "$group:x:1000:" >>/etc/group ;; esac`;
  const handOver = `mkdir -p "$home"; chown "$uid:$gid" "$home"
find . -xdev ! -user "$uid" -exec chown -h "$uid:$gid" {} +
while cd .. && [ "$PWD" != / ]; do chmod a+x .; done`;
  // With no network the engine gives the host name no address, which sudo and Java need. Under another name, the shell
  // outlives a `pkill sh` by root.
  return `set -e; user=${quote(user)}; name=\${user%%:*}; group=\${user#*:}; workdir=${quote(workdir)}
printf init 2>/dev/null >/proc/$$/comm || :
${hasOwnName ? "" : "read -r self </proc/sys/kernel/hostname && echo 127.0.1.1 $self 2>/dev/null >>/etc/hosts || :"}
[ -d /etc ] || mkdir /etc; [ -d /tmp ] || mkdir -m 1777 /tmp
${adopts ? account : ""}
${READ_ACCOUNT}
${PRINT_HOME}
[ -d "$workdir" ] || { mkdir -p "$workdir"; chown "\${uid:-$name}\${gid:+:$gid}" "$workdir"; }
cd -P "$workdir"; pwd -P
${adopts ? handOver : ""}`;
}

const BOOT_ID = "/proc/sys/kernel/random/boot_id";
const NODE_IMAGE = { type: "image", image: "node:24-slim" } as const;

/** What a container's network needs of it. `closed` says that it has no route out. */
export function machineIn(engine: Engine, container: Docker.Container, closed: boolean): Machine {
  const { docker, isLocal } = engine;
  return {
    workdir: "/",
    toolsDir: isLocal ? TOOLS_MOUNT : undefined,
    reach: closed ? "none" : undefined,
    exec: ({ root, ...command }) => exec(container, "0:0", command),
    async hostPid() {
      if (!isLocal || process.platform !== "linux") return undefined;
      const { Pid } = (await container.inspect()).State;
      try {
        const expected = `${readFileSync(BOOT_ID, "utf8")}${readlinkSync(`/proc/${Pid}/ns/net`)}\n`;
        // The engine may count processes in a virtual machine, or outside the container that niceeval runs in.
        const { stdout } = await runAsRoot(this, `cat ${BOOT_ID}; exec readlink /proc/self/ns/net`);
        return stdout.toString() === expected ? Pid : undefined;
      } catch {
        // It belongs to root, and this process does not.
        return undefined;
      }
    },
    async nodeBeside(args, command) {
      const image = await ensureImage(engine, NODE_IMAGE, { progress() {}, signal: new AbortController().signal });
      const beside = await createContainer(docker, {
        Image: image.id,
        Entrypoint: ["node"],
        Cmd: args,
        Env: envList(command.env),
        OpenStdin: true,
        StdinOnce: true,
        Labels: labelsOf(container.id),
        HostConfig: {
          AutoRemove: true,
          NetworkMode: `container:${container.id}`,
          LogConfig: { Type: "none", Config: {} },
        },
      });
      const stream = await attach(docker, beside);
      await beside.start();
      await converse(stream, command);
      return 0;
    },
  };
}
