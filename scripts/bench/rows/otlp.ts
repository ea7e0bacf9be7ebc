// Ingest is all that the supervisor does for an export: HTTP, decoding, attribution, the rules, masking and the commit.

import { type Sealed, seal } from "../../../src/protocol/sealed.ts";
import { startTracing } from "../../../src/runner/pool/tracing.ts";
import { registerSecret } from "../../../src/secrets/mask.ts";
import { writeStore } from "../../../src/store/db/store.ts";
import { addSpans, commit } from "../../../src/store/db/write.ts";
import { decodeJson } from "../../../src/tracing/decode-json.ts";
import { decodeProtobuf } from "../../../src/tracing/decode-protobuf.ts";
import { newTraceContext } from "../../../src/tracing/turn-telemetry.ts";
import { asJson, asProtobuf, sdkSpan } from "../../../test/tracing/otlp.ts";
import { type Line, within } from "../goals.ts";
import { median, sum, timed } from "../measure.ts";
import { options } from "../options.ts";
import { folderOf, range } from "../projects.ts";

const EXPORTS = options.quick ? 20 : 400;
const TURNS_AN_EXPORT = 16;
const SPANS_A_TURN = 32;
const SPANS = TURNS_AN_EXPORT * SPANS_A_TURN;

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

const FORMATS = [
  ["application/x-protobuf", asProtobuf, decodeProtobuf],
  ["application/json", asJson, decodeJson],
] as const;

export async function ingest(): Promise<Line[]> {
  const store = writeStore(folderOf("otlp"));
  registerSecret("KEY", "a-key-that-no-span-holds");
  const kept: [locator: number, event: Sealed<"spans">][] = [];
  const tracing = startTracing({
    settings: { flushMs: 0 },
    ask: () => Promise.reject(),
    keep: (locator, spans) => kept.push([locator, seal({ type: "spans", spans })]),
    warn: console.warn,
  });
  let locator = 0;
  let endpoint = "";

  async function finishedTurn(): Promise<object[]> {
    const key = { locator: locator++, turn: 0 };
    const turn = { ...key, experimentId: "e", evalId: "a", agent: "a", sandboxed: true, mapped: false };
    const { origin, traceId } = await tracing.calls.openTurn(turn);
    tracing.calls.closeTurn({ ...key, threw: false });
    endpoint = `${origin}/v1/traces`;
    return range(SPANS_A_TURN).map((n) =>
      sdkSpan({ traceId, spanId: newTraceContext().spanId, attributes: attributes(n) }),
    );
  }

  async function receive(type: string, body: Uint8Array): Promise<void> {
    await (await fetch(endpoint, { method: "POST", headers: { "content-type": type }, body })).bytes();
  }

  function commitKept(): void {
    commit(store, () => {
      for (const [locator, event] of kept.splice(0)) addSpans(store, locator, event.json);
    });
  }

  const lines = [];
  for (const [type, encode, decode] of FORMATS) {
    const [decoding, answering, storing]: [number[], number[], number[]] = [[], [], []];
    for (let n = 0; n < EXPORTS; n++) {
      const body = encode((await Promise.all(range(TURNS_AN_EXPORT).map(finishedTurn))).flat()) as Uint8Array;
      decoding.push(await timed(() => decode(body)));
      answering.push(await timed(() => receive(type, body)));
      const spans = sum(kept.map(([, event]) => JSON.parse(event.json).length));
      if (spans !== SPANS) throw new Error(`${spans} of ${SPANS} spans were kept`);
      storing.push(await timed(commitKept));
    }
    const answered = { name: "answered", ms: median(answering) };
    const committed = { name: "committed", ms: answered.ms + median(storing) };
    const alone = { name: "decoding alone", ms: median(decoding) };
    lines.push(within(`OTLP ingest of ${SPANS} spans as ${type}`, 2, committed, alone, answered));
  }
  await tracing.finish(new AbortController().signal);
  store.close();
  return lines;
}
