// One shell lives in a local sandbox and starts its commands, so that they share one set of namespaces.

import { quote } from "../../text/shell-quote.ts";
import type { ExecRequest, Machine, Output } from "../driver.ts";
import { exitOf, makePipe, readPipe, writePipe } from "./pipes.ts";
import { type Code, type Shell, startShell } from "./shell.ts";

export const PIPES_MOUNT = "/run/niceeval/pipes";

// Under another name, no `pkill sh` ends it. Work that it starts reports its exit code on 3.
const GREETING = `exec 3>&1; printf init 2>/dev/null >/proc/self/comm
SETSID=$(command -v setsid) || { echo "there is no setsid, which comes with util-linux." >&2; exit; }
echo 0 started\n`;

/** The exit code of a command whose reporter was killed along with it. */
const KILLED = 137;

export type Guest = Required<Pick<Machine, "exec" | "runAsRoot" | "stop">>;

/**
 * `bubblewrap` is a command line that mounts the folder `pipes`, and describes the sandbox on the descriptor `info`. It
 * throws bubblewrap's own words if that cannot start.
 */
export async function startGuest(
  bubblewrap: string[],
  pipes: string,
  env: Record<string, string>,
  info: number,
): Promise<Guest> {
  const shell = startShell([...bubblewrap, "/bin/sh"], env, info);
  shell.send([GREETING]);
  await shell.waitFor("0 started");
  let lastId = 0;
  return {
    exec: (request) => run(shell, pipes, ++lastId, (report) => inOwnSession(request, report), request),
    runAsRoot: (script, output) =>
      run(shell, pipes, ++lastId, (report) => ["{ {\n", script, `} 3>&-; ${report}; } &`], output),
    stop: shell.stop,
  };
}

/** With `&` in place of `setsid -f`, it would ignore SIGINT for good. Its variables are on no command line. */
function inOwnSession({ argv, env }: ExecRequest, report: string): Code {
  // A script needs no second shell.
  const [script, ...args] = argv[0] === "sh" && argv[1] === "-c" ? argv.slice(2) : ['exec "$@"', "sh", ...argv];
  // The shell's own word of a death by signal is not the command's output.
  const reporter = `exec 4>&2 2>/dev/null; (${script}\n) 2>&4 3>&- 4>&-; ${report}`;
  const words = ["/bin/sh", "-c", reporter, ...args].map(quote).join(" ");
  // Where sh is bash, it refuses to set a few names, such as UID.
  const variables = Object.entries(env)
    .map(([name, value]) => quote(`${name}=${value}`))
    .map((pair) => `command export ${pair} 2>/dev/null || set -- /usr/bin/env ${pair} "$@"\n`);
  return [`(set -- "$SETSID" -f ${words}\n`, ...variables, 'exec "$@")'];
}

/** `start` gives shell code that starts the work and does not wait for it. The work ends by running `report`. */
async function run(
  shell: Shell,
  pipes: string,
  id: number,
  start: (report: string) => Code,
  { stdin, onStdout, onStderr }: Output & Partial<Pick<ExecRequest, "stdin">>,
): Promise<number> {
  const [onHost, inside] = [`${pipes}/${id}`, `${PIPES_MOUNT}/${id}`];
  for (const stream of stdin ? ["in", "out", "err"] : ["out", "err"]) makePipe(`${onHost}.${stream}`);
  const [started, exited] = [shell.waitFor(`${id} started`), shell.waitFor(`${id} exited`)];
  const read = Promise.all([
    readPipe(`${onHost}.out`, started, onStdout),
    readPipe(`${onHost}.err`, started, onStderr),
  ]);
  const fed = stdin && writePipe(`${onHost}.in`, started, stdin);
  const streams = `<${stdin ? `${inside}.in` : "/dev/null"} >${inside}.out 2>${inside}.err`;
  shell.send(["{ ", ...start(`echo ${id} exited $? >&3`), `\n} ${streams}; echo ${id} started\n`]);
  const ended = read.then(() => {
    // The reporter holds the pipes, so it has spoken by now or never will. `jobs` forgets those that are done.
    shell.send([`echo ${id} exited ${KILLED}; jobs >/dev/null\n`]);
    return exited;
  });
  return exitOf(ended, fed);
}
