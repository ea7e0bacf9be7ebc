// Decides which turn each span belongs to. Where that is in doubt the span is left unlinked: never the wrong turn.
import type { ReceivedSpan } from "./otlp.ts";
import type { TraceContext } from "./turn-telemetry.ts";

/** How far the application's clock may be from ours. SDKs round start times to the millisecond. */
export const CLOCK_SLACK_MS = 2;
/** A server's span may close a little after its client has the answer. */
const OVERHANG_MS = 250;
/** An export this close to a turn's end is taken to be the flush that came before the answer. */
const LAST_FLUSH_MS = 500;
/** So many spans wait for the root of their trace, at most. */
const MAX_HELD = 50_000;

export interface TracedTurn extends TraceContext {
  agent: string;
  /** Milliseconds since the epoch. `end` is infinite while the turn runs. */
  start: number;
  end: number;
  /** When one of its top-level spans last arrived. Those end last, so that the rest came before. */
  flushedAt?: number;
}

/** Spans by the turn that they belong to. */
export type Placed<Turn> = Map<Turn, ReceivedSpan[]>;

/** A trace that no turn started. */
interface StrayTrace {
  held: ReceivedSpan[];
  /** The start of its root span, once that has come. */
  began?: number;
}

/** Whether all of a finished turn's spans seem to have come. */
export function hasFlushed({ flushedAt, end }: TracedTurn): boolean {
  return flushedAt !== undefined && flushedAt >= end - LAST_FLUSH_MS;
}

export class Attribution<Turn extends TracedTurn> {
  /** How many spans belonged to no turn. */
  unlinked = 0;
  readonly #byTraceId = new Map<string | undefined, Turn>();
  readonly #running = new Set<Turn>();
  /** In the order in which they ended. */
  readonly #ended: Turn[] = [];
  /** For each agent whose spans name their turn, the services that sent them. */
  readonly #propagating = new Map<string, Set<string | undefined>>();
  /** For each agent, the first turn that an exporter named. */
  readonly #firstSender = new Map<string, Turn>();
  /** Agents that lost a span because it lay in a turn of another agent too. */
  readonly #rivals = new Set<string>();
  readonly #strays = new Map<string, StrayTrace>();
  #held = 0;

  begin(turn: Turn): void {
    this.#byTraceId.set(turn.traceId, turn);
    this.#running.add(turn);
  }

  /** False if the turn never began. */
  end(turn: Turn, now: number): boolean {
    turn.end = now;
    if (!this.#running.delete(turn)) return false;
    this.#ended.push(turn);
    return true;
  }

  /** Whether this agent's spans have been seen to name their turn. */
  propagates(agent: string): boolean {
    return this.#propagating.has(agent);
  }

  /** Whether turns of these agents, or of this one agent, must not overlap. */
  mustKeepApart(a: string, b: string): boolean {
    if (this.propagates(a) || this.propagates(b)) return false;
    return a === b || (this.#rivals.has(a) && this.#rivals.has(b));
  }

  /** `senderId` is the trace id of the turn that the exporting process was started for. */
  receive(spans: readonly ReceivedSpan[], senderId: string | undefined, now: number): Placed<Turn> {
    const placed: Placed<Turn> = new Map();
    const sender = this.#byTraceId.get(senderId);
    const touched = new Set<StrayTrace>();
    for (const span of spans) {
      const traced = this.#byTraceId.get(span.traceId);
      // A process may outlive the turn that it was started for, and serve others.
      const turn = traced ?? (sender && span.startTime <= sender.end ? sender : undefined);
      if (!turn) {
        const trace = this.#strays.getOrInsertComputed(span.traceId, () => ({ held: [] }));
        trace.held.push(span);
        touched.add(trace);
        this.#held++;
        continue;
      }
      // One named turn proves little: a server that is started once names the first turn for ever.
      if (traced || this.#firstSender.getOrInsert(turn.agent, turn) !== turn) {
        this.#propagating.getOrInsertComputed(turn.agent, () => new Set()).add(span.service);
      }
      place(placed, turn, span, now);
      if (turn === sender) turn.flushedAt = Number.POSITIVE_INFINITY;
    }
    if (this.#held > MAX_HELD) return this.release(now, placed);
    for (const trace of touched) {
      // Only its root shows whether a trace is the leftover work of an earlier turn.
      if (trace.began !== undefined || trace.held.some(isRoot)) this.#infer(trace, placed, now);
    }
    return placed;
  }

  /** Decides on the spans that still wait for the root of their trace. */
  release(now: number, placed: Placed<Turn> = new Map()): Placed<Turn> {
    for (const trace of this.#strays.values()) this.#infer(trace, placed, now);
    return placed;
  }

  #infer(trace: StrayTrace, placed: Placed<Turn>, now: number): void {
    const spans = trace.held.splice(0).sort((a, b) => a.startTime - b.startTime || b.endTime - a.endTime);
    this.#held -= spans.length;
    for (const span of spans) {
      if (trace.began === undefined || isRoot(span)) trace.began = span.startTime;
      const [turn, rival] = this.#turnsAt(span.startTime, span);
      if (turn && rival) this.#rivals.add(turn.agent).add(rival.agent);
      const fits = turn && !rival && !this.propagates(turn.agent) && span.endTime <= turn.end + OVERHANG_MS;
      if (fits && this.#turnsAt(trace.began, span).every((origin) => origin === turn)) {
        span.inferred = true;
        place(placed, turn, span, now);
      } else {
        this.unlinked++;
      }
    }
  }

  /** The turns that were running at a time, without those known to be served by other services than the span's. */
  #turnsAt(time: number, { service }: ReceivedSpan): Turn[] {
    const over = this.#ended.findLastIndex(({ end }) => end + CLOCK_SLACK_MS < time);
    return [...this.#ended.slice(over + 1), ...this.#running].filter(
      ({ start, agent }) => start - CLOCK_SLACK_MS <= time && (this.#propagating.get(agent)?.has(service) ?? true),
    );
  }
}

const isRoot = (span: ReceivedSpan): boolean => span.parentSpanId === undefined;

function place<Turn extends TracedTurn>(placed: Placed<Turn>, turn: Turn, span: ReceivedSpan, now: number): void {
  placed.getOrInsertComputed(turn, () => []).push(span);
  if (isRoot(span) || span.parentSpanId === turn.spanId) turn.flushedAt = Math.max(turn.flushedAt ?? 0, now);
}
