import { createBirpc } from "birpc";
import type { Fault } from "../model/catalog.ts";
import { messageOf, UserError } from "../model/errors.ts";
import type { CallMessage, ReplyMessage } from "./messages.ts";

type Argument<Signature> = Signature extends (argument: infer A) => unknown ? A : never;
type Result<Signature> = Signature extends (argument: never) => infer R ? R : never;

/** Asks the other process. It rejects with a `UserError` when the handler threw, or the process is gone. */
export type Ask<Calls> = <Name extends keyof Calls & string>(
  name: Name,
  argument: Argument<Calls[Name]>,
) => Promise<Result<Calls[Name]>>;

export type Handlers<Calls> = {
  [Name in keyof Calls]: (argument: Argument<Calls[Name]>) => Result<Calls[Name]> | Promise<Result<Calls[Name]>>;
};

export function errorFrom({ message, fix, code, outside, file, line }: Fault): UserError {
  return new UserError(message, { fix, code, outside, at: file ? { file, line } : undefined });
}

/** An error as plain data. For one that project code threw, `faultOf` finds its place too. */
export function faultFrom(error: unknown): Fault {
  if (!(error instanceof UserError)) return { message: messageOf(error) };
  return { message: error.message, fix: error.fix, code: error.code, outside: error.outside, ...error.at };
}

export interface Caller<Theirs> {
  ask: Ask<Theirs>;
  /** For a call, it settles once the handler has begun. Wait for that to keep the call ahead of later messages. */
  receive(message: CallMessage | ReplyMessage): Promise<void> | undefined;
  /** Rejects every open and later call. */
  close(reason: Error): void;
}

/** Handlers give this and never throw, since birpc would take `throw undefined` for a success. */
type Outcome = Pick<ReplyMessage, "value" | "fault">;

type BirpcMessage = { t: "q"; i: string; m: string; a: unknown[] } | { t: "s"; i: string; r?: Outcome; e?: unknown };

/** In one piece, birpc's random id would look like a token, and every executor would load the rules that mask those. */
const halved = (id: string): string => `${id.slice(0, 10)}:${id.slice(10)}`;

/** One end of a two-way exchange of calls and replies. birpc pairs them up, and they travel as our own messages. */
export function caller<Theirs, Ours>(
  send: (message: CallMessage | ReplyMessage) => void,
  handlers: Partial<Handlers<Ours>>,
  toFault: (error: unknown) => Fault,
): Caller<Theirs> {
  let deliver: (message: BirpcMessage) => void;
  let closed: Error | undefined;

  async function answer(name: string, argument: unknown, onBegun: () => void): Promise<Outcome> {
    onBegun();
    try {
      const handler = handlers[name as keyof Ours] as (argument: unknown) => unknown;
      return { value: await handler(argument) };
    } catch (error) {
      return { fault: toFault(error) };
    }
  }

  function post(message: BirpcMessage): void {
    if (message.t === "q") send({ type: "call", id: halved(message.i), name: message.m, argument: message.a[0] });
    else send({ type: "reply", id: message.i, ...(message.r ?? { fault: toFault(message.e) }) });
  }

  const rpc = createBirpc<Record<string, (argument: unknown) => Outcome>, { answer: typeof answer }, false>(
    { answer },
    {
      post,
      on(listener) {
        deliver = listener;
      },
      timeout: -1,
      proxify: false,
    },
  );

  return {
    async ask(name, argument) {
      if (closed) throw closed;
      const { value, fault } = await rpc.$call(name, argument);
      if (fault) throw errorFrom(fault);
      return value as never;
    },
    receive(message) {
      if (message.type === "reply") return void deliver({ t: "s", i: message.id.replace(":", ""), r: message });
      return new Promise((onBegun) =>
        deliver({ t: "q", i: message.id, m: "answer", a: [message.name, message.argument, onBegun] }),
      );
    },
    close(reason) {
      closed = reason;
      rpc.$rejectPendingCalls(({ reject }) => reject(reason));
    },
  };
}
