import { fstatSync, lstatSync, readdirSync, readlinkSync, type Stats } from "node:fs";
import { statsOf } from "./tree.ts";

/** A shell starts the programs of a pipeline within this time of each other. */
const PIPELINE_MS = 500;

const idOf = ({ dev, ino }: Stats): string => `${dev} ${ino}`;

/** Tells whether this command's output goes into a file, by `>` or through a pipeline such as `| tee`. */
export function printedTo(): (stats: Stats) => boolean {
  const streams = [1, 2].flatMap((fd) => orNothing(() => [fstatSync(fd)]));
  const files = new Set(streams.map(idOf));
  const piped = streams.some((stream) => stream.isFIFO());
  const canFollow = process.platform === "linux";
  if (piped && canFollow) for (const stats of writtenDownstream()) files.add(idOf(stats));
  // Where pipes cannot be followed, `tee` shows by having emptied its file just as this process started.
  const justEmptied = ({ size, mtimeMs }: Stats): boolean =>
    size === 0 && Math.abs(mtimeMs - performance.timeOrigin) < PIPELINE_MS;
  return (stats) => files.has(idOf(stats)) || (piped && !canFollow && justEmptied(stats));
}

/** A process may end, or belong to another user. */
function orNothing<Item>(read: () => Item[]): Item[] {
  try {
    return read();
  } catch {
    return [];
  }
}

/** What is open for writing in the programs that take our output as their input, however far down the pipeline. */
function writtenDownstream(): Stats[] {
  const targetOf = (link: string): string[] => orNothing(() => [readlinkSync(link)]);
  const pids = orNothing(() => readdirSync("/proc")).filter((name) => /^\d+$/.test(name));
  const readers = Map.groupBy(pids, (pid) => targetOf(`/proc/${pid}/fd/0`)[0]);
  const targets = new Set([...targetOf("/proc/self/fd/1"), ...targetOf("/proc/self/fd/2")]);
  const written: Stats[] = [];
  for (const target of targets) {
    for (const pid of target.startsWith("pipe:") ? (readers.get(target) ?? []) : []) {
      for (const link of orNothing(() => readdirSync(`/proc/${pid}/fd`)).map((fd) => `/proc/${pid}/fd/${fd}`)) {
        // The link's own mode says how the file was opened.
        const stats = orNothing(() => (lstatSync(link).mode & 0o200 ? [statsOf(link)] : []))[0];
        if (stats?.isFile()) written.push(stats);
        else if (stats) for (const next of targetOf(link)) targets.add(next);
      }
    }
  }
  return written;
}
