// Reads an ExportTraceServiceRequest in JSON. Not with zod, which lists every fault of a body: that can be millions.
import {
  type Attributes,
  addSpan,
  type Batch,
  checkDepth,
  checkObjects,
  jsonNumber,
  MAX_OBJECTS,
  STATUS_ERROR,
  setAttribute,
  toMilliseconds,
  type WireSpan,
} from "./otlp.ts";

type Message = Record<string, unknown>;

/** Throws if the bytes are not such a message. */
export function decodeJson(bytes: Uint8Array): Batch {
  if (bytes.length > MAX_OBJECTS) checkObjects(countObjects(bytes));
  const batch: Batch = { spans: [], rejected: 0 };
  const request = message(JSON.parse(new TextDecoder().decode(bytes) || "{}"), "the body");
  for (const resourceSpans of messages(request, "resourceSpans")) {
    const resource = attributes(message(resourceSpans.resource, "resource"));
    for (const scopeSpans of messages(resourceSpans, "scopeSpans")) {
      for (const span of messages(scopeSpans, "spans")) addSpan(batch, wireSpan(span), resource);
    }
  }
  return batch;
}

const [QUOTE, BACKSLASH, BRACE, BRACKET] = Buffer.from('"\\{[');

function countObjects(json: Uint8Array): number {
  let count = 0;
  for (let at = 0, inString = false; at < json.length; at++) {
    const byte = json[at];
    if (byte === QUOTE) inString = !inString;
    else if (byte === BACKSLASH) at++;
    else if (!inString && (byte === BRACE || byte === BRACKET)) count++;
  }
  return count;
}

function wireSpan(span: Message): WireSpan {
  const status = message(span.status, "status");
  return {
    traceId: id(span, "traceId"),
    spanId: id(span, "spanId"),
    parentSpanId: id(span, "parentSpanId"),
    name: text(span, "name"),
    startTime: time(span, "startTimeUnixNano"),
    endTime: time(span, "endTimeUnixNano"),
    statusCode: status.code === "STATUS_CODE_ERROR" ? STATUS_ERROR : Number(integer(status.code) ?? 0),
    statusMessage: text(status, "message"),
    attributes: attributes(span),
    events: messages(span, "events").map((event) => ({
      name: text(event, "name"),
      time: time(event, "timeUnixNano"),
      attributes: attributes(event),
    })),
  };
}

// In protobuf's JSON, a field that is absent or null has its default value.

function message(value: unknown, name: string): Message {
  if (value === undefined || value === null) return {};
  if (typeof value !== "object" || Array.isArray(value)) throw new Error(`${name} must be an object`);
  return value as Message;
}

function messages(parent: Message, field: string): Message[] {
  const value = parent[field] ?? [];
  if (!Array.isArray(value)) throw new Error(`${field} must be an array`);
  const name = `each of ${field}`;
  return value.map((item) => message(item, name));
}

function text(parent: Message, field: string): string {
  const value = parent[field] ?? "";
  if (typeof value !== "string") throw new Error(`${field} must be a string`);
  return value;
}

/** OTLP says hex, but general protobuf libraries write base64. An id's length tells the two apart. */
function id(parent: Message, field: string): string {
  const value = text(parent, field);
  return /^([\da-f]{16}){1,2}$/i.test(value) ? value.toLowerCase() : Buffer.from(value, "base64").toString("hex");
}

/** A 64-bit integer: a number, decimal text, or the two halves that the `long` package leaves in JSON. */
function integer(value: unknown): number | bigint | string | undefined {
  if (typeof value === "number") return value;
  if (typeof value === "string") return /^-?\d{1,20}$/.test(value) ? value : undefined;
  const { low, high } = Object(value) as Message;
  if (typeof low !== "number" || typeof high !== "number") return undefined;
  return (BigInt(high | 0) << 32n) + BigInt(low >>> 0);
}

function time(parent: Message, field: string): number {
  const nanoseconds = Number(integer(parent[field] ?? 0));
  if (!Number.isFinite(nanoseconds)) throw new Error(`${field} must be a count of nanoseconds`);
  return toMilliseconds(nanoseconds);
}

function attributes(parent: Message, field = "attributes", depth = 0): Attributes {
  const into: Attributes = {};
  for (const pair of messages(parent, field)) {
    setAttribute(into, text(pair, "key"), anyValue(message(pair.value, "value"), depth));
  }
  return into;
}

function anyValue(value: Message, depth: number): unknown {
  checkDepth(depth);
  if (value.arrayValue) {
    return messages(message(value.arrayValue, "arrayValue"), "values").map((item) => anyValue(item, depth + 1));
  }
  if (value.kvlistValue) return attributes(message(value.kvlistValue, "kvlistValue"), "values", depth + 1);
  const scalar = value.stringValue ?? value.boolValue ?? value.bytesValue;
  if (typeof scalar === "string" || typeof scalar === "boolean") return scalar;
  const number = typeof value.doubleValue === "string" ? Number(value.doubleValue) : value.doubleValue;
  const numeric = integer(number ?? value.intValue);
  return numeric === undefined ? null : jsonNumber(numeric);
}
