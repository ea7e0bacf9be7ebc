// What sends leave behind outside the workspace: running processes, and files in the home folder.
import { posix } from "node:path";
import type { Leftover } from "../../model/workspace.ts";
import { quote } from "../../text/shell-quote.ts";
import type { Machine } from "../driver.ts";
import { list, type Stamp } from "../listing.ts";
import { runAsRoot, runScript, toRaw } from "../script.ts";
import { hasWorkspace, nameOf } from "./versions.ts";

const MOST_PROCESSES = 50;
/** With more files than this, a folder in the home folder is reported as one line. */
const FILES_PER_FOLDER = 5;

/** Prints `pid start` for each live process. Those of this script's own session are niceeval's. */
const PROCESSES = `read -r line </proc/self/stat || exit; set -- \${line##*) }; own=$4
for file in /proc/[0-9]*/stat; do
  read -r line <"$file" || continue
  set -- \${line##*) }
  [ "$4" = "$own" ] || [ "$1" = Z ] || [ "\${line%% *}" = 1 ] || echo "\${line%% *} \${20}"
done`;

/** Says whether there is anything in `$home`, with no process, so that an empty one need not be listed. */
const HAS_FILES = `for file in "$home"/* "$home"/.[!.]* "$home"/..?*; do [ ! -e "$file" ] || { echo files; break; }; done`;

/** A command's wrapper and the `cat`s that hold its pipes last as long as its background processes. So does the relay. */
const PLUMBING = /^cat$|^relay\b|NICEEVAL_0|process\.env\.RELAY|^\/run\/niceeval\/runtime/;

interface Sight {
  processes: Set<string>;
  home: Set<Stamp>;
}

export class LeftoverWatch {
  /** The files that sends added to the home folder or changed there, by their paths in it. */
  readonly homeFiles = new Set<string>();
  readonly #machine: Machine;
  readonly #commands = new Map<string, string>();
  #last: Sight = { processes: new Set(), home: new Set() };
  #home: Promise<string> | undefined;

  constructor(machine: Machine) {
    this.#machine = machine;
  }

  async home(): Promise<string> {
    if (this.#machine.home) return this.#machine.home;
    this.#home ??= runScript(this.#machine, 'printf %s "$HOME"').then(({ stdout }) => stdout.toString());
    return this.#home;
  }

  /** Takes in what is new since the last call, as the agent's or as someone else's. */
  async update(by: "agent" | "others"): Promise<void> {
    const folder = await this.home();
    // With no walls round it, a sandbox sees all of this machine's processes.
    const script = `home=${quote(toRaw(folder))}; ${HAS_FILES}\n${this.#machine.confine ? "" : PROCESSES}`;
    const said = (await runAsRoot(this.#machine, script)).stdout.toString();
    const processes = new Set(said.match(/^\d+ \d+$/gm));
    const home = said.startsWith("files") ? await this.#stampsIn(folder) : new Set<Stamp>();
    const last = this.#last;
    this.#last = { processes, home };
    for (const known of this.#commands.keys()) if (!processes.has(known)) this.#commands.delete(known);
    if (by === "others") return;
    for (const stamp of home.difference(last.home)) this.homeFiles.add(nameOf(stamp));
    await this.#name([...processes.difference(last.processes)].slice(0, 4 * MOST_PROCESSES));
  }

  /** It counts those that look like niceeval's own too, since a process can take any name. */
  get hasProcesses(): boolean {
    return this.#commands.size > 0;
  }

  all(): Leftover[] {
    const commands = [...this.#commands.values()].filter((command) => !PLUMBING.test(command)).slice(0, MOST_PROCESSES);
    const folders = Map.groupBy([...this.homeFiles].sort(), (path) => path.split("/", 1)[0]);
    return [
      ...commands.map((command): Leftover => ({ type: "process", command })),
      ...[...folders].flatMap(([folder, paths]): Leftover[] =>
        paths.length > FILES_PER_FOLDER
          ? [{ type: "home", path: `~/${folder}/`, files: paths.length }]
          : paths.map((path) => ({ type: "home", path: `~/${path}` })),
      ),
    ];
  }

  async #name(processes: string[]): Promise<void> {
    if (processes.length === 0) return;
    const pids = processes.map((process) => Number.parseInt(process, 10));
    const script = `for pid in ${pids.join(" ")}; do head -c 500 /proc/$pid/cmdline | tr '\\0\\n' '  '; echo; done`;
    const lines = (await runAsRoot(this.#machine, script)).stdout.toString().split("\n");
    for (const [index, process] of processes.entries()) {
      const line = lines[index];
      if (line) this.#commands.set(process, line.trim() || "(a process with no name)");
    }
  }

  async #stampsIn(home: string): Promise<Set<Stamp>> {
    const machine = this.#machine;
    const inHome = posix.relative(home, machine.workdir);
    const isInWorkspace = hasWorkspace(machine) && !posix.relative(machine.workdir, home).startsWith("..");
    if (!/^\/./.test(home) || isInWorkspace) return new Set();
    const expression = `. -xdev -path ${quote(toRaw(`./${inHome}`))} -prune -o \\( -type f -o -type l \\)`;
    // This report decides no verdict, so a home folder that is missing or closed must not error the attempt.
    const listing = await list(machine, home, expression).catch(() => undefined);
    return listing?.stamps ?? this.#last.home;
  }
}
