export interface CommandOptions {
  /** Variables to add, by value or as names of the host's. Nothing else comes from the host. */
  env?: Record<string, string | undefined> | readonly string[];
  /** Relative to `workdir`. */
  cwd?: string;
  root?: boolean;
  /** A name or a uid to run as. Only Docker has users other than root. */
  user?: string;
  /** When it passes, the command's whole process tree is killed, and its exit code is 124. */
  timeoutMs?: number;
  stdin?: string | Uint8Array;
  /** Throw on a non-zero exit. The default inside hooks. */
  check?: boolean;
  /** Sees all of the output as it comes, however little of it the result keeps. */
  onStdout?(text: string): void;
}

export interface CommandResult {
  exitCode: number;
  stdout: string;
  stderr: string;
  durationMs: number;
  /** Present when `timeoutMs` ended it. */
  timedOut?: true;
  /** Present when a stream passed 16 MiB, so that only its head and tail were kept. */
  truncated?: true;
}

export interface FileOptions {
  /** Read or write as root. */
  root?: boolean;
}

export interface UploadOptions extends FileOptions {
  /** What to leave out, written as in `.gitignore`. */
  exclude?: readonly string[];
}

/** A workspace in which commands run. Relative paths inside it start at `workdir`. */
export interface Sandbox {
  readonly workdir: string;
  readonly sandboxId: string;
  /** Runs a program, with no shell in between. A missing program throws. */
  runCommand(command: string, args?: readonly string[], options?: CommandOptions): Promise<CommandResult>;
  runShell(script: string, options?: CommandOptions): Promise<CommandResult>;
  readFile(path: string, options?: FileOptions): Promise<string>;
  fileExists(path: string, options?: FileOptions): Promise<boolean>;
  /** Writes text or bytes, making their folders. */
  writeFiles(files: Record<string, string | Uint8Array>, options?: FileOptions): Promise<void>;
  /** Copies a file in. `./` and `../` start at the eval file, other paths at the project root. */
  uploadFile(from: string | URL, to?: string, options?: FileOptions): Promise<void>;
  /** Copies a folder's contents in, by default to `workdir`. `from` resolves as for `uploadFile`. */
  uploadDirectory(from: string | URL, to?: string, options?: UploadOptions): Promise<void>;
  /** A file's bytes. With `to`, they are also saved on the host. */
  downloadFile(path: string, to?: string | URL, options?: FileOptions): Promise<Uint8Array>;
  /** Puts that commit in the workspace, without its later history. */
  checkout(source: { repo: string; commit: string }): Promise<void>;
}
