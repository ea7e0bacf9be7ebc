// OTLP ingest against decoding alone: `bun scripts/bench/otlp.ts`.
// Ingest is all that the supervisor does for an export: HTTP, decoding, attribution, the rules, masking and the commit.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { registerSecret } from "../../src/model/secrets.ts";
import { startTracing } from "../../src/runner/tracing.ts";
import { writeStore } from "../../src/store/store.ts";
import { addSpans, commit } from "../../src/store/write.ts";
import { decodeJson } from "../../src/tracing/decode-json.ts";
import { decodeProtobuf } from "../../src/tracing/decode-protobuf.ts";
import { newTraceContext } from "../../src/tracing/turn-telemetry.ts";
import { asJson, asProtobuf, sdkSpan } from "../../test/tracing/otlp.ts";

const EXPORTS = 400;
const TURNS_AN_EXPORT = 16;
const SPANS_A_TURN = 32;

const attributes = (n: number): object => ({
  "gen_ai.operation.name": "chat",
  "gen_ai.provider.name": "openai",
  "gen_ai.request.model": "gpt-5",
  "gen_ai.request.temperature": 0.2,
  "gen_ai.response.id": crypto.randomUUID(),
  "gen_ai.response.finish_reasons": ["stop"],
  "gen_ai.usage.input_tokens": 1000 + n,
  "gen_ai.usage.output_tokens": n,
  "gen_ai.input.messages": JSON.stringify([{ role: "user", content: `Where is order ${n}? `.repeat(10) }]),
  "url.full": "https://api.example.com/v1/chat/completions",
});

const root = mkdtempSync(join(tmpdir(), "niceeval-bench-"));
const store = writeStore(root);
registerSecret("KEY", "a-key-that-no-span-holds");
const writes: (() => void)[] = [];
const tracing = startTracing({
  settings: { flushMs: 0 },
  ask: () => Promise.reject(),
  keep: (locator, spans) => writes.push(() => addSpans(store, locator, spans)),
  warn: console.warn,
});
let locator = 0;
let endpoint = "";

async function finishedTurn(): Promise<object[]> {
  const key = { locator: locator++, turn: 0 };
  const turn = { ...key, experimentId: "e", evalId: "a", agent: "a", sandboxed: true, mapped: false };
  const { origin, traceId } = await tracing.calls.openTurn(turn);
  tracing.calls.closeTurn(key);
  endpoint = `${origin}/v1/traces`;
  return Array.from({ length: SPANS_A_TURN }, (_, n) =>
    sdkSpan({ traceId, spanId: newTraceContext().spanId, attributes: attributes(n) }),
  );
}

async function post(type: string, body: Uint8Array): Promise<void> {
  await (await fetch(endpoint, { method: "POST", headers: { "content-type": type }, body })).bytes();
}

function commitWrites(): void {
  commit(store, () => {
    for (const write of writes.splice(0)) write();
  });
}

async function timed(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

const median = (times: number[]): number => times.sort((a, b) => a - b)[times.length >> 1] ?? 0;

for (const [type, encode, decode] of [
  ["application/x-protobuf", asProtobuf, decodeProtobuf],
  ["application/json", asJson, decodeJson],
] as const) {
  const [decoding, receiving, storing]: [number[], number[], number[]] = [[], [], []];
  for (let n = 0; n < EXPORTS; n++) {
    const body = encode((await Promise.all(Array.from({ length: TURNS_AN_EXPORT }, finishedTurn))).flat());
    decoding.push(await timed(() => decode(body)));
    receiving.push(await timed(() => post(type, body)));
    storing.push(await timed(commitWrites));
  }
  const [alone, answered, stored] = [median(decoding), median(receiving), median(receiving) + median(storing)];
  const ratio = (ms: number): string => `${ms.toFixed(1)} ms (${(ms / alone).toFixed(2)}x)`;
  console.log(
    `${type}, ${TURNS_AN_EXPORT * SPANS_A_TURN} spans: decoded in ${alone.toFixed(1)} ms, ` +
      `answered in ${ratio(answered)}, committed in ${ratio(stored)}`,
  );
}
await tracing.finish(new AbortController().signal);
store.close();
rmSync(root, { recursive: true });
