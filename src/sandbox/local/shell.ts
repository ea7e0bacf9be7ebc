import { UserError } from "../../model/errors.ts";
import { readLines } from "../../platform/lines.ts";

export type Code = (string | Uint8Array)[];

export interface Shell {
  send(code: Code): void;
  /** Waits for a line that starts with these two words, and gives the number after them. It rejects if the shell ends. */
  heard(words: string): Promise<number>;
  stop(): Promise<void>;
}

/** Starts a command line that ends in a shell, which reads its code from us. */
export function startShell(argv: string[], env: Record<string, string>): Shell {
  // Ctrl-C must not reach it, because teardowns still need it.
  const child = Bun.spawn(argv, { cwd: "/", env, stdio: ["pipe", "pipe", "pipe"], detached: true });
  const waiting = new Map<string, PromiseWithResolvers<number>>();
  let gone: Error | undefined;

  async function listen(): Promise<void> {
    await readLines(child.stdout, (line) => {
      const [id, event, number] = line.split(" ");
      waiting.get(`${id} ${event}`)?.resolve(Number(number));
      waiting.delete(`${id} ${event}`);
    });
    const said = (await child.stderr.text()).trim();
    gone = new UserError(said || "The sandbox has ended. A command may have killed every process in it.", {
      code: "sandbox",
    });
    for (const { reject } of waiting.values()) reject(gone);
  }
  const ended = listen();

  return {
    send(code) {
      const write = (): unknown => Promise.all([...code.map((piece) => child.stdin.write(piece)), child.stdin.flush()]);
      // If it has ended, `heard` says so, with a better reason.
      Promise.try(write).catch(() => {});
    },
    heard(words) {
      const line = Promise.withResolvers<number>();
      if (gone) line.reject(gone);
      else waiting.set(words, line);
      line.promise.catch(() => {});
      return line.promise;
    },
    async stop() {
      child.kill("SIGKILL");
      await ended;
    },
  };
}
