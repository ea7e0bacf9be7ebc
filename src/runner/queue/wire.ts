// What `exp --queue` and its workers keep on the server. It is data only: never code, and never a key.
import * as z from "zod";
import { AttemptError } from "../../model/attempt.ts";
import type { AttemptEvent } from "../../protocol/attempt-events.ts";

export const PREFIX = "niceeval";
/** The BullMQ queue that all invocations share. */
export const ATTEMPTS = "attempts";
/** A sorted set of `worker/concurrency`, scored by when each was last heard from. */
export const WORKERS = `${PREFIX}:workers`;
/** The BullMQ queue of one invocation's `Replies`. */
export const repliesOf = (invocationId: string): string => `replies-${invocationId}`;
/** Holds an invocation's `State`, and expires unless it is renewed. */
export const stateOf = (invocationId: string): string => `${PREFIX}:state:${invocationId}`;

/** `closing` lets workers wait for late spans. `cancelled` aborts their attempts. */
export type State = "live" | "closing" | "cancelled";

export const POLL_MS = 200;
/** A worker or an invocation that has been silent for this long is taken for dead. */
export const SILENCE_MS = 5000;

const strings = z.array(z.string());

export const Order = z.object({
  invocationId: z.string(),
  selection: z.object({ experiments: strings, evals: strings, tags: strings }),
  strict: z.boolean(),
  keepSandbox: z.boolean(),
  job: z.object({
    locator: z.number(),
    experimentId: z.string(),
    evalId: z.string(),
    attempt: z.number(),
    timeoutMs: z.number(),
    fingerprint: z.string(),
  }),
});
export type Order = z.infer<typeof Order>;

const locator = z.number();
const ingredients = z.record(z.string(), z.record(z.string(), z.string()));

export const Reply = z.discriminatedUnion("type", [
  z.object({ type: z.literal("finished"), locator, pieces: strings.min(2) }),
  z.object({ type: z.literal("attempt"), locator, event: z.custom<AttemptEvent>() }),
  z.object({ type: z.literal("returned"), locator }),
  z.object({ type: z.literal("overturned"), locator, fault: AttemptError.omit({ phase: true }) }),
  /** The worker's own fingerprint and its ingredients, or why it has none. */
  z.object({
    type: z.literal("refused"),
    locator,
    fingerprint: z.string().optional(),
    ingredients,
    why: z.string().optional(),
  }),
  /** The worker that had it before is gone. */
  z.object({ type: z.literal("lost"), locator }),
  /** It starts again within its worker, which adds the note and the spend to its result. */
  z.object({ type: z.literal("restarted"), locator }),
  z.object({ type: z.literal("spent"), locator, usd: z.number().nullable(), model: z.string().optional() }),
  z.object({ type: z.literal("spans"), locator, json: z.string() }),
  z.object({ type: z.literal("progress"), locator: locator.optional(), message: z.string() }),
  z.object({ type: z.literal("warning"), message: z.string() }),
  z.object({ type: z.literal("joined") }),
  /** It has torn down all that it held for the invocation. */
  z.object({ type: z.literal("left") }),
]);
export type Reply = z.infer<typeof Reply>;

export const Replies = z.object({ worker: z.string(), replies: z.array(Reply) });
export type Replies = z.infer<typeof Replies>;
