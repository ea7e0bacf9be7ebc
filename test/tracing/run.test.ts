import { expect, test } from "bun:test";
import { defaultTextMapGetter, ROOT_CONTEXT, trace } from "@opentelemetry/api";
import { W3CTraceContextPropagator } from "@opentelemetry/core";
import { OTLPTraceExporter as JsonExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtobufExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { BatchSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";
import { docker } from "../support/docker.ts";
import { echo, evalOf, project } from "../support/project.ts";
import { storedSpans } from "./stored.ts";

/**
 * An application on the real SDK. Each request makes a span named after its text, with a child that ends at once,
 * and is answered when `work` is done.
 */
function application({ Exporter = ProtobufExporter, compression, batch, propagate = true, work = () => {} } = {}) {
  let provider;
  const seen = { running: 0, most: 0 };
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    async fetch(request) {
      const { text, url } = await request.json();
      provider ??= new TracerProvider({
        spanProcessors: [new BatchSpanProcessor({ exporter: new Exporter({ url, compression }), ...batch })],
      });
      const headers = propagate ? request.headers.toJSON() : {};
      const parent = new W3CTraceContextPropagator().extract(ROOT_CONTEXT, headers, defaultTextMapGetter);
      const tracer = provider.getTracer("test");
      const span = tracer.startSpan(text, {}, parent);
      const attributes = { "gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 7 };
      tracer.startSpan(`${text} child`, { attributes }, trace.setSpan(parent, span)).end();
      seen.most = Math.max(seen.most, ++seen.running);
      await work(seen, text, url);
      seen.running--;
      span.end();
      return new Response(text);
    },
  });
  return {
    url: server.url.origin,
    seen,
    async [Symbol.asyncDispose]() {
      await server.stop(true);
      await provider?.shutdown();
    },
  };
}

const QUICK = { scheduledDelayMillis: 20 };

function traced(url, fields = "", more = {}) {
  return project({
    "experiments/local.ts": echo["experiments/local.ts"],
    "agents/echo.ts": `import { defineAgent } from "niceeval";
export default defineAgent({ name: "app", tracing: true, ${fields} async send({ text }, { telemetry, signal }) {
  const body = JSON.stringify({ text, url: telemetry.endpoint });
  const reply = await fetch("${url}", { method: "POST", body, headers: telemetry.headers, signal });
  return { status: "completed", events: [{ type: "message", role: "assistant", text: await reply.text() }] };
} });`,
    ...more,
  });
}

/** Evals of two turns, each of which sends the eval's id and its own index. */
const cases = (count) => ({
  "evals/case.eval.ts": `import { defineEvals } from "niceeval";
export default defineEvals([...Array(${count}).keys()], { id: String }, (n) => ({ async test(t) {
  for (const turn of [0, 1]) await t.send("case/" + n + " " + turn);
  t.succeeded();
} }));`,
});

function expectOwnSpans(root, count, inferred) {
  const attempts = storedSpans(root);
  expect(attempts).toHaveLength(count);
  for (const { evalId, spans } of attempts) {
    expect(spans.map((span) => [span.name, span.turn, span.inputTokens, span.inferred]).sort()).toEqual(
      [0, 1].flatMap((turn) => [
        [`${evalId} ${turn} child`, turn, 7, inferred],
        [`${evalId} ${turn}`, turn, undefined, inferred],
      ]),
    );
  }
}

const warningsOf = ({ events }) => events.filter(({ event }) => event === "warning").map(({ message }) => message);
const one = (text = "hi", fields = "") => evalOf(`await t.send("${text}"); t.succeeded();`, fields);
const config = (telemetry) => ({
  "niceeval.config.ts": `import { defineConfig } from "niceeval";
export default defineConfig({ telemetry: ${JSON.stringify(telemetry)} });`,
});
// On a busy machine a batch can be later than the default wait.
const PATIENT = config({ flushMs: 50_000 });

test.concurrent.each([
  ["protobuf", ProtobufExporter, "none"],
  ["gzipped protobuf", ProtobufExporter, "gzip"],
  ["JSON", JsonExporter, "none"],
  ["gzipped JSON", JsonExporter, "gzip"],
])(
  "%s from the default batch processor: 64 attempts at once each get their own spans",
  async (_, Exporter, compression) => {
    // No request is answered until all 64 are in, which needs the first turn's first span to open the way.
    const full = Promise.withResolvers();
    const work = ({ running }) => (running === 64 ? full.resolve() : full.promise);
    await using app = application({ Exporter, compression, work });
    const { root, exp } = traced(app.url, "", { ...cases(64), ...PATIENT });
    const result = await exp(["--max-concurrency", "64"]);
    expect([result.code, warningsOf(result), app.seen.most]).toEqual([0, [], 64]);
    expectOwnSpans(root, 64, undefined);
  },
);

test("without traceparent, turns run one at a time, and waiting is not timed", async () => {
  await using app = application({ propagate: false, batch: QUICK, work: () => Bun.sleep(100) });
  const { root, exp } = traced(app.url, "", { ...cases(16), ...PATIENT });
  const result = await exp(["--timeout", "2s"]);
  expect([result.code, app.seen.most]).toEqual([0, 1]);
  expect(warningsOf(result)).toEqual([expect.stringContaining("placed by their time")]);
  expectOwnSpans(root, 16, true);
});

test("bad bodies are refused and named, and the run goes on", async () => {
  const statuses = [];
  async function work(_seen, _text, url) {
    const headers = { "content-type": "application/x-protobuf", "content-encoding": "gzip" };
    for (const size of [10, 65 * 2 ** 20]) {
      statuses.push((await fetch(url, { method: "POST", headers, body: Bun.gzipSync(Buffer.alloc(size)) })).status);
    }
  }
  await using app = application({ batch: QUICK, work });
  const { root, exp } = traced(app.url, "", { ...cases(1), ...PATIENT });
  const result = await exp();
  expect([result.code, statuses]).toEqual([0, [400, 413, 400, 413]]);
  expect(warningsOf(result)).toEqual([expect.stringContaining("not an OTLP"), expect.stringContaining("64 MiB")]);
  expectOwnSpans(root, 1, undefined);
});

test("a spanMapper changes and drops spans, and secrets in them are masked", async () => {
  await using app = application({ batch: QUICK });
  const mapper = `spanMapper: (span) => span.operation ? { toolName: span.name } : null,`;
  const { root, exp } = traced(app.url, mapper, { "evals/a.eval.ts": one("sk-0123456789abcdef"), ...PATIENT });
  expect((await exp([], { env: { SHOP_KEY: "sk-0123456789abcdef" } })).code).toBe(0);
  const name = "[secret:SHOP_KEY] child";
  expect(storedSpans(root)[0].spans).toMatchObject([{ name, toolName: name }]);
});

test("a spanMapper that throws costs no verdict, and what it did not vet is not stored", async () => {
  await using app = application({ batch: QUICK });
  const { root, exp } = traced(app.url, `spanMapper() { throw new Error("oops"); },`, { ...cases(2), ...PATIENT });
  const result = await exp();
  expect([result.code, warningsOf(result)]).toEqual([0, [expect.stringMatching(/spanMapper of "app" failed.*oops/)]]);
  expect(storedSpans(root).map(({ spans }) => spans)).toEqual([[], []]);
});

test("a turn that hangs or a crash does not hold up the turns behind it", async () => {
  const work = (_seen, text) => (text === "hang" ? new Promise(() => {}) : undefined);
  await using app = application({ propagate: false, batch: QUICK, work });
  const { root, exp } = traced(app.url, "", {
    "evals/a-hangs.eval.ts": one("hang", "timeoutMs: 500,"),
    "evals/b-crashes.eval.ts": evalOf(`await t.send("b"); process.kill(process.pid, "SIGKILL");`),
    "evals/c.eval.ts": one("c"),
    ...config({ flushMs: 2000 }),
  });
  expect((await exp()).receipt).toMatchObject({ passed: 1, errored: 2 });
  const { spans } = storedSpans(root).find(({ evalId }) => evalId === "c");
  expect(spans.map(({ name }) => name).sort()).toEqual(["c", "c child"]);
});

test("a second try keeps the spans that come before its first answer", async () => {
  await using app = application({ batch: { scheduledDelayMillis: 1 }, work: () => Bun.sleep(30) });
  const { root, exp } = traced(app.url, "", {
    "evals/a.eval.ts": one("a"),
    "evals/b.eval.ts": evalOf(`const isFirst = !(await Bun.file("crashed").exists());
      await t.send(isFirst ? "first" : "second");
      if (isFirst) await Bun.write("crashed", "").then(() => process.kill(process.pid, "SIGKILL"));
      t.succeeded();`),
  });
  expect((await exp()).receipt.passed).toBe(2);
  const { spans } = storedSpans(root).find(({ evalId }) => evalId === "b");
  expect(spans.map(({ name }) => name).sort()).toEqual(["second", "second child"]);
});

test("an agent that sends no spans is told so after flushMs", async () => {
  const result = await project({ ...echo, ...config({ flushMs: 10 }), "evals/a.eval.ts": one() }).exp();
  expect([result.code, warningsOf(result)]).toEqual([
    0,
    [expect.stringContaining('No spans came from "echo" within 10ms')],
  ]);
});

test("an application that is not up is not waited for", async () => {
  const app = application();
  await app[Symbol.asyncDispose]();
  const result = await traced(app.url, "", { "evals/a.eval.ts": one(), ...config({ flushMs: 3_600_000 }) }).exp();
  expect([result.receipt.errored, warningsOf(result)]).toEqual([1, []]);
});

test("an agent that only throws is not waited for", async () => {
  const agent = echo["agents/echo.ts"].replace(/send: .*/, 'tracing: true, send() { throw new Error("bad key"); },');
  const files = { ...echo, "agents/echo.ts": agent, "evals/a.eval.ts": one(), ...config({ flushMs: 3_600_000 }) };
  const result = await project(files).exp();
  expect([result.receipt.errored, warningsOf(result)]).toEqual([1, []]);
});

test("a port in use stops the run before any attempt", async () => {
  await using app = application();
  const port = Number(new URL(app.url).port);
  const { code, stdout, stderr } = await traced(app.url, "", { "evals/a.eval.ts": one(), ...config({ port }) }).run([
    "exp",
  ]);
  expect([code, app.seen.most]).toEqual([2, 0]);
  expect(stdout + stderr).toContain("the port is in use");
});

test("with no tracing declared there is no receiver", async () => {
  const agent = echo["agents/echo.ts"].replace("({ text })", "(_, ctx, text = typeof ctx.telemetry)");
  const check = evalOf(`await t.send("hi"); t.check(t.reply, m.equals("undefined"));`);
  expect((await project({ ...echo, "agents/echo.ts": agent, "evals/a.eval.ts": check }).exp()).code).toBe(0);
});

async function expectSpansFromInside(sandbox, env) {
  // It knows only the standard variables, and makes up its own trace id.
  const script = `body='{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"${"a".repeat(32)}","spanId":"${"b".repeat(16)}","name":"'$TEXT'","startTimeUnixNano":"'$(date +%s)'000000000"}]}]}]}'
exec 3<>/dev/tcp/127.0.0.1/\${OTEL_EXPORTER_OTLP_ENDPOINT##*:}
printf 'POST /v1/traces HTTP/1.1\\r\\nhost: localhost\\r\\ncontent-type: application/json\\r\\n%s\\r\\ncontent-length: %d\\r\\n\\r\\n%s' "\${OTEL_EXPORTER_OTLP_HEADERS/=/: }" \${#body} "$body" >&3
head -n 1 <&3`;
  const { root, exp } = project({
    ...cases(4),
    "experiments/local.ts": `import { defineExperiment, defineSandboxAgent } from "niceeval";
import { dockerSandbox, localSandbox } from "niceeval/sandbox";
const agent = defineSandboxAgent({ name: "cli", tracing: true, async send({ text }, { sandbox, telemetry }) {
  const env = { ...telemetry.env, TEXT: text.replace(" ", "#") };
  await sandbox.runCommand("bash", ["-c", ${JSON.stringify(script)}], { env, check: true });
  return { status: "completed", events: [] };
} });
export default defineExperiment({ agent, sandbox: ${sandbox} });`,
  });
  const result = await exp([], { env });
  expect([result.code, warningsOf(result)]).toEqual([0, []]);
  const attempts = storedSpans(root);
  expect(attempts).toHaveLength(4);
  for (const { evalId, spans } of attempts) {
    expect(spans.map(({ name, inferred }) => [name, inferred])).toEqual(
      [0, 1].map((n) => [`${evalId}#${n}`, undefined]),
    );
  }
}

test.skipIf(!Bun.which("bwrap"))("a process in a sandbox with no network delivers spans (bubblewrap)", () =>
  expectSpansFromInside("localSandbox({ network: false })"),
);

test.skipIf(!docker.available)("a process in a container with no network delivers spans (docker)", async () => {
  const { env, glibc } = await docker.start();
  await expectSpansFromInside(`dockerSandbox({ source: { type: "image", image: "${glibc}" }, network: false })`, env);
});
