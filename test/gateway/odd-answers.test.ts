import { expect, test } from "bun:test";
import { startModel } from "../../examples/scripted-model/server.ts";
import { appProject, command, experimentOf, openGateway, toolModel } from "./rig.ts";

const frame = (delta, finish_reason = null) => `data: ${JSON.stringify({ choices: [{ delta, finish_reason }] })}\n\n`;

/** Streams `answer` through the gateway, and gives the request that the provider got and the call that was recorded. */
async function streamed(answer, body = '{"stream":true}') {
  let received;
  using provider = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      received = await request.text();
      return new Response(answer, { headers: { "content-type": "text/event-stream" } });
    },
  });
  await using gateway = await openGateway(provider.url.origin);
  await (await gateway.post("/v1/chat/completions", undefined, { body })).text();
  await gateway.endTurn();
  return { received, call: gateway.modelCalls()[0] };
}

test("asking for usage keeps every digit of a long seed", async () => {
  const { received } = await streamed(frame({}, "stop"), '{"seed":12345678901234567891,"stream":true}');
  expect(received).toBe('{"seed":12345678901234567891,"stream":true,"stream_options":{"include_usage":true}}');
});

test.each([
  ["a custom tool's call", (input) => ({ tool_calls: [{ index: 0, id: "c", custom: { name: "run", input } }] }), "12"],
  ["the older function_call", (piece) => ({ function_call: { name: "run", arguments: piece } }), 12],
])("%s is put together from its pieces", async (_, deltaOf, input) => {
  const { call } = await streamed(frame(deltaOf("1")) + frame(deltaOf("2"), "tool_calls"));
  expect(call.events).toMatchObject([{ type: "action.called", name: "run", input }]);
});

test("an event named error is a fault, whatever follows it", async () => {
  const { call } = await streamed(`event: error\ndata: {"message":"Overloaded"}\n\n${frame({}, "stop")}`);
  expect(call.error).toContain("Overloaded");
});

test("tool results in OpenAI's format cannot show that none failed", async () => {
  using model = startModel(toolModel);
  const p = appProject(model, experimentOf(command()), { a: 'await t.send("refund it"); t.noFailedActions();' });
  expect((await p.exp()).problems).toMatchObject([{ message: expect.stringContaining("whether a call failed") }]);
});
