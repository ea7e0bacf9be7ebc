import { describe, expect, test } from "bun:test";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import * as fc from "fast-check";
import { Span } from "../../src/model/attempt.ts";
import { decodeJson } from "../../src/tracing/decode-json.ts";
import { decodeProtobuf } from "../../src/tracing/decode-protobuf.ts";
import { asJson, asProtobuf, jsonBody, SPAN, sdkSpan, TRACE } from "./otlp.ts";

const rich = sdkSpan({
  parentSpanContext: { spanId: "00000000000000aa" },
  status: { code: 2 },
  attributes: {
    text: "héllo 世界",
    yes: true,
    no: false,
    int: -7,
    zero: 0,
    half: 0.5,
    list: [1, "a"],
    map: { a: { b: 1 } },
  },
  events: [{ name: "exception", time: [1_800_000_000, 500_000_000], attributes: { "exception.message": "boom" } }],
});

describe.each([
  ["protobuf", asProtobuf, decodeProtobuf],
  ["JSON", asJson, decodeJson],
])("%s", (_, encode, decode) => {
  test("what the SDK encodes is read back", () => {
    expect(decode(encode([rich]))).toEqual({
      rejected: 0,
      spans: [
        {
          traceId: TRACE,
          spanId: SPAN,
          parentSpanId: "00000000000000aa",
          name: "work",
          startTime: 1_800_000_000_123.456,
          endTime: 1_800_000_001_000,
          error: "boom",
          service: "shop",
          attributes: {
            ...rich.attributes,
            "otel.events": [
              { name: "exception", time: 1_800_000_000_500, attributes: { "exception.message": "boom" } },
            ],
          },
        },
      ],
    });
  });

  test("any attributes survive", async () => {
    const text = fc.string({ unit: "grapheme" });
    const scalar = fc.oneof(text, fc.boolean(), fc.maxSafeInteger(), fc.constantFrom(0.25, -1e-9));
    const attributes = fc.dictionary(
      text.filter((key) => key !== "__proto__"),
      fc.oneof(scalar, fc.array(scalar)),
    );
    await fc.assert(
      fc.property(attributes, (sent) => {
        expect(decode(encode([sdkSpan({ attributes: sent })])).spans[0].attributes).toEqual(sent);
      }),
      { seed: 7, numRuns: 300 },
    );
  });

  test("a span without ids is counted, and the rest are kept", () => {
    const batch = decode(encode([sdkSpan({ traceId: "0".repeat(32) }), sdkSpan({ spanId: "ab" }), sdkSpan()]));
    expect([batch.rejected, batch.spans.length]).toEqual([2, 1]);
  });

  test("an attribute nested without end is refused", () => {
    let deep = [];
    for (let n = 0; n < 200; n++) deep = [deep];
    expect(() => decode(encode([sdkSpan({ attributes: { deep } })]))).toThrow("nested more than 64 deep");
  });

  test("a damaged body gives storable spans or a plain error", async () => {
    const body = encode([rich, sdkSpan()]);
    const edits = fc.array(fc.tuple(fc.nat(body.length - 1), fc.nat(255)), { maxLength: 4 });
    const damaged = fc
      .tuple(edits, fc.option(fc.nat(body.length), { nil: undefined, freq: 2 }))
      .map(([changes, cut]) => {
        const bytes = body.slice(0, cut);
        for (const [at, byte] of changes) bytes[at] = byte;
        return bytes;
      });
    await fc.assert(
      fc.property(fc.oneof(damaged, fc.uint8Array()), (bytes) => valueOrError(() => decode(bytes))),
      { seed: 7, numRuns: 5000 },
    );
  });
});

function valueOrError(decode) {
  let batch;
  try {
    batch = decode();
  } catch (error) {
    expect(error).not.toBeInstanceOf(TypeError);
    return;
  }
  for (const span of batch.spans) Span.parse(JSON.parse(JSON.stringify({ ...span, turn: 0 })));
}

test("millions of empty objects are refused, but braces in text are not objects", () => {
  const message = "more than 4,000,000 objects";
  expect(() => decodeJson(Buffer.alloc(2 ** 23, "["))).toThrow(message);
  const inField = (bytes, field) => new BinaryWriter().tag(field, WireType.LengthDelimited).bytes(bytes).finish();
  const emptyEvents = [2, 2, 1].reduce(inField, Buffer.alloc(2 ** 23, "5a00", "hex"));
  expect(() => decodeProtobuf(emptyEvents)).toThrow(message);
  expect(spelled({ name: `"${"{".repeat(2 ** 23)}` }).name).toHaveLength(2 ** 23 + 1);
});

const spelled = (fields) => decodeJson(Buffer.from(jsonBody(fields))).spans[0];

test("any JSON in any field gives storable spans or a plain error", async () => {
  const field = fc.constantFrom("traceId", "name", "startTimeUnixNano", "endTimeUnixNano", "status", "events");
  const kind = fc.constantFrom("stringValue", "intValue", "doubleValue", "arrayValue", "kvlistValue", "bytesValue");
  const fields = fc.oneof(
    fc.dictionary(field, fc.jsonValue(), { maxKeys: 1 }),
    fc.dictionary(kind, fc.jsonValue()).map((value) => ({ attributes: [{ key: "k", value }] })),
  );
  await fc.assert(
    fc.property(fields, (odd) => valueOrError(() => decodeJson(Buffer.from(jsonBody(odd))))),
    { seed: 7, numRuns: 3000 },
  );
});

test.each([
  ["upper-case hex", (hex) => hex.toUpperCase()],
  ["base64", (hex) => Buffer.from(hex, "hex").toString("base64")],
  ["URL-safe base64", (hex) => Buffer.from(hex, "hex").toString("base64url")],
])("ids in %s", (_, spell) => {
  const parent = "fbff00000000ffaa";
  expect(spelled({ traceId: spell(TRACE), spanId: spell(SPAN), parentSpanId: spell(parent) })).toMatchObject({
    traceId: TRACE,
    spanId: SPAN,
    parentSpanId: parent,
  });
});

const nanoseconds = 1_800_000_003_123_456_000n;
test.each([
  ["text", String(nanoseconds)],
  ["a number", Number(nanoseconds)],
  ["unsigned halves", { low: Number(BigInt.asUintN(32, nanoseconds)), high: Number(nanoseconds >> 32n) }],
  ["signed halves", { low: Number(BigInt.asUintN(32, nanoseconds)) - 2 ** 32, high: Number(nanoseconds >> 32n) }],
])("a time as %s", (_, startTimeUnixNano) => {
  expect(spelled({ startTimeUnixNano }).startTime).toBe(1_800_000_003_123.456);
});

test("an empty parent, a named status and numbers that JSON cannot hold", () => {
  const attributes = [
    { key: "big", value: { intValue: "9007199254740993" } },
    { key: "nan", value: { doubleValue: "NaN" } },
    { key: "__proto__", value: { kvlistValue: { values: [{ key: "x", value: { intValue: 1 } }] } } },
  ];
  const span = spelled({ parentSpanId: "", status: { code: "STATUS_CODE_ERROR" }, attributes, unknown: 1 });
  expect([span.parentSpanId, span.error, span.attributes.x]).toEqual([undefined, "failed", undefined]);
  expect(span.attributes).toEqual({ big: "9007199254740993", nan: "NaN" });
});
