import { UserError } from "../../model/errors.ts";
import { readLines } from "../../platform/lines.ts";
import { boundedOutput } from "../output.ts";
import { drain } from "./pipes.ts";

export type Code = (string | Uint8Array)[];

export interface Shell {
  send(code: Code): void;
  /** Waits for a line that starts with these two words, and gives the number after them. It rejects if the shell ends. */
  waitFor(words: string): Promise<number>;
  stop(): Promise<void>;
}

/** Starts a command line that ends in a shell, which reads its code from us. `fourth` becomes its descriptor 3. */
export function startShell(argv: string[], env: Record<string, string>, fourth: number): Shell {
  // Ctrl-C must not reach it, because teardowns still need it.
  const child = Bun.spawn(argv, { cwd: "/", env, stdio: ["pipe", "pipe", "pipe", fourth], detached: true });
  const waiting = new Map<string, PromiseWithResolvers<number>>();
  let gone: Error | undefined;

  function onLine(line: string): void {
    const [id, event, number] = line.split(" ");
    waiting.get(`${id} ${event}`)?.resolve(Number(number));
    waiting.delete(`${id} ${event}`);
  }

  async function listen(): Promise<void> {
    const stderr = boundedOutput(2000);
    await Promise.all([readLines(child.stdout, onLine, { enough: 100 }), drain(child.stderr, stderr.add)]);
    const said = stderr.text().trim();
    gone = new UserError(said || "The sandbox has ended. A command may have killed every process in it.", {
      code: "sandbox",
    });
    for (const { reject } of waiting.values()) reject(gone);
  }
  const ended = listen();

  return {
    send(code) {
      const write = (): unknown => Promise.all([...code.map((piece) => child.stdin.write(piece)), child.stdin.flush()]);
      // If it has ended, `waitFor` says so, with a better reason.
      Promise.try(write).catch(() => {});
    },
    waitFor(words) {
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
