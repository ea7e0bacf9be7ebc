import { existsSync, lstatSync, mkdirSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { messageOf, UserError } from "../../model/errors.ts";
import { KILL_SCRIPT } from "../command.ts";
import type { Address, Driver, Machine } from "../driver.ts";
import { removeFolder, TOOLS_MOUNT, toolsFolder } from "../folders.ts";
import { forwardTerminal, onTerminal } from "../terminal.ts";
import {
  ACCOUNTS,
  bubblewrap,
  INSIDE,
  isWithin,
  noBubblewrap,
  RUNTIME_MOUNT,
  visiblePath,
  type Walls,
} from "./bubblewrap.ts";
import { connect } from "./connection.ts";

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
    async create({ id }) {
      const folder = join(parent, id);
      mkdirSync(folder, { mode: 0o700 });
      for (const name of Object.keys(INSIDE)) mkdirSync(join(folder, name));
      return { ...(await (walls ? isolated(folder, walls) : unisolated(folder))), startsEmpty: true };
    },
    async destroy(id) {
      if (!walls) await Bun.spawn(["/bin/sh", "-c", KILL_SCRIPT, "sh", id], { stdout: "ignore" }).exited;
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
  const runtime = [...bubblewrap(folder, walls), "--chdir", "/", RUNTIME_MOUNT];
  const connection = await connect(runtime, "/", variables(folder, walls)).catch((error) => {
    throw noBubblewrap(`which cannot run here: ${messageOf(error)}`);
  });
  return {
    ...connection,
    workdir: INSIDE.workspace,
    snapshotFolders: Object.values(INSIDE),
    toolsDir: TOOLS_MOUNT,
    runtime: RUNTIME_MOUNT,
    hostNetwork: walls.network,
  };
}

async function unisolated(folder: string): Promise<Machine> {
  return {
    ...(await connect([process.execPath], folder, variables(folder, undefined))),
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
