export interface ExecRequest {
  /** A program and its arguments, to be run with no shell in between. */
  argv: string[];
  /** Added to the sandbox's own variables. */
  env: Record<string, string>;
  root: boolean;
  /** To be written as it comes, and then closed. When it is absent, the program reads an empty input. */
  stdin: AsyncIterable<Uint8Array> | undefined;
  /** To be called with output as it comes. */
  onStdout(chunk: Uint8Array): void;
  onStderr(chunk: Uint8Array): void;
}

export type Output = Pick<ExecRequest, "onStdout" | "onStderr">;

/** All that a provider does for one sandbox. Files, timeouts, output limits and the diff are built on top of it. */
export interface SandboxHandle {
  /** What `destroy` is given. By default, the `id` that `create` was given. */
  sandboxId?: string;
  /** An absolute path, which commands can write to. */
  workdir: string;
  /** Runs one program to its end, and gives its exit code. */
  exec(request: ExecRequest): Promise<number>;
  /** Needed only where `exec` cannot carry arbitrary bytes. The paths are absolute. */
  files?: {
    upload(path: string, bytes: Uint8Array): Promise<void>;
    download(path: string): Promise<Uint8Array>;
  };
  /** The folders, such as `["/"]`, whose changes make a snapshot of `prepare`. Without them, it runs each time. */
  snapshotFolders?: string[];
  /** Ends all of its processes and lets go of its connections. `destroy` is called after it. */
  stop?(): unknown;
}

export interface CreateRequest {
  /** Unique, and safe as a file or host name. Label the sandbox with it. */
  id: string;
  /** The eval's `environment`. */
  environment: string | undefined;
  signal: AbortSignal;
  /** Shows a message in the live view. */
  progress(message: string): void;
}

/** What `sandbox enter` and the clean-up after a crash need to find a sandbox again. It never holds a secret. */
export type Address = Record<string, string>;

/** A handle with the short cuts that only built-in providers have. */
export interface Machine extends SandboxHandle {
  /** Where the host's tools folder is mounted, if the mount took. */
  toolsDir?: string;
  /** Where niceeval's own runtime is mounted. */
  runtime?: string;
  /** Its workspace has nothing in it at first. */
  startsEmpty?: boolean;
  /** It shares the host's loopback. */
  hostNetwork?: boolean;
  /** A command's output goes to real pipes, which are read for as long as any process holds them. */
  keepsPipes?: boolean;
  /** The ctime, in seconds, that a file would get now. It spares a listing a process, and implies GNU's `find`. */
  fileClock?(): string;
  /** Runs a shell script as root, for less than `exec` costs. */
  runAsRoot?(script: Uint8Array, output: Output): Promise<number>;
  /** Throws for a path that leads out of a sandbox that has no walls. */
  confine?(path: string): void;
}

export interface MachineRequest extends CreateRequest {
  /** It may be kept, so it must not remove itself when this process ends. */
  keepable: boolean;
}

export interface Driver {
  address: Address;
  create(request: MachineRequest): Promise<Machine>;
  /** Removes all that is left of a sandbox. One that is already gone is no error. */
  destroy?(sandboxId: string): unknown;
  /** Runs a program in a kept sandbox, on this process's own terminal, and gives its exit code. */
  enter?(sandboxId: string, argv: string[]): Promise<number>;
  /** An idle one costs no money, so a spare is kept ready. */
  keepsSpare?: boolean;
}
