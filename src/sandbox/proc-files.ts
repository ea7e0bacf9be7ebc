// What a sandbox's own /proc says of it. The host reads that itself where it can, since a script costs a process or two.
import { readdirSync, readFileSync } from "node:fs";
import type { Machine } from "./driver.ts";
import { runAsRoot } from "./script.ts";

export interface SandboxProcess {
  pid: number;
  /** Differs from that of a later process with the same pid. */
  id: string;
}

/** The text of a file under /proc. It is empty for one that is not there. */
export async function readProcFile(machine: Machine, path: string): Promise<string> {
  const proc = machine.onHost?.proc;
  return proc
    ? readUnlessGone(`${proc}/${path}`)
    : (await runAsRoot(machine, `exec cat /proc/${path}`)).stdout.toString();
}

/** A line of /proc/PID/stat. A process chooses its own name, which may hold brackets and line breaks. */
const STAT = /^(\d+) \(.{0,64}?\) ([A-Za-z](?: -?\d+){20,})$/gms;
/** Places among the fields after the name. */
const [STATE, SESSION, THREADS, START_TIME] = [0, 3, 17, 19];

/** The live processes, apart from the first and those that run niceeval's own scripts. */
export async function listProcesses(machine: Machine): Promise<SandboxProcess[]> {
  const proc = machine.onHost?.proc;
  // The first line is always that of a process in the scripts' session. In a local sandbox, process 1 is in it.
  const text = proc
    ? ["1", ...readdirSync(proc).filter((name) => /^\d+$/.test(name))]
        .map((pid) => readUnlessGone(`${proc}/${pid}/stat`))
        .join("")
    : await readProcFile(machine, "self/stat /proc/[0-9]*/stat");
  const all = Array.from(text.matchAll(STAT), ([, pid, rest = ""]) => ({ pid: Number(pid), fields: rest.split(" ") }));
  const ownSession = all[0]?.fields[SESSION];
  const hasEnded = (fields: string[]): boolean => fields[STATE] === "Z" && fields[THREADS] === "1";
  return all
    .filter(({ pid, fields }) => pid !== 1 && fields[SESSION] !== ownSession && !hasEnded(fields))
    .map(({ pid, fields }) => ({ pid, id: `${pid} ${fields[START_TIME]}` }));
}

/** Each one's command line, cut short. It is undefined for one that has ended. */
export async function commandLinesOf(machine: Machine, processes: SandboxProcess[]): Promise<(string | undefined)[]> {
  const pids = processes.map(({ pid }) => pid).join(" ");
  const script = `for pid in ${pids}; do head -c 500 /proc/$pid/cmdline | tr '\\0\\n' '  '; echo; done`;
  const lines = (await runAsRoot(machine, script)).stdout.toString().split("\n");
  return processes.map((_, index) => (lines[index] ? lines[index].trim() : undefined));
}

function readUnlessGone(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}
