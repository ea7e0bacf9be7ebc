import type { Span } from "../../model/attempt.ts";
import type { Catalog } from "../../model/catalog.ts";
import { messageOf } from "../../model/errors.ts";
import type { Ask, Handlers } from "../../protocol/caller.ts";
import type { SpanCalls, TurnCalls, TurnRequest } from "../../protocol/calls/tracing.ts";
import { clip, mask } from "../../secrets/mask.ts";
import { formatDuration, plural } from "../../text/format.ts";
import { Attribution, hasFlushed, type Placed, type TracedTurn } from "../../tracing/attribution.ts";
import { applyRules } from "../../tracing/gen-ai.ts";
import { startReceiver } from "../../tracing/receiver.ts";
import { turnQueue } from "../../tracing/turn-queue.ts";
import { newTraceContext } from "../../tracing/turn-telemetry.ts";

export interface TracingHost {
  settings: Catalog["config"]["telemetry"];
  /** Asks an executor that has the project loaded. */
  ask: Ask<SpanCalls>;
  keep(locator: number, spans: Span[]): void;
  warn(message: string): void;
}

export interface Tracing {
  calls: Handlers<TurnCalls>;
  /** That try of the attempt is gone with its executor, and may start again under the same locator. */
  lost(locator: number): void;
  /** Waits for late spans, unless `hurry` is aborted, and closes the receiver. */
  finish(hurry: AbortSignal): Promise<void>;
}

interface Turn extends TurnRequest, TracedTurn {
  /** Spans wait for the end of their turn, so that the rules and the mapper see parents and children together. */
  held: Span[];
  lost?: boolean;
  threw?: boolean;
}

/** Exporters send a batch every 5 s. */
const FLUSH_MS = 6000;
/** How long the end of a run waits for a `spanMapper`. */
const MAPPER_MS = 10_000;
const POLL_MS = 10;
const MAX_WARNINGS = 10;

/** Starts the receiver, and gives each span that comes to its attempt. */
export function startTracing({ settings = {}, ask, keep, warn }: TracingHost): Tracing {
  const { flushMs = FLUSH_MS, ...address } = settings;
  const attribution = new Attribution<Turn>();
  const exclusiveTurns = turnQueue<Turn>(
    (a, b) => !a.sandboxed && !b.sandboxed && attribution.mustKeepApart(a.agent, b.agent),
  );
  const turnsByLocator = new Map<number, Turn[]>();
  /** Turns that have ended, and some of whose spans may still be on their way. */
  const awaited = new Set<Turn>();
  /** Spans that are with a `spanMapper`. */
  const mapping = new Map<Span[], Turn>();
  /** Agents that spans came from, and whether any had to be placed by its time. */
  const inferredFor = new Map<string, boolean>();
  const warnings = new Set<string>();

  const receiver = startReceiver({
    ...address,
    onSpans(spans, sender) {
      deliver(attribution.receive(spans, sender, Date.now()));
      exclusiveTurns.reconsider();
    },
    onRefusal: (reason) => warnOnce(`The trace receiver turned spans away. ${reason}`),
  });

  function warnOnce(message: string): void {
    if (warnings.has(message) || warnings.size >= MAX_WARNINGS) return;
    warnings.add(message);
    warn(clip(mask(message), 1000));
  }

  function deliver(placed: Placed<Turn>): void {
    for (const [turn, spans] of placed) {
      for (const span of spans) turn.held.push(Object.assign(span, { turn: turn.turn }));
      if (!inferredFor.get(turn.agent))
        inferredFor.set(
          turn.agent,
          spans.some((span) => span.inferred),
        );
      if (turn.end < Number.POSITIVE_INFINITY) flush(turn);
    }
  }

  function flush(turn: Turn): void {
    if (hasFlushed(turn)) awaited.delete(turn);
    const spans = turn.held.splice(0);
    if (spans.length === 0 || turn.lost) return;
    applyRules(spans);
    if (turn.mapped) void map(turn, spans);
    else store(turn, spans);
  }

  async function map(turn: Turn, spans: Span[]): Promise<void> {
    mapping.set(spans, turn);
    const mapped = await ask("mapSpans", { experimentId: turn.experimentId, evalId: turn.evalId, spans }).catch(
      (error) => {
        mapperFailed(turn, messageOf(error));
        // A mapper may be there to take private data out.
        return [];
      },
    );
    if (mapping.delete(spans)) store(turn, mapped);
  }

  function mapperFailed({ agent }: Turn, why: string): void {
    warnOnce(`The spanMapper of "${agent}" failed, so those spans were not stored: ${why}`);
  }

  function store(turn: Turn, spans: Span[]): void {
    if (spans.length > 0 && !turn.lost) keep(turn.locator, spans);
  }

  function close(turn: Turn): void {
    if (turn.end < Number.POSITIVE_INFINITY) return;
    exclusiveTurns.leave(turn);
    if (attribution.end(turn, Date.now())) awaited.add(turn);
    flush(turn);
  }

  function warnOfWhatIsMissing(): void {
    const silent = new Map<string, Turn>();
    for (const turn of awaited) if (!inferredFor.has(turn.agent)) silent.set(turn.agent, turn);
    for (const { agent, sandboxed } of silent.values()) {
      warn(
        `No spans came from "${agent}" within ${formatDuration(flushMs)}${sandboxed ? "" : ", so its turns ran one at a time"}. ` +
          `Have it export to ctx.telemetry.endpoint (${receiver.origin}/v1/traces), or set telemetry.port to where it exports.`,
      );
    }
    for (const [agent, inferred] of inferredFor) {
      if (!inferred || attribution.propagates(agent)) continue;
      warn(
        `The spans of "${agent}" do not continue the turn's traceparent, so they were placed by their time and its ` +
          "turns ran one at a time. Forward ctx.telemetry.headers, and have the application read them.",
      );
    }
    if (attribution.unlinked > 0) {
      warn(`${plural(attribution.unlinked, "span")} unlinked: neither a trace id nor a time pointed to one turn.`);
    }
  }

  return {
    calls: {
      openTurn(request) {
        const trace = newTraceContext();
        const turn: Turn = { ...request, ...trace, start: 0, end: Number.POSITIVE_INFINITY, held: [] };
        turnsByLocator.getOrInsertComputed(turn.locator, () => [])[turn.turn] = turn;
        return new Promise((resolve) =>
          exclusiveTurns.enter(turn, () => {
            turn.start = Date.now();
            attribution.begin(turn);
            resolve({ origin: receiver.origin, ...trace });
          }),
        );
      },
      closeTurn({ locator, turn: index, threw }) {
        const turn = turnsByLocator.get(locator)?.[index];
        if (turn) close(Object.assign(turn, { threw }));
        return null;
      },
    },

    lost(locator) {
      for (const turn of turnsByLocator.get(locator)?.filter(Boolean) ?? []) {
        turn.lost = true;
        close(turn);
        awaited.delete(turn);
      }
      turnsByLocator.delete(locator);
    },

    async finish(hurry) {
      const waitWhile = async (busy: () => boolean): Promise<void> => {
        while (!hurry.aborted && busy()) await Bun.sleep(POLL_MS);
      };
      // An agent that has only thrown, and never exported, most likely never ran.
      for (const turn of awaited) if (turn.threw && !inferredFor.has(turn.agent)) awaited.delete(turn);
      await waitWhile(() => awaited.values().some(({ end }) => Date.now() < end + flushMs));
      receiver.stop();
      deliver(attribution.release(Date.now()));

      const deadline = Date.now() + MAPPER_MS;
      await waitWhile(() => mapping.size > 0 && Date.now() < deadline);
      for (const turn of mapping.values()) mapperFailed(turn, "it had not answered when the run ended.");
      mapping.clear();
      if (!hurry.aborted) warnOfWhatIsMissing();
    },
  };
}
