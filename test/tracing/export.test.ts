import { afterEach, expect, test } from "bun:test";
import { decodeProtobuf } from "../../src/tracing/decode-protobuf.ts";
import { exportOtlp } from "../../src/tracing/export.ts";

const T = 1_800_000_000_000;
const own = { traceId: "a".repeat(32), turn: 0, startTime: T + 11, endTime: T + 12.5, service: "shop", attributes: {} };
const attempt = {
  locator: "@7h2kq9xd",
  runId: "RUN",
  experimentId: "local",
  evalId: "refund",
  attempt: 0,
  agent: "shop",
  result: { verdict: "failed", cause: "no tool calls", startedAt: T, durationMs: 50, agentMs: 30 },
  evidence: {
    outcome: { assertions: [{ name: "calledTool", outcome: "failed", score: 0 }] },
    steps: [{ name: "eval.run", startMs: 1, durationMs: 45 }],
    turns: [
      {
        input: { text: "Refund it" },
        status: "completed",
        events: [{ type: "message", role: "assistant", text: "No" }],
        usage: { inputTokens: 10, cacheReadTokens: 5, outputTokens: 2 },
        startMs: 10,
        durationMs: 30,
      },
    ],
    judge: [{ name: "closedQA", model: "j", startMs: 41, durationMs: 4 }],
  },
  spans: [
    { ...own, spanId: "1".repeat(16), parentSpanId: "f".repeat(16), name: "POST /chat" },
    { ...own, spanId: "2".repeat(16), parentSpanId: "1".repeat(16), name: "ai.toolCall", toolName: "refund" },
  ],
};

function backend(answer = () => new Response()) {
  const requests = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const { spans } = decodeProtobuf(await request.bytes());
      requests.push({ path: new URL(request.url).pathname, headers: request.headers.toJSON(), spans });
      return answer(requests.length);
    },
  });
  return { url: server.url.origin, requests, [Symbol.dispose]: () => server.stop(true) };
}

afterEach(() => {
  delete process.env.OTEL_EXPORTER_OTLP_HEADERS;
});

test("an attempt is one trace, with the application's spans under their turn", async () => {
  using to = backend();
  process.env.OTEL_EXPORTER_OTLP_HEADERS = "Authorization=Basic%20YTpi==, x-team = evals";
  expect(await exportOtlp(to.url, [attempt])).toEqual({ attempts: 1, spans: 6 });
  const [{ path, headers, spans }] = to.requests;
  expect([path, headers.authorization, headers["x-team"]]).toEqual(["/v1/traces", "Basic YTpi==", "evals"]);
  expect(new Set(spans.map((span) => span.traceId)).size).toBe(1);
  const parentOf = (span) => spans.find((other) => other.spanId === span.parentSpanId)?.name;
  expect(spans.map((span) => [span.name, parentOf(span), span.service])).toEqual([
    ["eval refund", undefined, "niceeval"],
    ["eval.run", "eval refund", "niceeval"],
    ["invoke_agent shop", "eval refund", "niceeval"],
    ["judge closedQA", "eval refund", "niceeval"],
    ["POST /chat", "invoke_agent shop", "shop"],
    ["ai.toolCall", "POST /chat", "shop"],
  ]);
  expect(spans[0].error).toBe("no tool calls");
  expect(spans[0].attributes).not.toHaveProperty(["niceeval.cost.usd"]);
  expect(spans[0].attributes["otel.events"][0].attributes["gen_ai.evaluation.score.value"]).toBe(0);
  expect(spans[2].attributes["gen_ai.usage.input_tokens"]).toBe(15);
  expect(spans[5]).toMatchObject({ endTime: T + 12.5, attributes: { "gen_ai.tool.name": "refund" } });

  await exportOtlp(`${to.url}/api/otel/traces`, [attempt]);
  expect([to.requests[1].path, to.requests[1].spans]).toEqual(["/api/otel/traces", spans]);
});

test("many attempts go in batches, and a busy backend is asked again", async () => {
  using to = backend((n) => new Response("", n === 2 ? { status: 503, headers: { "retry-after": "0" } } : {}));
  const attempts = Array.from({ length: 300 }, (_, n) => ({ ...attempt, locator: `@${n}` }));
  expect(await exportOtlp(to.url, attempts)).toEqual({ attempts: 300, spans: 1800 });
  expect(to.requests.map(({ spans }) => spans.length)).toEqual([510, 510, 510, 510, 270]);
});

const protobuf = { headers: { "content-type": "application/x-protobuf" } };
test.each([
  [() => new Response("bad key \x1b[2J a-key-of-some-length", { status: 401 }), "answered 401 bad key [2J [secret:"],
  [() => Response.redirect("/elsewhere", 307), "answered 307"],
  [() => new Response("<html>", { headers: { "content-type": "text/html" } }), "answered with a web page"],
  [() => new Response(Buffer.from("0a06080212026e6f", "hex"), protobuf), "rejected 2 spans: no"],
])("a backend that does not take the spans is an error (%#)", async (answer, message) => {
  using to = backend(answer);
  process.env.OTEL_EXPORTER_OTLP_HEADERS = "x-api-key=a-key-of-some-length";
  await expect(exportOtlp(to.url, [attempt])).rejects.toThrow(message);
});

test("a bad URL or header is refused before anything is sent", async () => {
  using to = backend();
  await expect(exportOtlp("localhost:4318", [attempt])).rejects.toThrow("needs an http or https URL");
  for (const bad of ["a=1,Bearer key", "a=1,b=x%0D%0Ay: z", "a=1,b=%"]) {
    process.env.OTEL_EXPORTER_OTLP_HEADERS = bad;
    await expect(exportOtlp(to.url, [attempt])).rejects.toThrow(
      "Entry 2 of OTEL_EXPORTER_OTLP_HEADERS is not a header.",
    );
  }
  expect(to.requests).toEqual([]);
});
