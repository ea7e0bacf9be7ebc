import { UserError } from "../../model/errors.ts";
import type { ExecRequest } from "../driver.ts";
import { frame, GUEST_SOURCE, readFrames } from "./guest.ts";

const PIECE = 2 ** 18;

interface Running {
  request?: ExecRequest;
  exit: PromiseWithResolvers<number>;
  wantsInput?(): void;
}

export interface Connection {
  exec(request: ExecRequest): Promise<number>;
  stop(): Promise<void>;
}

/** Starts the guest with `runtime`, a command line that ends in Bun. It throws the guest's own words if it cannot start. */
export async function connect(runtime: string[], cwd: string, env: Record<string, string>): Promise<Connection> {
  const guest = Bun.spawn([...runtime, "-e", "eval(Bun.env.GUEST)"], {
    cwd,
    // On the command line, its source would match many a `pkill -f`.
    env: { BUN_BE_BUN: "1", GUEST: GUEST_SOURCE },
    stdio: ["pipe", "pipe", "pipe"],
    // Ctrl-C must not reach it, because teardowns still need it.
    detached: true,
  });
  const running = new Map<number, Running>();
  const ready = Promise.withResolvers<number>();
  running.set(0, { exit: ready });
  let lastId = 0;
  let gone: Error | undefined;

  const closed = readFrames(guest.stdout, (id, kind, payload) => {
    const command = running.get(id);
    if (kind === 1) command?.request?.onStdout(payload);
    if (kind === 2) command?.request?.onStderr(payload);
    if (kind === 3) command?.wantsInput?.();
    if (kind !== 0) return;
    running.delete(id);
    command?.wantsInput?.();
    command?.exit.resolve(Number(payload.toString()));
  }).then(async () => {
    const said = (await guest.stderr.text()).trim();
    gone = new UserError(said || "The sandbox has ended. A command may have killed every process in it.", {
      code: "sandbox",
    });
    for (const { exit } of running.values()) exit.reject(gone);
  });

  async function send(id: number, kind: number, payload: Uint8Array): Promise<void> {
    try {
      await Promise.all([guest.stdin.write(frame(id, kind, payload)), guest.stdin.flush()]);
    } catch {
      // The guest has ended, which fails every command with a better reason.
    }
  }

  async function feed(id: number, stdin: AsyncIterable<Uint8Array>): Promise<void> {
    try {
      for await (const chunk of stdin) {
        for (let at = 0; at < chunk.length; at += PIECE) {
          const command = running.get(id);
          if (!command) return;
          // Without this wait, a large upload would pile up in the guest.
          await new Promise<void>((wantsInput) => {
            command.wantsInput = wantsInput;
            send(id, 1, chunk.subarray(at, at + PIECE));
          });
        }
      }
    } finally {
      await send(id, 2, new Uint8Array());
    }
  }

  await ready.promise;
  return {
    exec(request) {
      if (gone) return Promise.reject(gone);
      const id = ++lastId;
      const exit = Promise.withResolvers<number>();
      running.set(id, { request, exit });
      const start = { argv: request.argv, env: { ...env, ...request.env }, hasInput: request.stdin !== undefined };
      send(id, 0, Buffer.from(JSON.stringify(start)));
      if (request.stdin) feed(id, request.stdin).catch(exit.reject);
      return exit.promise;
    },
    async stop() {
      guest.kill("SIGKILL");
      await closed;
    },
  };
}
