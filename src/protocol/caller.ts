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
  receive(message: CallMessage | ReplyMessage): void;
  /** Rejects every open and later call. */
  close(reason: Error): void;
}

/** One end of a two-way exchange of calls and replies. */
export function caller<Theirs, Ours>(
  send: (message: CallMessage | ReplyMessage) => void,
  handlers: Partial<Handlers<Ours>>,
  toFault: (error: unknown) => Fault,
): Caller<Theirs> {
  const open = new Map<number, PromiseWithResolvers<never>>();
  let next = 0;
  let closed: Error | undefined;

  async function answer({ id, name, argument }: CallMessage): Promise<void> {
    try {
      const handler = handlers[name as keyof Ours] as (argument: unknown) => unknown;
      send({ type: "reply", id, value: await handler(argument) });
    } catch (error) {
      send({ type: "reply", id, fault: toFault(error) });
    }
  }

  return {
    ask(name, argument) {
      if (closed) return Promise.reject(closed);
      const reply = Promise.withResolvers<never>();
      open.set(next, reply);
      send({ type: "call", id: next++, name, argument });
      return reply.promise;
    },
    receive(message) {
      if (message.type === "call") return void answer(message);
      const reply = open.get(message.id);
      open.delete(message.id);
      if (message.fault) reply?.reject(errorFrom(message.fault));
      else reply?.resolve(message.value as never);
    },
    close(reason) {
      closed = reason;
      for (const reply of open.values()) reply.reject(reason);
      open.clear();
    },
  };
}
