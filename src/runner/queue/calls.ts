// How a worker asks `exp` something, such as leave to spend. A call goes with the worker's replies, and its answer is
// published on a channel. The server keeps no answer, so a call is repeated until one comes, and acted on only once.
import type { Redis } from "ioredis";
import { UserError } from "../../model/errors.ts";
import { type Ask, caller, faultFrom } from "../../protocol/caller.ts";
import type { CallMessage, ReplyMessage } from "../../protocol/messages.ts";
import type { InvocationCalls } from "../pool/transport.ts";
import { Answer, answersOf } from "./wire.ts";

const REPEAT_MS = 2000;

/** The worker's side. */
export function callInvocation(
  redis: Redis,
  invocationId: string,
  worker: string,
  send: (call: CallMessage) => unknown,
): { ask: Ask<InvocationCalls>; close(): void } {
  const unanswered = new Map<string, Timer>();
  let listening: Promise<unknown> | undefined;
  let subscriber: Redis | undefined;

  function listen(): Promise<unknown> {
    subscriber = redis.duplicate().on("error", () => {});
    subscriber.on("message", (_, text) => {
      const answer = Answer.parse(JSON.parse(text));
      clearInterval(unanswered.get(answer.id));
      unanswered.delete(answer.id);
      calls.receive(answer);
    });
    return subscriber.subscribe(answersOf(invocationId, worker)).catch(() => {});
  }

  function sendUntilAnswered(message: CallMessage | ReplyMessage): void {
    const call = message as CallMessage;
    listening ??= listen();
    unanswered.set(call.id, setInterval(send, REPEAT_MS, call));
    void listening.then(() => send(call));
  }

  const calls = caller<InvocationCalls, object>(sendUntilAnswered, {}, faultFrom);
  return {
    ask: calls.ask,
    close() {
      for (const timer of unanswered.values()) clearInterval(timer);
      calls.close(new UserError("The run has ended.", { outside: "stopped" }));
      subscriber?.disconnect();
    },
  };
}

/** `exp`'s side. */
export function answerCalls(
  redis: Redis,
  invocationId: string,
  ask: Ask<InvocationCalls>,
): (worker: string, call: CallMessage) => void {
  /** Null while it is still being decided. */
  const answers = new Map<string, string | null>();

  return async (worker, { id, name, argument }) => {
    const key = `${worker} ${id}`;
    if (!answers.has(key)) {
      answers.set(key, null);
      const outcome = await ask(name as keyof InvocationCalls, argument as never).then(
        (value) => ({ value }),
        (error) => ({ fault: faultFrom(error) }),
      );
      answers.set(key, JSON.stringify({ type: "reply", id, ...outcome }));
      // Long enough for any repeat to come, unless the server is away for longer.
      setTimeout(() => answers.delete(key), 300 * REPEAT_MS).unref();
    }
    const answer = answers.get(key);
    if (answer) await redis.publish(answersOf(invocationId, worker), answer).catch(() => {});
  };
}
