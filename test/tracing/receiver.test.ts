import { afterAll, beforeEach, expect, test } from "bun:test";
import { ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import { startReceiver } from "../../src/tracing/receiver.ts";
import { asJson, asProtobuf, sdkSpan } from "./otlp.ts";

const PROTOBUF = { "content-type": "application/x-protobuf" };
const JSON_TYPE = { "content-type": "application/json; charset=utf-8" };
const GZIP = { "content-encoding": "gzip" };
const LIMIT = 64 * 2 ** 20;

let spans;
let refusals;
beforeEach(() => {
  spans = [];
  refusals = [];
});
const receiver = startReceiver({ onSpans: (got) => spans.push(...got), onRefusal: (why) => refusals.push(why) });
afterAll(receiver.stop);

const post = (body, headers, path = "/v1/traces") => fetch(receiver.origin + path, { method: "POST", body, headers });

test("it listens on loopback, and answers in the encoding that it was sent", async () => {
  expect(receiver.origin).toStartWith("http://127.0.0.1:");
  const binary = await post(Bun.gzipSync(asProtobuf([sdkSpan()])), { ...PROTOBUF, ...GZIP });
  expect([binary.status, binary.headers.get("content-type"), await binary.text()]).toEqual([
    200,
    PROTOBUF["content-type"],
    "",
  ]);
  const json = await post(asJson([sdkSpan()]), JSON_TYPE);
  expect([json.status, json.headers.get("content-type"), await json.text()]).toEqual([200, "application/json", "{}"]);
  expect(spans).toHaveLength(2);
});

test("an empty export, metrics and logs succeed and store nothing", async () => {
  for (const path of ["/v1/traces", "/v1/metrics", "/v1/logs"])
    expect((await post("", PROTOBUF, path)).status).toBe(200);
  expect([spans, refusals]).toEqual([[], []]);
});

test("an export that is sent again is taken once", async () => {
  for (const _ of [1, 2]) expect((await post(asProtobuf([sdkSpan({ name: "again" })]), PROTOBUF)).status).toBe(200);
  expect(spans).toHaveLength(1);
});

test("unusable spans are a partial success", async () => {
  const sent = [sdkSpan({ spanId: "0".repeat(16) }), sdkSpan()];
  const binary = await (await post(asProtobuf(sent), PROTOBUF)).bytes();
  expect(ProtobufTraceSerializer.deserializeResponse(binary).partialSuccess.rejectedSpans).toBe(1);
  expect((await (await post(asJson(sent), JSON_TYPE)).json()).partialSuccess.rejectedSpans).toBe("1");
});

const spaces = (size) => Buffer.alloc(size, " ").fill("{}", 0, 2);
test.each([
  ["cut-off protobuf", 400, () => asProtobuf([sdkSpan()]).slice(0, -3), PROTOBUF, "not an OTLP trace export"],
  ["broken JSON", 400, () => "{", JSON_TYPE, "not an OTLP trace export"],
  ["JSON of another shape", 400, () => '{"resourceSpans":3}', JSON_TYPE, "resourceSpans must be an array"],
  ["a body that is not gzip", 400, () => "{}", { ...JSON_TYPE, ...GZIP }, "not an OTLP trace export"],
  ["another type", 415, () => "{}", { "content-type": "text/plain" }, "Content-Type"],
  ["another compression", 415, () => "{}", { ...JSON_TYPE, "content-encoding": "br" }, "Content-Encoding"],
  ["a byte too many", 413, () => spaces(LIMIT + 1), JSON_TYPE, "64 MiB"],
  [
    "a chunked body too large",
    413,
    () => new Blob([spaces(LIMIT + 1)]).stream().pipeThrough(new TransformStream()),
    JSON_TYPE,
    "64 MiB",
  ],
  [
    "gzip that unpacks to 8 GiB",
    413,
    () => Buffer.concat(Array(1024).fill(Bun.gzipSync(Buffer.alloc(8 * 2 ** 20)))),
    { ...PROTOBUF, ...GZIP },
    "64 MiB",
  ],
])("%s gets %d, and the next export is taken", async (name, status, body, headers, message) => {
  const response = await post(body(), headers);
  expect([response.status, await response.text()]).toEqual([status, expect.stringContaining(message)]);
  expect(refusals).toEqual([expect.stringContaining(message)]);
  expect((await post(asJson([sdkSpan({ name })]), JSON_TYPE)).status).toBe(200);
  expect(spans).toHaveLength(1);
});

test("exactly 64 MiB is taken, plain or unpacked", async () => {
  expect((await post(spaces(LIMIT), JSON_TYPE)).status).toBe(200);
  expect((await post(Bun.gzipSync(spaces(LIMIT)), { ...JSON_TYPE, ...GZIP })).status).toBe(200);
});

test("other paths and methods are refused", async () => {
  expect((await post("{}", JSON_TYPE, "/")).status).toBe(404);
  const response = await fetch(`${receiver.origin}/v1/traces`);
  expect([response.status, response.headers.get("allow")]).toEqual([405, "POST"]);
});

test("a port in use is a clear error", () => {
  const port = Number(new URL(receiver.origin).port);
  expect(() => startReceiver({ port })).toThrow(`cannot listen on 127.0.0.1:${port}: the port is in use`);
});
