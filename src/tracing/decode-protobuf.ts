// Reads an ExportTraceServiceRequest. The field numbers are those of opentelemetry/proto/trace/v1/trace.proto.
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import {
  type Attributes,
  addSpan,
  type Batch,
  checkDepth,
  checkObjects,
  jsonNumber,
  type SpanEvent,
  setAttribute,
  toMilliseconds,
  type WireSpan,
} from "./otlp.ts";

// A tag is a field's number times 8, plus its wire type.
const { Varint: VARINT, Bit64: FIXED64, LengthDelimited: SIZED } = WireType;

/** Throws if the bytes are not such a message. */
export function decodeProtobuf(bytes: Uint8Array): Batch {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  const reader = new BinaryReader(buffer);
  const batch: Batch = { spans: [], rejected: 0 };
  let objects = 0;

  /** Reads a size, and gives the position at which the sized value ends. */
  function endOfValue(): number {
    const end = reader.uint32() + reader.pos;
    if (end > reader.len) throw new Error("it ends in the middle of a field");
    return end;
  }

  /** Whether the message that ends at `end` has another field. */
  function within(end: number): boolean {
    if (reader.pos > end) throw new Error("a field runs past the end of its message");
    return reader.pos < end;
  }

  function skip(tag: number): void {
    if (tag < 8) throw new Error("a field has the number 0");
    reader.skip(tag & 7, tag >>> 3);
  }

  function text(encoding: "utf8" | "hex" | "base64" = "utf8"): string {
    const end = endOfValue();
    const value = buffer.toString(encoding, reader.pos, end);
    reader.pos = end;
    return value;
  }

  const time = (): number => toMilliseconds(reader.fixed32() + reader.fixed32() * 2 ** 32);

  /** Calls `read` at each occurrence of one field in a message, and skips the other fields. */
  function each(field: number, end: number, read: () => void): void {
    while (within(end)) {
      const tag = reader.uint32();
      if (tag === field * 8 + SIZED) read();
      else skip(tag);
    }
  }

  function anyValue(depth: number): unknown {
    checkDepth(depth);
    let value: unknown = null;
    for (const end = endOfValue(); within(end); ) {
      const tag = reader.uint32();
      if (tag === 1 * 8 + SIZED) value = text();
      else if (tag === 2 * 8 + VARINT) value = reader.bool();
      else if (tag === 3 * 8 + VARINT) value = jsonNumber(reader.int64());
      else if (tag === 4 * 8 + FIXED64) value = jsonNumber(reader.double());
      else if (tag === 5 * 8 + SIZED) value = arrayValue(depth + 1);
      else if (tag === 6 * 8 + SIZED) value = keyValueList({}, depth + 1);
      else if (tag === 7 * 8 + SIZED) value = text("base64");
      else skip(tag);
    }
    return value;
  }

  function arrayValue(depth: number): unknown[] {
    checkObjects(++objects);
    const values: unknown[] = [];
    each(1, endOfValue(), () => values.push(anyValue(depth)));
    return values;
  }

  function keyValueList(into: Attributes, depth: number): Attributes {
    checkObjects(++objects);
    each(1, endOfValue(), () => keyValue(into, depth));
    return into;
  }

  function keyValue(into: Attributes, depth: number): void {
    let key = "";
    let value: unknown = null;
    for (const end = endOfValue(); within(end); ) {
      const tag = reader.uint32();
      if (tag === 1 * 8 + SIZED) key = text();
      else if (tag === 2 * 8 + SIZED) value = anyValue(depth);
      else skip(tag);
    }
    setAttribute(into, key, value);
  }

  function event(): SpanEvent {
    checkObjects(++objects);
    const event: SpanEvent = { name: "", time: 0, attributes: {} };
    for (const end = endOfValue(); within(end); ) {
      const tag = reader.uint32();
      if (tag === 1 * 8 + FIXED64) event.time = time();
      else if (tag === 2 * 8 + SIZED) event.name = text();
      else if (tag === 3 * 8 + SIZED) keyValue(event.attributes, 0);
      else skip(tag);
    }
    return event;
  }

  function status(span: WireSpan): void {
    for (const end = endOfValue(); within(end); ) {
      const tag = reader.uint32();
      if (tag === 2 * 8 + SIZED) span.statusMessage = text();
      else if (tag === 3 * 8 + VARINT) span.statusCode = reader.int32();
      else skip(tag);
    }
  }

  function span(): WireSpan {
    const span: WireSpan = {
      traceId: "",
      spanId: "",
      parentSpanId: "",
      name: "",
      startTime: 0,
      endTime: 0,
      statusCode: 0,
      statusMessage: "",
      attributes: {},
      events: [],
    };
    for (const end = endOfValue(); within(end); ) {
      const tag = reader.uint32();
      if (tag === 9 * 8 + SIZED) keyValue(span.attributes, 0);
      else if (tag === 1 * 8 + SIZED) span.traceId = text("hex");
      else if (tag === 2 * 8 + SIZED) span.spanId = text("hex");
      else if (tag === 4 * 8 + SIZED) span.parentSpanId = text("hex");
      else if (tag === 5 * 8 + SIZED) span.name = text();
      else if (tag === 7 * 8 + FIXED64) span.startTime = time();
      else if (tag === 8 * 8 + FIXED64) span.endTime = time();
      else if (tag === 11 * 8 + SIZED) span.events.push(event());
      else if (tag === 15 * 8 + SIZED) status(span);
      else skip(tag);
    }
    return span;
  }

  each(1, reader.len, () => {
    // Fields may come in any order, so one pass finds the resource and a second reads its spans.
    const end = endOfValue();
    const start = reader.pos;
    const resource: Attributes = {};
    each(1, end, () => keyValueList(resource, 0));
    reader.pos = start;
    each(2, end, () => each(2, endOfValue(), () => addSpan(batch, span(), resource)));
  });
  return batch;
}
