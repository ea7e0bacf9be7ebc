import { chmodSync, existsSync, lstatSync, mkdirSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { messageOf, UserError } from "../../model/errors.ts";
import { KILL_SCRIPT } from "../command.ts";
import type { Address, Driver, ExecRequest, Machine } from "../driver.ts";
import { removeFolder, TOOLS_MOUNT, toolsFolder } from "../folders.ts";
import { forwardTerminal, onTerminal } from "../terminal.ts";
import { ACCOUNTS, bubblewrap, INSIDE, isWithin, noBubblewrap, visiblePath, type Walls } from "./bubblewrap.ts";
import { PIPES_MOUNT, startGuest } from "./guest.ts";
import { drain, exitOf, pour } from "./pipes.ts";

const RUNTIME_MOUNT = "/run/niceeval/runtime";

/** Where the sandboxes' folders are, and what is round them. */
export interface LocalSettings {
  parent: string;
  walls: Walls | undefined;
}

export function localDriver(walls: Walls | undefined): Driver {
  return driverOf({ parent: realpathSync(tmpdir()), walls });
}

export function driverAt(address: Address): Driver {
  return driverOf(JSON.parse(address.settings ?? ""));
}

function driverOf(settings: LocalSettings): Driver {
  const { parent, walls } = settings;
  return {
    address: { driver: "local", settings: JSON.stringify(settings) },
    keepsSpare: true,
    async create({ id, keepable }) {
      const folder = join(parent, id);
      mkdirSync(folder, { mode: 0o700 });
      for (const name of Object.keys(INSIDE)) mkdirSync(join(folder, name));
      if (walls) return { ...(await isolated(folder, walls)), startsEmpty: true };
      // One that is kept is not destroyed, and must still lose its processes.
      return { ...unisolated(folder), startsEmpty: true, stop: () => keepable && killOnHost(id) };
    },
    async destroy(id) {
      if (!walls) await killOnHost(id);
      await removeFolder(join(parent, id));
    },
    async enter(id, argv) {
      const folder = join(parent, id);
      if (!existsSync(folder)) throw new UserError(`Its folder, ${folder}, is gone.`);
      const prefix = walls ? [...bubblewrap(folder, walls), "--chdir", INSIDE.workspace] : [];
      const options = { cwd: join(folder, "workspace"), env: { ...variables(folder, walls), TERM: process.env.TERM } };
      const command = [...prefix, ...argv];
      if (!onTerminal())
        return Bun.spawn(command, { ...options, stdio: ["inherit", "inherit", "inherit"], detached: true }).exited;
      const child = Bun.spawn(command, {
        ...options,
        terminal: { data: (_, output) => void process.stdout.write(output) },
      });
      await using terminal = child.terminal as Bun.Terminal;
      using _ = forwardTerminal(terminal);
      return await child.exited;
    },
  };
}

function variables(folder: string, walls: Walls | undefined): Record<string, string> {
  const own: Record<string, string> = walls
    ? { PATH: visiblePath(walls), HOME: INSIDE.home, USER: "sandbox" }
    : { PATH: process.env.PATH ?? "", HOME: join(folder, "home"), TMPDIR: join(folder, "tmp") };
  return { ...own, LANG: "C.UTF-8" };
}

async function isolated(folder: string, walls: Walls): Promise<Machine> {
  for (const [name, text] of Object.entries(ACCOUNTS)) writeFileSync(join(folder, name), text);
  const pipes = join(folder, "pipes");
  mkdirSync(pipes);
  // Only the relay to the host's ports needs the runtime, and each mount slows the start.
  const runtime = walls.network ? undefined : RUNTIME_MOUNT;
  const mounts = { [PIPES_MOUNT]: pipes, ...(runtime && { [runtime]: process.execPath }) };
  const argv = [...bubblewrap(folder, walls, mounts), "--chdir", "/"];
  const guest = await startGuest(argv, pipes, variables(folder, walls)).catch((error) => {
    throw noBubblewrap(`which cannot run here: ${messageOf(error)}`);
  });
  return {
    ...guest,
    keepsPipes: true,
    fileClock() {
      chmodSync(folder, 0o700);
      return `${statSync(folder, { bigint: true }).ctimeNs}e-9`;
    },
    workdir: INSIDE.workspace,
    snapshotFolders: Object.values(INSIDE),
    toolsDir: TOOLS_MOUNT,
    runtime,
    hostNetwork: walls.network,
  };
}

function unisolated(folder: string): Machine {
  return {
    exec: async (request) => execOnHost(folder, request),
    workdir: join(folder, "workspace"),
    toolsDir: toolsFolder(),
    hostNetwork: true,
    confine(path) {
      let existing = path;
      while (!lstatSync(existing, { throwIfNoEntry: false })) existing = dirname(existing);
      if (isWithin(existsSync(existing) ? realpathSync(existing) : realpathSync(dirname(existing)), folder)) return;
      throw new UserError(`${path} leads out of the sandbox.`, { code: "no-file" });
    },
  };
}

function killOnHost(id: string): Promise<number> {
  return Bun.spawn(["/bin/sh", "-c", KILL_SCRIPT, "sh", id], { stdout: "ignore" }).exited;
}

function execOnHost(folder: string, { argv, env, stdin, onStdout, onStderr }: ExecRequest): Promise<number> {
  const child = Bun.spawn(argv, {
    cwd: folder,
    env: { ...variables(folder, undefined), ...env },
    stdio: [stdin ? "pipe" : "ignore", "pipe", "pipe"],
    detached: true,
  });
  const ended = Promise.all([drain(child.stdout, onStdout), drain(child.stderr, onStderr)]).then(() => child.exited);
  return exitOf(ended, stdin && child.stdin && pour(stdin, child.stdin));
}
