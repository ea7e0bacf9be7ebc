import type { Duplex } from "node:stream";
import type Docker from "dockerode";
import { messageOf, UserError } from "../../model/errors.ts";
import type { Address, Driver, ExecRequest, Machine, MachineRequest, Output } from "../driver.ts";
import { projectFolder, TOOLS_MOUNT, toolsFolder } from "../folders.ts";
import { printTrailers, untilTrailer } from "../output.ts";
import { expectSuccess, quote, runAsRoot, toRaw } from "../script.ts";
import { demultiplex, engineAt, exitCodeOf, statusOf } from "./engine.ts";
import { ensureImage, type Image, type ImageSource } from "./image.ts";

export interface DockerSettings {
  source(environment: string | undefined): ImageSource;
  network: boolean;
  cpus: number | undefined;
  memoryMb: number | undefined;
}

const currentHost = (): string => process.env.DOCKER_HOST ?? "";

export async function imageFor(source: ImageSource, progress: (message: string) => void = () => {}): Promise<Image> {
  return ensureImage(await engineAt(currentHost()), source, progress);
}

export function dockerDriver(settings: DockerSettings): Driver {
  const host = currentHost();
  return {
    ...driverAt({ driver: "docker", host }),
    keepsSpare: true,
    async create(request) {
      const image = await imageFor(settings.source(request.environment), request.progress);
      request.signal.throwIfAborted();
      return start(await engineAt(host), image, settings, request, /^(unix:|$)/.test(host));
    },
  };
}

export function driverAt(address: Address): Omit<Driver, "create"> {
  const containerOf = async (id: string): Promise<Docker.Container> =>
    (await engineAt(address.host ?? "")).getContainer(id);
  return {
    address,
    async destroy(id) {
      const container = await containerOf(id);
      await container.remove({ force: true, v: true }).catch(async (error) => {
        // It is removing itself, which can only be waited for.
        if (statusOf(error) === 409) await container.wait({ condition: "removed" }).catch(() => {});
        else if (statusOf(error) !== 404) throw error;
      });
    },
    enter: async (id, argv) => (await import("./enter.ts")).enter(await containerOf(id), argv),
  };
}

/**
 * The container's own process is a root shell that reads from us. It runs niceeval's scripts for far less than an
 * exec costs, and it ends when this process does, however that happens, and takes the container with it.
 */
async function start(
  docker: Docker,
  image: Image,
  { network, cpus, memoryMb }: DockerSettings,
  { id, keepable }: MachineRequest,
  mounts: boolean,
): Promise<Machine> {
  const workdir = image.workingDir.replace(/\/+$/, "") || "/workspace";
  const user = /^(root|0|)(:|$)/.test(image.user) ? "1000:1000" : image.user;
  const memory = memoryMb && Math.round(memoryMb * 2 ** 20);
  const container = await docker.createContainer({
    name: id,
    Image: image.id,
    Entrypoint: ["sh"],
    Cmd: [],
    User: "0:0",
    WorkingDir: workdir,
    OpenStdin: true,
    StdinOnce: true,
    Healthcheck: { Test: ["NONE"] },
    Labels: { "niceeval.sandbox": id, "niceeval.project": projectFolder, "niceeval.user": user },
    HostConfig: {
      Init: true,
      AutoRemove: !keepable,
      LogConfig: { Type: "none", Config: {} },
      NetworkMode: network ? undefined : "none",
      Binds: mounts ? [`${toolsFolder()}:${TOOLS_MOUNT}:ro`] : [],
      NanoCpus: cpus && Math.round(cpus * 1e9),
      Memory: memory,
      MemorySwap: memory,
    },
  });
  const shell = (await container.attach({
    hijack: true,
    stream: true,
    stdin: true,
    stdout: true,
    stderr: true,
  })) as Duplex;
  // An image that was made for root may set HOME to root's.
  const home: Record<string, string> = {};
  const machine: Machine = {
    workdir,
    snapshotFolders: ["/"],
    toolsDir: mounts ? TOOLS_MOUNT : undefined,
    runAsRoot: scriptRunner(shell),
    exec: (request) =>
      request.root
        ? exec(container, "0:0", request)
        : exec(container, user, { ...request, env: { ...home, ...request.env } }),
    stop: () => (keepable ? container.kill().catch(() => {}) : Promise.resolve()).finally(() => shell.destroy()),
  };
  try {
    await container.start();
    const { stdout } = expectSuccess(
      await runAsRoot(machine, toRaw(firstScript(user, workdir))),
      "set up the container's user",
    );
    const [userHome = "", realWorkdir = workdir] = stdout.toString().split("\n");
    if (user !== image.user) home.HOME = userHome;
    return { ...machine, workdir: realWorkdir };
  } catch (error) {
    shell.destroy();
    throw new UserError(`Could not start a container from ${image.id.slice(0, 19)}: ${messageOf(error)}`, {
      code: "missing-prerequisite",
      fix: "A sandbox's image needs sh, tar, find, xargs, grep and the core utilities, for this machine's architecture.",
    });
  }
}

/** Gives the user an account, a home and the workspace. It prints the home, and the workspace's path without links. */
function firstScript(user: string, workdir: string): string {
  return `set -e; user=${quote(user)}; name=\${user%%:*}; group=\${user#*:}
mkdir -p /etc /tmp; chmod 1777 /tmp; : >>/etc/passwd; : >>/etc/group
account() { grep -E "^$name:|^[^:]*:[^:]*:$name:" /etc/passwd; }
case $name in *[!0-9]*) new=$name:x:1000:1000 ;; *) new=sandbox:x:$name:$name ;; esac
account >/dev/null || echo "$new::/home/sandbox:/bin/sh" >>/etc/passwd
case $user in *:*[!0-9]*) grep -q "^$group:" /etc/group || echo "$group:x:1000:" >>/etc/group ;; esac
IFS=: read -r _ _ uid gid _ home _ <<END
$(account)
END
mkdir -p "$home"; chown "$uid:$gid" "$home"; echo "$home"
cd -P ${quote(workdir)}; pwd -P
find . -xdev ! -user "$uid" -exec chown -h "$uid:$gid" {} +
while cd .. && [ "$PWD" != / ]; do chmod a+x .; done`;
}

/** Scripts take turns in the one shell, and each ends at its trailers. */
function scriptRunner(shell: Duplex): NonNullable<Machine["runAsRoot"]> {
  let current: Output | undefined;
  let queue: Promise<unknown> = Promise.resolve();
  const ended = demultiplex(shell, () => current).then(() => {
    throw new UserError("The container has stopped.", { code: "sandbox" });
  });
  ended.catch(() => {});
  return (script, { onStdout, onStderr }) => {
    const turn = queue.then(async () => {
      const token = crypto.randomUUID();
      const [out, err] = [Promise.withResolvers<number>(), Promise.withResolvers<number>()];
      current = {
        onStdout: untilTrailer(token, onStdout, out.resolve),
        onStderr: untilTrailer(token, onStderr, err.resolve),
      };
      shell.write(Buffer.concat([script, Buffer.from(`code=$?; ${printTrailers(token)}\n`)]));
      return Promise.race([err.promise.then(() => out.promise), ended]);
    });
    queue = turn.catch(() => {});
    return turn;
  };
}

async function exec(container: Docker.Container, user: string, request: ExecRequest): Promise<number> {
  const { argv, env, stdin } = request;
  const command = await container.exec({
    Cmd: argv,
    Env: Object.entries(env).map(([name, value]) => `${name}=${value}`),
    User: user,
    WorkingDir: "/",
    AttachStdin: stdin !== undefined,
    AttachStdout: true,
    AttachStderr: true,
  });
  const stream = await command.start({ hijack: true, stdin: true });
  const ended = demultiplex(stream, () => request);
  try {
    await (stdin ? Promise.race([feed(stream, stdin).then(() => ended), ended]) : ended);
  } finally {
    stream.destroy();
  }
  return exitCodeOf(command);
}

async function feed(stream: Duplex, stdin: AsyncIterable<Uint8Array>): Promise<void> {
  for await (const chunk of stdin) {
    if (stream.destroyed) return;
    await new Promise((written) => stream.write(chunk, written));
  }
  stream.end();
}
