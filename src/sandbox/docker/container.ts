import { posix } from "node:path";
import type Docker from "dockerode";
import { messageOf, UserError } from "../../model/errors.ts";
import type { Machine, MachineRequest } from "../driver.ts";
import { isRootUser } from "../fields.ts";
import { TOOLS_MOUNT, toolsFolder } from "../folders.ts";
import { expectSuccess, runAsRoot, toRaw } from "../script.ts";
import { accountScript, homeScript } from "./accounts.ts";
import { attach, createContainer, type Engine, labelsOf } from "./engine.ts";
import { runEntrypoint } from "./entrypoint.ts";
import { envList, exec, scriptRunner } from "./exec.ts";
import type { Image } from "./image.ts";
import { machineIn } from "./network-access.ts";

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
  const homeOf = (name: string, inAccount: string): string =>
    homes.get(name)?.HOME || settings.env?.HOME || image.home || inAccount;
  const users = {
    current: user,
    async use(given: string) {
      const name = byNumber(given);
      const { stdout } = expectSuccess(await runAsRoot(machine, homeScript(name)), `find the user ${name}`);
      machine.home = homeOf(name, stdout.toString().trim());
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
    const script = accountScript(
      user,
      workdir,
      settings.user === undefined,
      Boolean(added?.HostConfig?.NetworkMode) || network === "host",
    );
    const { stdout } = expectSuccess(await runAsRoot(machine, toRaw(script)), "set up the container's user");
    const [home = "/", realWorkdir = workdir] = stdout.toString().split("\n");
    const isOurs = settings.user === undefined && user !== image.user && !settings.env?.HOME;
    if (isOurs) homes.set(user, { HOME: home });
    return Object.assign(machine, { workdir: realWorkdir, home: homeOf(user, home) });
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
