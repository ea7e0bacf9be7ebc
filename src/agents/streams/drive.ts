import { messageOf, UserError } from "../../model/errors.ts";
import type { AgentEvent, InputRequest } from "../../model/events.ts";
import type { Turn, TurnStatus, Usage } from "../../model/turn.ts";
import { totalTokens } from "../../model/usage.ts";
import { outsideCauseIn } from "../../providers/fault-text.ts";
import { clip } from "../../secrets/mask.ts";
import type { AgentContext, AgentSession } from "../agent.ts";
import type { FrameReducer } from "./reducer.ts";
import type { FrameCursor } from "./sse.ts";

/** What `onFrame` returns to end the turn at this frame. */
export type FrameDecision = { pause: InputRequest } | { fail: string };

// biome-ignore lint/suspicious/noConfusingVoidType: only `void` admits a callback with no return statement.
type Decided = FrameDecision | undefined | void;

/** Frames from `sseJsonFrames`, an SDK's own stream, or a list. */
export type FrameSource<Frame> = FrameCursor<Frame> | AsyncIterable<Frame> | Iterable<Frame>;

/**
 * Feeds frames to a reducer until the stream ends, and returns the turn. It captures the reducer's session id.
 *
 * `onFrame` sees each frame with the events that it added. After `{ pause: request }` the turn is `waiting`: keep the
 * cursor and the reducer with `ctx.session.hold`, and drive them again on the next send.
 *
 * @example
 * return driveFrameStream(sseJsonFrames(response.body), fromClaudeSdkMessages(), ctx);
 */
export async function driveFrameStream<Frame>(
  source: FrameSource<Frame>,
  reducer: FrameReducer<NoInfer<Frame>>,
  ctx: Pick<AgentContext, "signal" | "session">,
  onFrame?: (frame: Frame, events: AgentEvent[]) => Decided | Promise<Decided>,
): Promise<Turn> {
  const turn = await readFrames(source, reducer, ctx, onFrame);
  // The errors of an agent SDK are its provider's words. Those of a reducer of one's own are the application's.
  const reported =
    reducer.failed && "markRejected" in reducer && turn.events.findLast((event) => event.type === "error");
  const outside = reported && outsideCauseIn(reported.message);
  if (outside) throw new UserError(`The agent stopped: ${clip(reported.message, 2000)}`, outside);
  return turn;
}

/** `driveFrameStream` for a caller that diagnoses a failed turn itself. */
export async function readFrames<Frame>(
  source: FrameSource<Frame>,
  reducer: FrameReducer<NoInfer<Frame>>,
  ctx: Pick<AgentContext, "signal" | "session">,
  onFrame?: (frame: Frame, events: AgentEvent[]) => Decided | Promise<Decided>,
): Promise<Turn> {
  const cursor = cursorOver(source);
  const events: AgentEvent[] = [];
  // A send that is cut off keeps what the stream had told by then.
  const keep = (unfinished: AgentContext["unfinished"]): unknown => Object.assign(ctx, { unfinished });

  function turn(status: TurnStatus, last?: AgentEvent): Turn {
    if (last) events.push(last);
    ctx.session.capture(reducer.sessionId ?? reducer.threadId);
    const { data, evidenceCoverage } = reducer;
    const usage = turnUsage(reducer, ctx.session);
    keep(() => ({ events, usage }));
    return { status, events, data, usage, evidenceCoverage };
  }
  keep(() => ({ events, usage: turnUsage(reducer, ctx.session) }));

  /** What the agent did after the break is unknown, so this turn cannot prove that it did not do something. */
  function broken(message: string): Turn {
    const evidenceCoverage = { events: "partial", actions: "partial", messages: "partial", usage: "partial" } as const;
    return { ...turn("failed", { type: "error", message }), evidenceCoverage };
  }

  // An SDK's stream may know nothing of the signal, and would go on spending after a timeout.
  const cancel = (): unknown => cursor.cancel?.();
  ctx.signal.addEventListener("abort", cancel);
  let paused = false;
  try {
    for (let frames = 0; ; frames++) {
      let frame: Frame | null;
      try {
        frame = await cursor.next();
      } catch (error) {
        // An SDK that cannot start is a fault of the adapter, not an answer of the agent.
        if (ctx.signal.aborted || (frames === 0 && cursor !== source)) throw error;
        // Nor is a limit of ours the agent's miss.
        if (error instanceof UserError && error.code === "too-large") throw error;
        // SDKs report a failed run in a frame, and then throw it too.
        if (reducer.failed && reducer.finished) return turn("failed");
        return broken(`The stream broke off. ${messageOf(error)}`);
      }
      ctx.signal.throwIfAborted();
      if (frame === null) break;
      const added = reducer.add(frame);
      for (const event of added) events.push(event);
      const decision = onFrame && (await onFrame(frame, added));
      if (decision && "fail" in decision) return broken(decision.fail);
      if (decision && "pause" in decision) {
        paused = true;
        return turn("waiting", { type: "input.requested", request: decision.pause });
      }
    }
  } finally {
    if (!paused) {
      ctx.signal.removeEventListener("abort", cancel);
      cancel();
    }
  }
  if (reducer.finished === false) return broken("The stream ended before its closing frame.");
  return turn(reducer.failed ? "failed" : "completed");
}

const cursors = new WeakMap<object, FrameCursor>();

/** The same source always gives the same cursor, so that a paused one goes on where it stopped. */
function cursorOver<Frame>(source: FrameSource<Frame>): FrameCursor<Frame> {
  if (!(Symbol.asyncIterator in source || Symbol.iterator in source)) return source;
  return cursors.getOrInsertComputed(source, () => {
    const iterator = Symbol.asyncIterator in source ? source[Symbol.asyncIterator]() : source[Symbol.iterator]();
    // Claude's `query()` has a `return` of its own that stops the CLI. Its iterator's waits for the next message.
    const closable = "return" in source ? (source as unknown as typeof iterator) : iterator;
    return {
      async next() {
        const { done, value } = await iterator.next();
        return done ? null : (value ?? undefined);
      },
      cancel: () => Promise.resolve(closable.return?.()).catch(() => {}),
    };
  }) as FrameCursor<Frame>;
}

/** The totals that a conversation's earlier turns have already reported, by usage scope or by reducer. */
const reported = new WeakMap<AgentSession["state"], Map<unknown, Usage>>();

function turnUsage(reducer: FrameReducer<never>, session: AgentSession): Usage | undefined {
  const total = reducer.usage;
  if (!total) return undefined;
  const totals = reported.getOrInsertComputed(session.state, () => new Map());
  const scope = reducer.usageScope ?? reducer;
  const before = totals.get(scope);
  totals.set(scope, { ...total });
  // A total that has gone down was started afresh.
  if (!before || totalTokens(total) < totalTokens(before)) return total;
  const share = { ...total };
  for (const field of [
    "inputTokens",
    "outputTokens",
    "cacheReadTokens",
    "cacheWriteTokens",
    "cacheWriteHourTokens",
    "requests",
  ] as const) {
    const now = total[field];
    if (now !== undefined) share[field] = Math.max(0, now - (before[field] ?? 0));
  }
  if (total.costUSD === undefined || before.costUSD === undefined) delete share.costUSD;
  else share.costUSD = Math.max(0, total.costUSD - before.costUSD);
  return share;
}
