import { existsSync, readFileSync, statSync } from "node:fs";
import { hostname } from "node:os";

/** Names a process for as long as it lives, as `host/pid/start`. The start time tells it from a later one with its pid. */
export type Owner = string;

/** Undefined where there is no /proc, or once the process has ended. */
function startTime(pid: number): string | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return fields[0] === "Z" ? undefined : fields[19];
  } catch {
    return undefined;
  }
}

const PID_NAMESPACE = "/proc/self/ns/pid";
/** Containers may share a host name, yet each numbers its own processes. */
const HOST =
  process.platform === "linux" && existsSync(PID_NAMESPACE)
    ? `${hostname()}.${statSync(PID_NAMESPACE).ino}`
    : hostname();

export function ownerOf(pid: number = process.pid): Owner {
  return `${HOST}/${pid}/${startTime(pid) ?? ""}`;
}

/** Undefined for a process on another host or in another container, of which nothing can be known. */
export function isAlive(owner: Owner): boolean | undefined {
  const [host, pid, start] = owner.split("/");
  if (host !== HOST) return undefined;
  if (start) return startTime(Number(pid)) === start;
  try {
    return process.kill(Number(pid), 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
