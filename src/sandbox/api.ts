import { chmodSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, posix, relative } from "node:path";
import * as z from "zod";
import { UserError } from "../model/errors.ts";
import { contentHash } from "../model/hash.ts";
import { callable, parse, strict } from "../model/parse.ts";
import { clip, mask } from "../secrets/mask.ts";
import { PATH_RULE } from "../text/path-rule.ts";
import { type Command, killCommands, type RunAs, runAs, runCommand } from "./command.ts";
import { userField } from "./fields.ts";
import { matcher } from "./globs.ts";
import type { Instance, NetworkedMachine } from "./instance.ts";
import type { CommandOptions, CommandResult, FileOptions, Sandbox, UploadOptions } from "./sandbox.ts";
import { expectSuccess, runScript } from "./script.ts";
import { download, exists, hostEntries, upload } from "./transfer.ts";

/** What a sandbox needs from whoever is using it. */
export interface SandboxCaller {
  /** The signal of the phase that is running. */
  signal(): AbortSignal;
  /** Whether a non-zero exit throws by default. */
  checks(): boolean;
  /** The absolute form of a path that the user's code named. It is called before the first `await`. */
  resolve(path: string | URL): string;
  /** Told of each host file or folder that goes in. */
  uploaded?(path: string): void;
  /** Host files that stay out when their folder is uploaded. */
  withholds?(path: string): boolean;
  /** Wraps every call. */
  around?<T>(name: string, call: () => Promise<T>): Promise<T>;
  /** Keeps `work` out of the user's time. `what` names it if it never ends. */
  untimed?<T>(what: string, work: Promise<T>): Promise<T>;
  /** Told that a command starts, and through what it returns, how it ended. */
  onCommand?(line: string): (exitCode: number | undefined, result?: CommandResult) => void;
}

export interface SandboxApi {
  readonly sandbox: Sandbox;
  /** Kills all that its commands have left running. */
  killProcesses(): Promise<void>;
  /** Runs `work`, and gives a hash of the calls that it made, which is the same in any sandbox. */
  hashCalls(work: () => Promise<void>): Promise<string>;
}

/** Linux takes no longer argument or variable. */
const WORD_LIMIT = 127 * 1024;
const word = z
  .string()
  .refine((text) => !text.includes("\0"), "must not hold a NUL character")
  .refine((text) => Buffer.byteLength(text) <= WORD_LIMIT, "is longer than 127 KiB. Pass it in a file or on stdin");
// Every command starts under sh, which may drop any other name without a word.
const isName = (name: string): boolean => /^[A-Za-z_]\w*$/.test(name);
const filePath = word.min(1);
const textOrBytes = z.union([z.string(), z.instanceof(Uint8Array)], "expected text or bytes");
const commandSchema = z.object({
  command: word,
  args: z.array(word),
  options: strict({
    env: z
      .union([z.record(z.string(), word.optional()), z.array(z.string())], "expected { NAME: text } or a list of names")
      .superRefine((env, context) => {
        const odd = (Array.isArray(env) ? env : Object.keys(env)).find((name) => !isName(name));
        if (odd !== undefined)
          context.addIssue(`${JSON.stringify(odd)} must have only letters, digits and _ in its name`);
      })
      .optional(),
    cwd: word.optional(),
    root: z.boolean().optional(),
    user: userField.optional(),
    timeoutMs: z
      .number()
      .positive()
      .max(2 ** 31 - 1)
      .optional(),
    stdin: textOrBytes.optional(),
    check: z.boolean().optional(),
    onStdout: callable.optional(),
  }),
});

const fileOptions = strict({ root: z.boolean().optional() });
const pattern = z.string().regex(/^[^!]/, "expected a pattern that is not empty and does not start with !");
const uploadOptions = strict({ ...fileOptions.shape, exclude: z.array(pattern).optional() });

const live = new WeakMap<Sandbox, { machine: NetworkedMachine; caller: SandboxCaller }>();
let surfaces = 0;

export function machineOf(sandbox: Sandbox): NetworkedMachine {
  const machine = live.get(sandbox)?.machine;
  if (!machine) throw new TypeError("Expected a live sandbox.");
  return machine;
}

/** Only the first attempts wait for an install, so it must not count toward their timeout. */
export function installing<T>(sandbox: Sandbox, what: string, work: Promise<T>): Promise<T> {
  return live.get(sandbox)?.caller.untimed?.(`Installing ${what}`, work) ?? work;
}

/** The `Sandbox` that users see, for any provider. */
export function sandboxApiOf({ id, sandboxId, machine }: Instance, caller: SandboxCaller): SandboxApi {
  const group = `${id}-${surfaces++}-`;
  const usersOfCommands = new Map<string, RunAs>();
  let commands = 0;
  let calls: unknown[] | undefined;

  const inside = (path: string): string =>
    posix.resolve(machine.workdir, parse(filePath, path, "A path in the sandbox"));

  function call<T>(name: string, given: unknown[], work: () => Promise<T>): Promise<T> {
    calls?.push([name, given]);
    const guarded = async (): Promise<T> => {
      caller.signal().throwIfAborted();
      return work();
    };
    return caller.around ? caller.around(name, guarded) : guarded();
  }

  async function run(command: Command, options: CommandOptions): Promise<CommandResult> {
    const line = typeof command === "string" ? command : command.join(" ");
    const check = options.check ?? caller.checks();
    const ended = caller.onCommand?.(line);
    let result: CommandResult | undefined;
    try {
      const who = runAs(machine, options);
      usersOfCommands.set(JSON.stringify(who), who);
      result = await runCommand(machine, `${group}${commands++}.`, command, options, caller.signal());
    } finally {
      ended?.(result?.exitCode, result);
    }
    if (!check || result.exitCode === 0) return result;
    const said = mask(result.stderr.trim() || result.stdout.trim())
      .slice(-2000)
      .toWellFormed();
    throw new UserError(`\`${clip(line, 200)}\` exited with code ${result.exitCode}.${said && `\n${said}`}`, {
      code: "command-failed",
      fix: options.check ? undefined : "If it is allowed to fail, pass { check: false }.",
    });
  }

  function copyIn(kind: "file" | "folder", from: string | URL, to: string, options: UploadOptions = {}): Promise<void> {
    const source = caller.resolve(from);
    const name = kind === "file" ? "uploadFile" : "uploadDirectory";
    return call(name, [source, to, options], async () => {
      const { root, exclude = [] }: UploadOptions = parse(kind === "file" ? fileOptions : uploadOptions, options, name);
      const stats = statSync(source, { throwIfNoEntry: false });
      if (!(kind === "file" ? stats?.isFile() : stats?.isDirectory())) {
        throw new UserError(`There is no ${kind} ${source} to upload.`, {
          fix: PATH_RULE,
        });
      }
      const target = inside(kind === "file" && /(^\.|\/)$/.test(to) ? posix.join(to, basename(source)) : to);
      const excludes = matcher(exclude);
      const entries = hostEntries(
        source,
        target,
        (path) => caller.withholds?.(path) || excludes(relative(source, path)),
      );
      caller.uploaded?.(source);
      if (entries.length > 0) return upload(machine, entries, { root });
      machine.confine?.(target);
      expectSuccess(
        await runScript(machine, 'mkdir -p "$1"', { args: [target], root }),
        `make ${target} in the sandbox`,
      );
    });
  }

  const asked = (name: string, options: FileOptions = {}): FileOptions => parse(fileOptions, options, name);

  const sandbox: Sandbox = {
    workdir: machine.workdir,
    sandboxId,
    runCommand: (command, args = [], options = {}) =>
      call("runCommand", [command, args, options], () => {
        parse(commandSchema, { command, args, options }, "runCommand");
        return run([command, ...args], options);
      }),
    runShell: (script, options = {}) =>
      call("runShell", [script, options], () => {
        parse(commandSchema, { command: script, args: [], options }, "runShell");
        return run(script, options);
      }),
    readFile: (path, options) =>
      call("readFile", [path], async () =>
        (await download(machine, inside(path), asked("readFile", options))).bytes.toString(),
      ),
    fileExists: (path, options) =>
      call("fileExists", [path], () => exists(machine, inside(path), asked("fileExists", options))),
    writeFiles: (files, options) =>
      call("writeFiles", [files, options], () =>
        upload(
          machine,
          Object.entries(parse(z.record(z.string(), textOrBytes), files, "writeFiles")).map(([path, content]) => ({
            type: "file",
            path: inside(path),
            mode: 0o644,
            content: Buffer.from(content),
          })),
          asked("writeFiles", options),
        ),
      ),
    uploadFile: (from, to = "./", options) => copyIn("file", from, to, options),
    uploadDirectory: (from, to = ".", options) => copyIn("folder", from, to, options),
    downloadFile(path, to, options) {
      const target = to && caller.resolve(to);
      return call("downloadFile", [path], async () => {
        const { bytes, mode } = await download(machine, inside(path), asked("downloadFile", options));
        if (target) {
          mkdirSync(dirname(target), { recursive: true });
          writeFileSync(target, bytes);
          chmodSync(target, mode);
        }
        return new Uint8Array(bytes);
      });
    },
    checkout: (source) =>
      call("checkout", [source], async () =>
        (await import("./checkout.ts")).checkout(machine, source, caller.resolve, caller.signal()),
      ),
  };
  live.set(sandbox, { machine, caller });
  return {
    sandbox,
    async killProcesses() {
      await Promise.all(usersOfCommands.values().map((who) => killCommands(machine, group, who)));
      usersOfCommands.clear();
    },
    async hashCalls(work) {
      const made: unknown[] = [];
      calls = made;
      await work().finally(() => {
        calls = undefined;
      });
      const text = JSON.stringify(made, (_, value) => (value instanceof Uint8Array ? contentHash(value) : value));
      return contentHash(text.replaceAll(sandboxId, ""));
    },
  };
}
