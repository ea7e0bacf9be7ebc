import {
  chmodSync,
  closeSync,
  existsSync,
  lstatSync,
  mkdirSync,
  openSync,
  readFileSync,
  realpathSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { messageOf, UserError } from "../../model/errors.ts";
import { quote } from "../../text/shell-quote.ts";
import { KILL_SCRIPT } from "../command.ts";
import type { Address, Driver, ExecRequest, Machine } from "../driver.ts";
import { isWithin, removeFolder, TOOLS_MOUNT, toolsFolder } from "../folders.ts";
import { openNetwork } from "../network/network.ts";
import { modeOf, type Networks } from "../network/setting.ts";
import { forwardTerminal, onTerminal } from "../terminal.ts";
import { ACCOUNTS, type BwrapSettings, bubblewrap, cannotRun, INSIDE, visiblePath } from "./bubblewrap.ts";
import { PIPES_MOUNT, startGuest } from "./guest.ts";
import { drain, exitOf, writeAndEnd } from "./pipes.ts";

/** Where the sandboxes' folders are, and how they are isolated. The ledger stores this. */
export interface LocalSettings {
  parent: string;
  /** Absent with `isolation: "none"`. */
  walls: BwrapSettings | undefined;
}

export function localDriver(bwrap: BwrapSettings | undefined): Driver {
  return driverOf({ parent: realpathSync(tmpdir()), walls: bwrap });
}

export function driverAt(address: Address): Driver {
  return driverOf(JSON.parse(address.settings ?? ""));
}

function driverOf(settings: LocalSettings): Driver {
  const { parent, walls: bwrap } = settings;
  return {
    address: { driver: "local", settings: JSON.stringify(settings) },
    keepsSpare: true,
    async create({ id, keepable, network }) {
      const folder = join(parent, id);
      mkdirSync(folder, { mode: 0o700 });
      for (const name of Object.keys(INSIDE)) mkdirSync(join(folder, name));
      if (bwrap) return { ...(await isolated(folder, bwrap, network === "host")), startsEmpty: true };
      // One that is kept is not destroyed, and must still lose its processes.
      return { ...unisolated(folder), startsEmpty: true, stop: () => keepable && killOnHost(id) };
    },
    async destroy(id) {
      if (!bwrap) await killOnHost(id);
      await removeFolder(join(parent, id));
    },
    enter: (id, argv, networks) => enter(join(parent, id), bwrap, argv, networks),
  };
}

/** Where bubblewrap writes the pid of the sandbox's first process. */
function infoFile(folder: string): Disposable & { fd: number; pid(): number | undefined } {
  const path = join(folder, "info.json");
  const fd = openSync(path, "w");
  const pid = (): number | undefined =>
    Number(/"child-pid": (\d+)\D/.exec(readFileSync(path, "utf8"))?.[1]) || undefined;
  return { fd, pid, [Symbol.dispose]: () => closeSync(fd) };
}

/** Waits inside until the network is up, and takes its variables. */
const AWAIT_NETWORK = 'until [ -s "$0" ]; do sleep 0.02; done; . "$0"; exec "$@"';
const READY_MOUNT = "/run/niceeval/ready";

async function enter(
  folder: string,
  bwrap: BwrapSettings | undefined,
  argv: string[],
  networks: Networks,
): Promise<number> {
  if (!existsSync(folder)) throw new UserError(`Its folder, ${folder}, is gone.`);
  const closed = bwrap !== undefined && modeOf(networks) !== "host";
  const ready = join(folder, "ready");
  writeFileSync(ready, "");
  using info = infoFile(folder);
  const prefix = bwrap
    ? [...bubblewrap(folder, bwrap, !closed, { [READY_MOUNT]: ready }), "--chdir", INSIDE.workspace]
    : [];
  const command = [...prefix, ...(closed ? ["sh", "-c", AWAIT_NETWORK, READY_MOUNT] : []), ...argv];
  const options = { cwd: join(folder, "workspace"), env: { ...variables(folder, bwrap), TERM: process.env.TERM } };
  const stdio: ["inherit", "inherit", "inherit", number] = ["inherit", "inherit", "inherit", info.fd];
  const child = onTerminal()
    ? Bun.spawn(command, { ...options, stdio, terminal: { data: (_, output) => void process.stdout.write(output) } })
    : Bun.spawn(command, { ...options, stdio, detached: true });
  await using terminal = child.terminal;
  using _ = terminal && forwardTerminal(terminal);
  while (closed && !info.pid() && child.exitCode === null) await Bun.sleep(5);
  if (!closed || child.exitCode !== null) return await child.exited;
  const exec = (): Promise<number> => Promise.reject(new Error("this machine does not let niceeval enter it"));
  const machine: Machine = { workdir: "/", exec, toolsDir: TOOLS_MOUNT, sharesFiles: true, reach: "none" };
  // Its files can be looked at even with no network.
  const network = await openNetwork({ ...machine, hostPid: async () => info.pid() }, networks).catch(() => undefined);
  const pairs = Object.entries(network?.variables ?? {}).map(([name, value]) => `export ${name}=${quote(value)}\n`);
  writeFileSync(ready, `${pairs.join("")}\n`);
  return await child.exited.finally(network?.close);
}

function variables(folder: string, bwrap: BwrapSettings | undefined): Record<string, string> {
  const own: Record<string, string> = bwrap
    ? { PATH: visiblePath(bwrap), HOME: INSIDE.home, USER: "sandbox" }
    : { PATH: process.env.PATH ?? "", HOME: join(folder, "home"), TMPDIR: join(folder, "tmp") };
  return { ...own, LANG: "C.UTF-8" };
}

async function isolated(folder: string, bwrap: BwrapSettings, hostNetwork: boolean): Promise<Machine> {
  for (const [name, text] of Object.entries(ACCOUNTS)) writeFileSync(join(folder, name), text);
  const pipes = join(folder, "pipes");
  mkdirSync(pipes);
  const argv = [...bubblewrap(folder, bwrap, hostNetwork, { [PIPES_MOUNT]: pipes }), "--chdir", "/"];
  using info = infoFile(folder);
  const guest = await startGuest(argv, pipes, variables(folder, bwrap), info.fd).catch((error) => {
    throw cannotRun(messageOf(error));
  });
  const pid = info.pid();
  const proc = `/proc/${pid}/root/proc`;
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
    sharesFiles: true,
    home: INSIDE.home,
    onHost: { home: join(folder, "home"), proc: existsSync(`${proc}/1`) ? proc : undefined },
    reach: hostNetwork ? "host" : "none",
    hostPid: async () => pid,
  };
}

function unisolated(folder: string): Machine {
  return {
    exec: async (request) => execOnHost(folder, request),
    workdir: join(folder, "workspace"),
    toolsDir: toolsFolder(),
    sharesFiles: true,
    home: join(folder, "home"),
    onHost: { home: join(folder, "home"), proc: undefined },
    reach: "host",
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
  return exitOf(ended, stdin && child.stdin && writeAndEnd(stdin, child.stdin));
}
