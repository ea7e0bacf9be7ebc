import { UserError } from "../model/errors.ts";
import { clip } from "../secrets/mask.ts";
import type { ExecRequest, Machine, Output } from "./driver.ts";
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

export function quote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

/** Paths inside a sandbox need not be UTF-8, so listings and root scripts hold them with one character for each byte. */
export const toRaw = (text: string): string => Buffer.from(text).toString("latin1");
export const fromRaw = (raw: string): string => Buffer.from(raw, "latin1").toString();

export async function* once(data: string | Uint8Array): AsyncGenerator<Uint8Array> {
  yield typeof data === "string" ? Buffer.from(data) : data;
}

/** Runs one of niceeval's own scripts, with any bytes going in and coming out. */
export function runScript(machine: Machine, script: string, options: ScriptOptions = {}): Promise<ScriptResult> {
  const { args = [], root = false, input } = options;
  return collect(options.onStdout, async (output) => {
    const exec = (text: string, stdin?: AsyncIterable<Uint8Array>): Promise<number> =>
      machine.exec({ argv: ["sh", "-c", `${PREAMBLE}\n${text}`, "sh", ...args], env: {}, root, stdin, ...output });
    if (!machine.files) return exec(script, input);

    const file = `/tmp/.niceeval-${crypto.randomUUID()}`;
    if (input) await machine.files.upload(`${file}.in`, Buffer.concat(await Array.fromAsync(input)));
    const exitCode = await exec(`(${script}\n) <${input ? `${file}.in` : "/dev/null"} >${file}.out`);
    output.onStdout(await machine.files.download(`${file}.out`));
    await exec(`rm -f ${file}.in ${file}.out`);
    return exitCode;
  });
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
    code: lacking ? "missing-prerequisite" : "sandbox",
    fix: lacking
      ? "A sandbox needs sh, tar, find, xargs, grep and the core utilities. Add them to the image."
      : undefined,
  });
}

async function collect(
  onStdout: ExecRequest["onStdout"] | undefined,
  run: (output: Output) => Promise<number>,
): Promise<ScriptResult> {
  const chunks: Uint8Array[] = [];
  const stderr = boundedOutput(2 ** 16);
  let fault: unknown;
  const exitCode = await run({
    onStdout(chunk) {
      // A full disk must fail this script, and not the connection that all of them share.
      try {
        if (onStdout) onStdout(chunk);
        else chunks.push(Buffer.from(chunk));
      } catch (error) {
        fault ??= error;
      }
    },
    onStderr: stderr.add,
  });
  if (fault) throw fault;
  return { exitCode, stdout: Buffer.concat(chunks), stderr: stderr.text() };
}
