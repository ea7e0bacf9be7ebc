import type { NetworkMode, Networks } from "./network/setting.ts";

export interface ExecRequest {
  /** A program and its arguments, to be run with no shell in between. */
  argv: string[];
  /** Added to the sandbox's own variables. */
  env: Record<string, string>;
  root: boolean;
  /** @internal Given only to a machine that has `users`. */
  user?: string;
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

/** A `SandboxHandle` with the extra operations that only built-in providers have. */
export interface Machine extends SandboxHandle {
  /** Where the host's tools folder is mounted, if the mount took. */
  toolsDir?: string;
  /** The tools folder is surely the host's, as it need not be with an engine in a virtual machine. */
  sharesFiles?: boolean;
  /** The home folder of the user who runs its commands. */
  home?: string;
  /** Where the host can read its home folder and its own /proc, which is quicker than running a script to read them. */
  onHost?: { home: string; proc: string | undefined };
  /** Present where a command can run as any user. */
  users?: {
    /** Who runs a command that names nobody. */
    current: string;
    /** Changes that, and `home` with it. */
    use(user: string): Promise<void>;
  };
  /** Its workspace has nothing in it at first. */
  startsEmpty?: boolean;
  /** `none` is no route out, and `host` the host's own network. Otherwise it has whatever its provider gave it. */
  reach?: "none" | "host";
  /** Its own definition cuts it off from the internet, as `network: false` does. */
  offline?: boolean;
  /** One of its processes as the host numbers them, if it runs on the host's kernel. */
  hostPid?(): Promise<number | undefined>;
  /** Runs node in its network, but outside its image. */
  nodeBeside?(args: string[], request: Omit<ExecRequest, "argv">): Promise<number>;
  /** The names by which it knows itself and the services beside it. */
  localNames?: string[];
  /** The addresses of those names, filled in as they start. Present when there are services, which use its proxy too. */
  neighbours?: Map<string, string>;
  /** Starts its services and its entrypoint, once its network is up. */
  start?(variables: Record<string, string>): Promise<void>;
  /** One of the services beside it. */
  service?(name: string): Machine | undefined;
  /** A command's output goes to real pipes, which are read for as long as any process holds them. */
  keepsPipes?: boolean;
  /** The ctime, in seconds, that a file would get now. It spares a listing a process, and implies GNU's `find`. */
  fileClock?(): string;
  /** Runs a shell script as root, for less than `exec` costs. */
  runAsRoot?(script: Uint8Array, output: Output): Promise<number>;
  /** Throws for a path that leads out of a sandbox that is not isolated. */
  confine?(path: string): void;
}

export interface MachineRequest extends CreateRequest {
  /** It may be kept, so it must not remove itself when this process ends. */
  keepable: boolean;
  network: NetworkMode;
}

/** What a user of sandboxes says. The rest comes from the provider. */
export type InstanceRequest = Omit<MachineRequest, "id" | "network">;

export interface Driver {
  address: Address;
  /** Builds or pulls what `create` needs. That can take long, so it has time limits of its own. */
  fetchImages?(request: InstanceRequest): Promise<unknown>;
  create(request: MachineRequest): Promise<Machine>;
  /** Removes all that is left of a sandbox. One that is already gone is no error. */
  destroy?(sandboxId: string): unknown;
  /** Runs a program in a kept sandbox, on this process's own terminal, and gives its exit code. */
  enter?(sandboxId: string, argv: string[], networks: Networks): Promise<number>;
  /** An idle one costs no money, so a spare is kept ready. */
  keepsSpare?: boolean;
}
