import { posix } from "node:path";
import { UserError } from "../model/errors.ts";
import { withDeadline } from "../platform/deadline.ts";
import { registerEnvSecrets } from "../secrets/mask.ts";
import { formatDuration } from "../text/format.ts";
import type { ExecRequest, Machine } from "./driver.ts";
import { isRootUser } from "./fields.ts";
import type { NetworkedMachine } from "./instance.ts";
import { boundedOutput, printTrailers, untilTrailer } from "./output.ts";
import type { CommandOptions, CommandResult } from "./sandbox.ts";
import { once } from "./script.ts";

/** A program and its arguments, or a script for bash, or for sh where there is no bash. */
export type Command = readonly string[] | string;

// Beyond any real exit code.
const NO_FOLDER = 901;
const NO_PROGRAM = 902;
const TIMED_OUT = 124;

/**
 * The words come in variables, so that `pkill -f` on the command does not hit this shell. The `cat`s give it real
 * pipes, and keep them open for its background processes. Input that the command leaves unread is drained, since Podman
 * drops the rest of the output once a write of input has failed.
 */
function wrapper(variables: string[], isScript: boolean, hasInput: boolean, keepsPipes = false): string {
  const run = `${hasInput ? "{ cat || cat >/dev/null; } 2>/dev/null 3>&- | " : ""}run "$@"`;
  return `set -- ${variables.map((name) => `"$${name}"`).join(" ")}; unset ${variables.join(" ")}
${isScript ? 'if command -v bash >/dev/null; then set -- "$1" bash -c "$2"; else set -- "$1" sh -c "$2"; fi' : ""}
run() {
  if ! cd "$1"; then code=${NO_FOLDER}
  elif ! command -v -- "$2" >/dev/null; then code=${NO_PROGRAM}
  else shift; unset OLDPWD; (exec "$@" 2>&4 3>&- 4>&-); code=$?
  fi 4>&2 2>/dev/null
  ${printTrailers("$NICEEVAL_COMMAND")}
}
${keepsPipes ? run : `{ ${run} 2>&1 >&3 | cat >&2; } 3>&1 | cat`}`;
}

/** Finds processes by the variable they inherit, then by descent and session. All are stopped first, so none forks away. */
export const KILL_SCRIPT = `exec 2>/dev/null
[ -d /proc/self ] || exec kill -KILL $(ps -axEww -o pid=,command= | grep "[N]ICEEVAL_COMMAND=$1" | awk '{print $1}')
pids=" "
for file in $(grep -ls "NICEEVAL_COMMAND=$1" /proc/[0-9]*/environ); do file=\${file%/*}; pids="$pids\${file##*/} "; done
more=1
while [ -n "$more" ]; do
  kill -STOP $pids
  more=
  for file in /proc/[0-9]*/stat; do
    read -r line <"$file" || continue
    pid=\${line%% *}
    set -- \${line##*) }
    case $pids in *" $pid "*) ;; *" $2 "* | *" $4 "*) pids="$pids$pid "; more=1 ;; esac
  done
done
kill -KILL $pids`;

export type RunAs = Pick<ExecRequest, "root" | "user">;

/** Who runs a command with these options. */
export function runAs({ users }: Machine, { root = false, user }: CommandOptions): RunAs {
  if (root && user !== undefined && !isRootUser(user)) {
    throw new UserError(`A command cannot run both as root and as ${user}.`, { fix: "Give `root` or `user`." });
  }
  if (users) return root ? { root } : { root, user: user ?? users.current };
  if (user === undefined || isRootUser(user)) return { root: root || user !== undefined };
  throw new UserError(`This sandbox cannot run a command as ${user}.`, { fix: "Use dockerSandbox, which has users." });
}

/** Kills the process trees of the commands whose token starts with `prefix`. Only a process's own user can see its token. */
export async function killCommands(machine: Machine, prefix: string, who: RunAs): Promise<void> {
  const argv = ["sh", "-c", KILL_SCRIPT, "sh", prefix];
  await machine.exec({ argv, env: {}, ...who, stdin: undefined, onStdout() {}, onStderr() {} });
}

function variablesOf(env: CommandOptions["env"] = {}): Record<string, string> {
  const given = Array.isArray(env) ? env.map((name) => [name, process.env[name]]) : Object.entries(env);
  const variables = Object.fromEntries(given.filter(([, value]) => value !== undefined));
  registerEnvSecrets(variables);
  return variables;
}

/** `token` is unique to this command, and no other's starts with it. */
export async function runCommand(
  machine: NetworkedMachine,
  token: string,
  command: Command,
  options: CommandOptions,
  signal: AbortSignal,
): Promise<CommandResult> {
  const started = performance.now();
  const { stdin, timeoutMs } = options;
  const who = runAs(machine, options);
  const cwd = posix.resolve(machine.workdir, options.cwd ?? ".");
  const isScript = typeof command === "string";
  const argv = isScript ? [command] : command;
  const words = Object.fromEntries([cwd, ...argv].map((word, index) => [`NICEEVAL_${index}`, word]));

  const stdout = boundedOutput();
  const stderr = boundedOutput();
  const outcome = Promise.withResolvers<number | "timeout" | "abort">();
  const decoder = new TextDecoder();
  let trailers = 0;
  let fault: unknown;
  const onTrailer = (code: number): void => {
    if (++trailers === 2) outcome.resolve(code);
  };
  const takeStdout = (chunk: Uint8Array): void => {
    stdout.add(chunk);
    try {
      if (!fault) options.onStdout?.(decoder.decode(chunk, { stream: true }));
    } catch (error) {
      fault ??= error;
      outcome.resolve("abort");
    }
  };
  const onStdout = untilTrailer(token, takeStdout, onTrailer);
  const onStderr = untilTrailer(token, stderr.add, onTrailer);
  const ended = machine
    .exec({
      argv: ["sh", "-c", wrapper(Object.keys(words), isScript, stdin !== undefined, machine.keepsPipes)],
      env: { ...machine.network.variables, ...variablesOf(options.env), ...words, NICEEVAL_COMMAND: token },
      ...who,
      stdin: stdin === undefined ? undefined : once(stdin),
      onStdout,
      onStderr,
    })
    // With no trailers, the wrapper itself was killed, and that is never a success.
    .then((code) => outcome.resolve(code || 137), outcome.reject)
    .then(() => true);

  const abort = (): void => outcome.resolve("abort");
  const timer = timeoutMs === undefined ? undefined : setTimeout(outcome.resolve, timeoutMs, "timeout");
  signal.addEventListener("abort", abort);
  if (signal.aborted) abort();
  const end = await outcome.promise.finally(() => {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
  });

  if (typeof end === "string") {
    // The first try may come before the command has started.
    for (let tries = 0; tries < 5; tries++) {
      await killCommands(machine, token, who).catch(() => {});
      if (await withDeadline(ended, 200)) break;
    }
    if (end === "abort") throw fault ?? signal.reason;
  }
  if (end === NO_FOLDER) throw new UserError(`There is no folder ${cwd} in the sandbox.`, { code: "sandbox" });
  if (end === NO_PROGRAM) {
    throw new UserError(`There is no program "${isScript ? "sh" : argv[0]}" in the sandbox.`, {
      code: "missing-executable",
      fix:
        !isScript && /\s/.test(argv[0] ?? "")
          ? "Pass the arguments as a list, or use runShell for a whole command line."
          : "Install it in the image or in the provider's setup hook. For localSandbox, name its folder in readOnly.",
    });
  }
  onStdout();
  onStderr();
  if (end === "timeout") stderr.add(Buffer.from(`\n[timed out after ${formatDuration(timeoutMs ?? 0)}]\n`));
  return {
    exitCode: end === "timeout" ? TIMED_OUT : end,
    stdout: stdout.text(),
    stderr: stderr.text(),
    durationMs: performance.now() - started,
    ...(end === "timeout" && { timedOut: true }),
    ...((stdout.truncated || stderr.truncated) && { truncated: true }),
  };
}
