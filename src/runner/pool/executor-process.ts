import { closeSync } from "node:fs";
import { messageOf, UserError } from "../../model/errors.ts";
import { withDeadline } from "../../platform/deadline.ts";
import { readLines } from "../../platform/lines.ts";
import { type Ask, caller, faultFrom, type Handlers } from "../../protocol/caller.ts";
import {
  type ExecutorCalls,
  type FromExecutor,
  MESSAGE_FD,
  MOST_IN_MESSAGE,
  MOST_PRINTED,
  type SupervisorCalls,
  type ToExecutor,
} from "../../protocol/messages.ts";
import { readEventLine } from "../../protocol/sealed.ts";
import { clip, mask, registerSecret } from "../../secrets/mask.ts";
import { spawnExecutor } from "./spawn.ts";
import type { TransportEvent } from "./transport.ts";

/** What an executor says of its own accord. */
export type ExecutorEvent = TransportEvent | Extract<FromExecutor, { type: "loading" | "loaded" | "alive" }>;

export interface ExecutorListener {
  emit?(event: ExecutorEvent): void;
  calls?: Partial<Handlers<SupervisorCalls>>;
}

export interface ExecutorProcess {
  /** It may be replaced while the executor lives. */
  listener: ExecutorListener;
  /** Rejects with a `UserError` of code `crash` if the executor dies first. */
  ask: Ask<ExecutorCalls>;
  /** Messages sent in one turn of the event loop go in one write. */
  send(message: ToExecutor): void;
  /** Closes its input once what was sent has gone. It can still answer. */
  hangUp(): void;
  /** Settles once it has ended and all that it said has been delivered, with how it ended: `was killed by SIGKILL`. */
  readonly ended: Promise<string>;
  /** Ends it at once, with all that it started. */
  kill(): void;
}

/** Starts an executor. It masks its own messages, and what its children print is masked here. */
export function startExecutor(root: string, listener: ExecutorListener = {}): ExecutorProcess {
  const { child, kill, release } = spawnExecutor(root);
  const emit = (event: ExecutorEvent): void => executor.listener.emit?.(event);
  let outbox = "";
  let lastWords = "";

  function send(message: ToExecutor): void {
    if (outbox === "") queueMicrotask(flush);
    outbox += `${JSON.stringify(message)}\n`;
  }

  async function flush(): Promise<void> {
    const text = outbox;
    outbox = "";
    try {
      await Promise.all([child.stdin.write(text), child.stdin.flush()]);
    } catch {
      // It has died, which `ended` reports.
    }
  }

  const handlers = new Proxy({}, { get: (_, name: keyof SupervisorCalls) => executor.listener.calls?.[name] });
  const calls = caller<ExecutorCalls, SupervisorCalls>(send, handlers, faultFrom);

  function receive(line: string): Promise<void> | undefined {
    if (line.length > MOST_IN_MESSAGE) throw new Error(`it is longer than ${MOST_IN_MESSAGE / 2 ** 20} MiB`);
    const event = readEventLine(line);
    if (event) return void emit(event);
    const message: FromExecutor = JSON.parse(line);
    if (message.type === "call" || message.type === "reply") return calls.receive(message);
    if (message.type === "secret") registerSecret(message.name, message.value);
    else emit(message);
    return undefined;
  }

  function printed(line: string): void {
    const text = clip(mask(line), MOST_PRINTED);
    lastWords = `${lastWords}${text}\n`.slice(-600);
    emit({ type: "print", text });
  }

  const messages = readLines(chunksFrom(child.stdio[MESSAGE_FD] as number), receive, {
    afterBatch: () => emit({ type: "caught-up" }),
    enough: MOST_IN_MESSAGE + 1,
  }).catch((error) => {
    // Project code may have written to the channel. Nothing more can be heard, so this is a death like any other.
    printed(`A message from the process that runs project code could not be read: ${messageOf(error)}`);
    kill();
  });
  // What its children and native code write to the real descriptors. Twice what is shown is read, to find secrets whole.
  const output = [child.stdout, child.stderr].map((stream) =>
    readLines(stream, printed, { onRest: printed, enough: 2 * MOST_PRINTED }),
  );

  const executor: ExecutorProcess = {
    listener,
    ask: calls.ask,
    send,
    hangUp: () => queueMicrotask(() => void Promise.try(() => child.stdin.end()).catch(() => {})),
    kill,
    ended: child.exited.then(async (code) => {
      kill();
      release();
      await messages;
      // A daemon that it started may hold its output open for ever.
      await withDeadline(Promise.all(output), 50);
      const how = child.signalCode ? `was killed by ${child.signalCode}` : `exited with code ${code}`;
      const said = lastWords.trim() && `\nIts last output: ${lastWords.trim()}`;
      calls.close(new UserError(`The process that runs project code ${how}.${said}`, { code: "crash" }));
      return how;
    }),
  };
  return executor;
}

/** Reads an extra pipe to its end, and closes it. On Windows it is a handle, which only a socket can take. */
async function* chunksFrom(fd: number): AsyncIterable<Uint8Array> {
  if (process.platform === "win32") return yield* require("node:net").connect({ fd });
  try {
    yield* Bun.file(fd).stream();
  } finally {
    closeSync(fd);
  }
}
