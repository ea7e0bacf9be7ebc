// What OTLP's two encodings have in common.
import type { Span } from "../model/attempt.ts";
import { formatCount } from "../text/format.ts";

/** A span that has not been given to a turn yet. */
export type ReceivedSpan = Omit<Span, "turn">;
export type Attributes = Span["attributes"];

/** One export request. */
export interface Batch {
  spans: ReceivedSpan[];
  /** How many more it held that had no usable ids or times. */
  rejected: number;
}

export interface SpanEvent {
  name: string;
  time: number;
  attributes: Attributes;
}

/** A span as it was sent, with its ids in lower-case hex and its times in milliseconds. */
export interface WireSpan {
  traceId: string;
  spanId: string;
  parentSpanId: string;
  name: string;
  startTime: number;
  endTime: number;
  statusCode: number;
  statusMessage: string;
  attributes: Attributes;
  events: SpanEvent[];
}

export const PROTOBUF = "application/x-protobuf";
export const STATUS_ERROR = 2;
/** The attribute under which a span's events are kept. */
export const EVENTS = "otel.events";

const MAX_DEPTH = 64;
/** More than 64 MiB of real spans hold. As much of nothing but `{},` would take gigabytes of memory. */
export const MAX_OBJECTS = 4_000_000;
const LAST_TIME = 2 ** 64 / 1e6;

const isId = (hex: string, digits: number): boolean => hex.length === digits && /[^0]/.test(hex);

/** Adds a span to a batch, or counts it as rejected. */
export function addSpan(batch: Batch, wire: WireSpan, resource: Attributes): void {
  const { traceId, spanId, parentSpanId, name, startTime, endTime, attributes, events } = wire;
  if (!isId(traceId, 32) || !isId(spanId, 16) || !(startTime > 0 && startTime <= LAST_TIME && endTime <= LAST_TIME)) {
    batch.rejected++;
    return;
  }
  if (events.length > 0) attributes[EVENTS] = events;
  const service = resource["service.name"];
  batch.spans.push({
    traceId,
    spanId,
    parentSpanId: isId(parentSpanId, 16) && parentSpanId !== spanId ? parentSpanId : undefined,
    name,
    startTime,
    endTime: Math.max(startTime, endTime),
    error: wire.statusCode === STATUS_ERROR ? errorOf(wire) : undefined,
    service: typeof service === "string" ? service : undefined,
    attributes,
  });
}

function errorOf({ statusMessage, events, attributes }: WireSpan): string {
  const thrown = events.findLast(({ name }) => name === "exception")?.attributes["exception.message"];
  const reason = statusMessage || thrown || attributes["error.type"];
  return typeof reason === "string" && reason ? reason : "failed";
}

/** Nanoseconds as milliseconds. A double cannot hold today's time to the nanosecond, so microseconds are kept. */
export function toMilliseconds(nanoseconds: number): number {
  return Math.round(nanoseconds / 1000) / 1000;
}

/** A number that JSON can hold exactly, else its text. */
export function jsonNumber(value: number | bigint | string): number | string {
  const number = Number(value);
  return (typeof value === "number" ? Number.isFinite(number) : Number.isSafeInteger(number)) ? number : String(value);
}

export function setAttribute(attributes: Attributes, key: string, value: unknown): void {
  if (key !== "__proto__") attributes[key] = value;
}

export function checkObjects(count: number): void {
  if (count > MAX_OBJECTS) throw new Error(`it holds more than ${formatCount(MAX_OBJECTS)} objects and arrays`);
}

export function checkDepth(depth: number): void {
  if (depth > MAX_DEPTH) throw new Error(`an attribute is nested more than ${MAX_DEPTH} deep`);
}
