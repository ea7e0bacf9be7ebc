import { appendFileSync, closeSync, openSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { $ } from "bun";
import { until } from "../../test/support/project.ts";
import { type Contender, type Sample, sum } from "./measure.ts";
import { kill, memoryOf, treeOf } from "./processes.ts";

export interface Command {
  argv: string[];
  cwd: string;
  /** All of the environment, beside a PATH of the system's programs and a HOME of its own. */
  env?: Record<string, string>;
  exitCode?: number;
  /** Past this, it is stopped and reported as slower than this. Without it, ten minutes is a failure. */
  capMs?: number;
  /** Puts things back before each run, outside the time. */
  reset?(): unknown;
  /** Throws unless the work was really done. */
  check?(output: string): unknown;
  /** Called every 20 ms of the first run. */
  watch?(pid: number): void;
}

const running = new Set<number>();
process.on("exit", () => kill([...running].flatMap(treeOf)));

/** Starts a process that does not outlive the benchmark. `stop` ends it with all that it started. */
function start({ argv, cwd, env }: Command, output: number) {
  const child = Bun.spawn(argv, {
    cwd,
    env: { PATH: "/usr/bin:/bin", HOME: join(tmpdir(), "home"), TMPDIR: tmpdir(), NO_COLOR: "1", ...env },
    stdio: ["ignore", output, output],
  });
  running.add(child.pid);
  child.exited.then(() => running.delete(child.pid));
  const stop = (): void => kill(running.has(child.pid) ? treeOf(child.pid) : []);
  return { child, stop };
}

/** Starts a server, and waits until it prints what `ready` matches. */
export async function launch(command: Command, ready: RegExp): Promise<Disposable & { said: string }> {
  const log = join(tmpdir(), `server-${crypto.randomUUID()}.log`);
  const descriptor = openSync(log, "w");
  const { child, stop } = start(command, descriptor);
  closeSync(descriptor);
  const said = await until(() => {
    const output = readFileSync(log, "utf8");
    if (child.exitCode !== null) throw new Error(`${shellLine(command)}\nIt exited: ${output}`);
    return output.match(ready)?.[0];
  });
  rmSync(log);
  return { said, [Symbol.dispose]: stop };
}

async function runOnce(command: Command, first: boolean): Promise<Sample> {
  await command.reset?.();
  // Output goes to a file, so that this process is idle while the other is timed.
  const log = join(tmpdir(), "output.log");
  const descriptor = openSync(log, "w");
  let mb = 0;
  let capped = false;
  const began = performance.now();
  const { child, stop } = start(command, descriptor);
  const limit = setTimeout(() => {
    capped = true;
    stop();
  }, command.capMs ?? 600_000);
  const look = (): void => {
    mb = Math.max(mb, sum(treeOf(child.pid).map((pid) => memoryOf(pid, "VmHWM"))));
    command.watch?.(child.pid);
  };
  const watcher = first ? setInterval(look, 20) : undefined;
  const code = await child.exited;
  const ms = performance.now() - began;
  clearTimeout(limit);
  clearInterval(watcher);
  closeSync(descriptor);

  if (capped && command.capMs) return { ms, capped };
  const output = (): string => readFileSync(log, "utf8");
  try {
    if (code !== (command.exitCode ?? 0)) throw new Error(capped ? "It hung" : `It exited with ${code}`);
    if (first) await command.check?.(output());
  } catch (error) {
    throw new Error(`${shellLine(command)}\n${(error as Error).message}. Its output ends:\n${output().slice(-1500)}`);
  }
  return { ms, mb };
}

function shellLine({ argv, cwd, env = {} }: Command): string {
  const words = [...Object.entries(env).map((pair) => pair.join("=")), ...argv];
  return `cd ${cwd} && env ${words.map($.escape).join(" ")}`;
}

/** A whole process, from start to exit. */
export function command(name: string, settings: Command): Contender {
  appendFileSync(join(tmpdir(), "commands.txt"), `${shellLine(settings)}\n`);
  return { name, run: (first) => runOnce(settings, first) };
}

/** A check that the output has each of these. */
export const says =
  (...wanted: (string | RegExp)[]) =>
  (output: string): void => {
    const lacking = wanted.find((one) => (typeof one === "string" ? !output.includes(one) : !one.test(output)));
    if (lacking) throw new Error(`It did not say ${lacking}`);
  };
