// What `exp --queue` and its workers keep on the server. It is data only: never code, and never a key.
import * as z from "zod";
import { AttemptError } from "../../model/attempt.ts";
import type { Selection } from "../../model/catalog.ts";
import type { AttemptOptions, Replay } from "../../protocol/messages.ts";
import type { Sealed } from "../../protocol/sealed.ts";

export const PREFIX = "niceeval";
/** The BullMQ queue that all invocations share. */
export const ATTEMPTS = "attempts";
/** A sorted set of `worker/concurrency`, scored by when each was last heard from. */
export const WORKERS = `${PREFIX}:workers`;
/** The BullMQ queue of one invocation's `Replies`. */
export const repliesOf = (invocationId: string): string => `replies-${invocationId}`;
/** Holds an invocation's `State`, and expires unless it is renewed. */
export const stateOf = (invocationId: string): string => `${PREFIX}:state:${invocationId}`;

/** The channel on which `exp` answers one worker's calls. */
export const answersOf = (invocationId: string, worker: string): string =>
  `${PREFIX}:answers:${invocationId}:${worker}`;

/** `closing` lets workers wait for late spans. `cancelled` aborts their attempts. */
export type State = "live" | "closing" | "cancelled";

export const POLL_MS = 200;
/** A worker or an invocation that has been silent for this long is taken for dead. */
export const SILENCE_MS = 5000;

const strings = z.array(z.string());

export const Order = z.object({
  invocationId: z.string(),
  // Both travel whole, so that a new flag needs no change here.
  selection: z
    .looseObject({ experiments: strings, evals: strings, tags: strings })
    .transform((given) => given as Selection),
  options: z.looseObject({ mode: z.literal("run") }).transform((given) => given as object as AttemptOptions),
  checkouts: z.record(z.string(), strings),
  job: z.object({
    locator: z.number(),
    experimentId: z.string(),
    evalId: z.string(),
    attempt: z.number(),
    timeoutMs: z.number(),
    fingerprint: z.string(),
    budgeted: z.literal(true).optional(),
    replay: z.custom<Replay>().optional(),
  }),
});
export type Order = z.infer<typeof Order>;

const locator = z.number();
const ingredients = z.record(z.string(), z.record(z.string(), z.string()));

const event = z.object({ type: z.string(), json: z.string() }).transform((given) => given as Sealed);

export const Reply = z.discriminatedUnion("type", [
  z.object({ type: z.literal("attempt"), locator, event }),
  z.object({ type: z.literal("stray"), experimentId: z.string(), event }),
  z.object({ type: z.literal("returned"), locator }),
  /** The worker's own fingerprint and its ingredients, or why it has none. */
  z.object({
    type: z.literal("refused"),
    locator,
    fingerprint: z.string().optional(),
    ingredients,
    why: z.string().optional(),
  }),
  /** The worker that had it before is gone. */
  z.object({ type: z.literal("orphaned"), locator }),
  /** One of `InvocationCalls`. It is sent again until its `Answer` comes, since the server keeps no answer. */
  z.object({ type: z.literal("call"), id: z.string(), name: z.string(), argument: z.unknown() }),
  z.object({ type: z.literal("progress"), message: z.string() }),
  z.object({ type: z.literal("warning"), message: z.string() }),
  z.object({ type: z.literal("joined") }),
  /** It has torn down all that it held for the invocation. */
  z.object({ type: z.literal("left") }),
]);
export type Reply = z.infer<typeof Reply>;

export const Answer = z.object({
  type: z.literal("reply"),
  id: z.string(),
  value: z.unknown().optional(),
  fault: AttemptError.omit({ phase: true }).optional(),
});

export const Replies = z.object({ worker: z.string(), replies: z.array(Reply) });
export type Replies = z.infer<typeof Replies>;
