// What Linux's /proc says of running processes. Any of them may end between two reads.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";

function ifAlive<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const text = (pid: number, file: string): string => ifAlive(() => readFileSync(`/proc/${pid}/${file}`, "utf8")) ?? "";
const entries = (pid: number, folder: string): string[] => ifAlive(() => readdirSync(`/proc/${pid}/${folder}`)) ?? [];

export const childrenOf = (pid: number): number[] =>
  entries(pid, "task").flatMap((task) => text(pid, `task/${task}/children`).split(" ").filter(Boolean).map(Number));

/** A process, then all its descendants. */
export const treeOf = (pid: number): number[] => [pid, ...childrenOf(pid).flatMap(treeOf)];

/** Resident memory in MB: `VmRSS` is now, and `VmHWM` the most so far. */
export const memoryOf = (pid: number, field: "VmRSS" | "VmHWM"): number =>
  Number(text(pid, "status").match(`${field}:\\s*(\\d+)`)?.[1] ?? 0) / 1024;

export const descriptorsOf = (pid: number): number => entries(pid, "fd").length;

export const commandOf = (pid: number): string => text(pid, "cmdline").replaceAll("\0", " ").trim();

export const processesIn = (folder: string): number[] =>
  readdirSync("/proc")
    .map(Number)
    .filter((pid) => pid > 0 && ifAlive(() => readlinkSync(`/proc/${pid}/cwd`)) === folder);

export function kill(pids: number[]): void {
  for (const pid of pids) ifAlive(() => process.kill(pid, "SIGKILL"));
}
