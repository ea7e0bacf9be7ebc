// What sends leave behind outside the workspace: running processes, and files in the home folder.
import { readdirSync } from "node:fs";
import { posix } from "node:path";
import type { Leftover } from "../../model/workspace.ts";
import { quote } from "../../text/shell-quote.ts";
import type { Machine } from "../driver.ts";
import { list, type Stamp } from "../listing.ts";
import { commandLinesOf, listProcesses } from "../proc-files.ts";
import { runScript, toRaw } from "../script.ts";
import { hasWorkspace, nameOf } from "./versions.ts";

const MOST_PROCESSES = 50;
/** With more files than this, a folder in the home folder is reported as one line. */
const FILES_PER_FOLDER = 5;

/** How often the processes are listed again while new ones keep ending before they can be named. */
const MAX_LISTINGS = 4;
const NAMELESS = "(a process with no name)";

/** A command's wrapper and the `cat`s that hold its pipes last as long as its background processes. So does the relay. */
const PLUMBING = /^cat$|^relay\b|NICEEVAL_0|process\.env\.RELAY|^\/run\/niceeval\/runtime/;

export class LeftoverWatch {
  /** The files that sends added to the home folder or changed there, by their paths in it. */
  readonly homeFiles = new Set<string>();
  readonly #machine: Machine;
  /** The command lines of the agent's live processes, by their ids. */
  readonly #commands = new Map<string, string>();
  #processIds = new Set<string>();
  #homeStamps = new Set<Stamp>();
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
    await Promise.all([this.#updateHome(by), this.#updateProcesses(by)]);
  }

  async #updateHome(by: "agent" | "others"): Promise<void> {
    const before = this.#homeStamps;
    this.#homeStamps = await this.#listHome();
    if (by === "agent") for (const stamp of this.#homeStamps.difference(before)) this.homeFiles.add(nameOf(stamp));
  }

  async #updateProcesses(by: "agent" | "others", listing = 1): Promise<void> {
    // A sandbox with no isolation would list all of this machine's processes.
    if (this.#machine.confine) return;
    const processes = await listProcesses(this.#machine);
    const added = processes.filter(({ id }) => !this.#processIds.has(id)).slice(0, 4 * MOST_PROCESSES);
    this.#processIds = new Set(processes.map(({ id }) => id));
    for (const id of this.#commands.keys()) if (!this.#processIds.has(id)) this.#commands.delete(id);
    if (by === "others" || added.length === 0) return;

    const lines = await commandLinesOf(this.#machine, added);
    const isLast = listing === MAX_LISTINGS;
    for (const [index, { id }] of added.entries()) {
      if (lines[index] !== undefined || isLast) this.#commands.set(id, lines[index] || NAMELESS);
    }
    // One that has just ended may have started a successor, as a daemon does.
    if (lines.includes(undefined) && !isLast) await this.#updateProcesses(by, listing + 1);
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

  async #listHome(): Promise<Set<Stamp>> {
    const machine = this.#machine;
    const home = await this.home();
    const workspace = posix.relative(home, machine.workdir);
    const isInWorkspace = hasWorkspace(machine) && !posix.relative(machine.workdir, home).startsWith("..");
    if (!/^\/./.test(home) || isInWorkspace || (machine.onHost && isEmptyFolder(machine.onHost.home))) return new Set();
    const expression = `. -xdev -path ${quote(toRaw(`./${workspace}`))} -prune -o \\( -type f -o -type l \\)`;
    // This report decides no verdict, so a home folder that is missing or closed must not error the attempt.
    const listing = await list(machine, home, expression).catch(() => undefined);
    return listing?.stamps ?? this.#homeStamps;
  }
}

function isEmptyFolder(path: string): boolean {
  try {
    return readdirSync(path).length === 0;
  } catch {
    return false;
  }
}
