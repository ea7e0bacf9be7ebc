import { UserError } from "../model/errors.ts";
import { clip } from "../secrets/mask.ts";
import { quote } from "../text/shell-quote.ts";
import type { ExecRequest, Machine, Output } from "./driver.ts";
import { isRootUser } from "./fields.ts";
import { boundedOutput } from "./output.ts";

export interface ScriptResult {
  exitCode: number;
  /** Empty when `onStdout` was given. */
  stdout: Buffer;
  stderr: string;
}

export interface ScriptOptions {
  args?: readonly string[];
  root?: boolean;
  input?: AsyncIterable<Uint8Array>;
  onStdout?: ExecRequest["onStdout"] | undefined;
}

// An image's own PATH may start in the workspace. GNU tar would read a backslash in a name as an escape.
const PREAMBLE = 'export PATH="/usr/bin:/bin:$PATH" LC_ALL=C TAR_OPTIONS=--no-unquote';

/** Paths inside a sandbox need not be UTF-8, so listings and root scripts hold them with one character for each byte. */
export const toRaw = (text: string): string => Buffer.from(text).toString("latin1");
export const fromRaw = (raw: string): string => Buffer.from(raw, "latin1").toString();

export async function* once(data: string | Uint8Array): AsyncGenerator<Uint8Array> {
  yield typeof data === "string" ? Buffer.from(data) : data;
}

/** Whether work for this user can go through `runAsRoot`, and so spare a container an exec. */
export function canUseRootShell({ users, runAsRoot }: Machine, root: boolean): boolean {
  return users !== undefined && runAsRoot !== undefined && (root || isRootUser(users.current));
}

/** Runs one of niceeval's own scripts, with any bytes going in and coming out. */
export function runScript(machine: Machine, script: string, options: ScriptOptions = {}): Promise<ScriptResult> {
  const { args = [], root = false, input } = options;
  if (!input && canUseRootShell(machine, root))
    return runAsRoot(machine, toRaw(`set -- ${args.map(quote).join(" ")}\n${script}`), options.onStdout);
  return collect(options.onStdout, async (output) => {
    const exec: Exec = (text, more) =>
      machine.exec({
        argv: ["sh", "-c", `${PREAMBLE}\n${text}`, "sh", ...args],
        ...{ env: {}, root, stdin: undefined, ...output, ...more },
      });
    return machine.files ? throughFiles(machine.files, exec, script, input, output) : exec(script, { stdin: input });
  });
}

type Exec = (script: string, more?: Partial<ExecRequest>) => Promise<number>;

/** A service's SDK holds a whole file in memory, so large ones travel in parts of this size. */
const PART = 8 * 2 ** 20;

/** Runs a script where only files can carry bytes. */
async function throughFiles(
  files: NonNullable<Machine["files"]>,
  exec: Exec,
  script: string,
  input: AsyncIterable<Uint8Array> | undefined,
  output: Output,
): Promise<number> {
  const file = `/tmp/.niceeval-${crypto.randomUUID()}`;
  let parts = 0;
  for await (const part of inPiecesOf(PART, input ?? []))
    await files.upload(`${file}.in${String(parts++).padStart(6, "0")}`, part);
  const said = boundedOutput(2000);
  const run = `cat ${parts > 0 ? `${file}.in*` : "/dev/null"} 2>/dev/null | (${script}\n) >${file}.out`;
  const exitCode = await exec(`${run}; code=$?; rm -f ${file}.in*; wc -c <${file}.out; exit $code`, {
    onStdout: said.add,
  });
  // A login shell's profile may have spoken first.
  const size = Number(/\d+(?=\s*$)/.exec(said.text())?.[0] ?? Number.NaN);
  if (Number.isNaN(size)) return exitCode || 1;
  for (let part = 0; part * PART < size; part++) {
    if (size > PART) await exec(`dd if=${file}.out of=${file}.part bs=${PART} skip=${part} count=1 2>/dev/null`);
    output.onStdout(await files.download(`${file}.${size > PART ? "part" : "out"}`));
  }
  await exec(`rm -f ${file}.*`);
  return exitCode;
}

/** The same bytes, in pieces of at least `size` but for the last. */
export async function* inPiecesOf(
  size: number,
  stream: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
): AsyncGenerator<Buffer> {
  const pieces: Uint8Array[] = [];
  let held = 0;
  for await (const chunk of stream) {
    pieces.push(chunk);
    held += chunk.length;
    if (held < size) continue;
    held = 0;
    yield Buffer.concat(pieces.splice(0));
  }
  if (held > 0) yield Buffer.concat(pieces);
}

/** Runs a raw script of any length, which takes no input, as root. */
export function runAsRoot(machine: Machine, raw: string, onStdout?: ExecRequest["onStdout"]): Promise<ScriptResult> {
  const script = Buffer.from(`(${PREAMBLE}\n${raw}\n) </dev/null\n`, "latin1");
  const quickly = machine.runAsRoot;
  if (quickly) return collect(onStdout, (output) => quickly(script, output));
  if (machine.files) return runScript(machine, "exec sh", { root: true, input: once(script), onStdout });
  return collect(onStdout, (output) =>
    machine.exec({ argv: ["sh"], env: {}, root: true, stdin: once(script), ...output }),
  );
}

/** Raw shell code that ends by running `command` on all of the raw `paths`, of which there is at least one. */
export function forAll(paths: readonly string[], command: string): string {
  const words = paths.map(quote).join(" ");
  return words.length < 2 ** 16 ? `exec ${command} ${words}` : `printf '%s\\0' ${words} | xargs -0 ${command}`;
}

/** `what` completes "Could not …". */
export function expectSuccess(result: ScriptResult, what: string): ScriptResult {
  if (result.exitCode === 0) return result;
  const lacking = result.exitCode === 127;
  throw new UserError(`Could not ${what}: ${clip(result.stderr.trim(), 2000) || `exit code ${result.exitCode}`}`, {
    // An agent can remove a tool too, so its absence is not an outside cause.
    code: "sandbox",
    fix: lacking
      ? "A sandbox needs sh, tar, find, xargs, grep and the core utilities. Add them to the image."
      : undefined,
  });
}

/** A little over the largest file that may be read. Only a sandbox whose own tools were replaced can send more. */
const COLLECT_LIMIT = 513 * 2 ** 20;

async function collect(
  onStdout: ExecRequest["onStdout"] | undefined,
  run: (output: Output) => Promise<number>,
): Promise<ScriptResult> {
  const chunks: Uint8Array[] = [];
  const stderr = boundedOutput(2 ** 16);
  let fault: unknown;
  let size = 0;
  const exitCode = await run({
    onStdout(chunk) {
      // A full disk must fail this script, and not the connection that all of them share.
      try {
        size += chunk.length;
        if (fault) return;
        if (onStdout) onStdout(chunk);
        else if (size <= COLLECT_LIMIT) chunks.push(Buffer.from(chunk));
        else throw new UserError("The sandbox sent more than 512 MiB where a file was expected.", { code: "sandbox" });
      } catch (error) {
        fault ??= error;
      }
    },
    onStderr: stderr.add,
  });
  if (fault) throw fault;
  return { exitCode, stdout: Buffer.concat(chunks), stderr: stderr.text() };
}
