import { expect, test } from "bun:test";
import { join } from "node:path";
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { inOrder, startModel } from "../../examples/scripted-model/server.ts";
import { project } from "../support/project.ts";

const input = { city: "Tromsø, in the far north 🌨" };
const usage = { inputTokens: 10, outputTokens: 5, cacheReadTokens: 20 };
const weather = ({ messages }) => {
  const last = messages.at(-1);
  if (last.role === "tool") return `${last.name} says ${last.text}`;
  return { thinking: "I need the forecast.", text: "Looking.", toolCalls: [{ name: "weather", input }], usage };
};
const ask = { role: "user", content: "Weather?" };

for (const stream of [false, true]) {
  const how = stream ? "streamed" : "whole";

  test(`the openai client runs a tool loop over Chat Completions, ${how}`, async () => {
    using model = startModel(weather);
    const { completions } = new OpenAI({ baseURL: model.baseUrl, apiKey: "unused" }).chat;
    const send = (messages) =>
      stream
        ? completions.stream({ model: "m", messages, stream_options: { include_usage: true } }).finalChatCompletion()
        : completions.create({ model: "m", messages });
    const first = await send([ask]);
    const { message } = first.choices[0];
    expect(JSON.parse(message.tool_calls[0].function.arguments)).toEqual(input);
    expect(first.usage).toMatchObject({ prompt_tokens: 30, prompt_tokens_details: { cached_tokens: 20 } });
    const second = await send([
      ask,
      message,
      { role: "tool", tool_call_id: message.tool_calls[0].id, content: "snow" },
    ]);
    expect(second.choices[0].message.content).toBe("weather says snow");
  });

  test(`the openai client runs a tool loop over Responses, ${how}`, async () => {
    using model = startModel(weather);
    const { responses } = new OpenAI({ baseURL: model.baseUrl, apiKey: "unused" });
    const send = (input) =>
      stream ? responses.stream({ model: "m", input }).finalResponse() : responses.create({ model: "m", input });
    const { output } = await send([ask]);
    expect(output.map(({ type }) => type)).toEqual(["reasoning", "message", "function_call"]);
    const second = await send([
      ask,
      ...output,
      { type: "function_call_output", call_id: output[2].call_id, output: "snow" },
    ]);
    expect(second.output[0].content[0].text).toBe("weather says snow");
  });

  test(`the Anthropic client runs a tool loop, ${how}`, async () => {
    using model = startModel(weather);
    const client = new Anthropic({ baseURL: model.url, apiKey: "unused" });
    const send = (messages) =>
      stream
        ? client.messages.stream({ model: "m", max_tokens: 100, messages }).finalMessage()
        : client.messages.create({ model: "m", max_tokens: 100, messages });
    const first = await send([ask]);
    expect(first.content).toMatchObject([{ thinking: "I need the forecast." }, { text: "Looking." }, { input }]);
    expect(first.usage).toMatchObject({ input_tokens: 10, cache_read_input_tokens: 20, output_tokens: 5 });
    const result = { type: "tool_result", tool_use_id: first.content[2].id, content: "snow" };
    const second = await send([
      ask,
      { role: "assistant", content: first.content },
      { role: "user", content: [result] },
    ]);
    expect(second.content[0].text).toBe("weather says snow");
  });
}

test("Gemini's protocol is answered on a Unix socket", async () => {
  const unix = join(project().root, "model.sock");
  using model = startModel(weather, { unix });
  const body = JSON.stringify({ contents: [{ role: "user", parts: [{ text: "Weather?" }] }] });
  const response = await fetch(`${model.url}/v1beta/models/flash:generateContent`, { method: "POST", body, unix });
  expect((await response.json()).candidates[0].content.parts[2].functionCall).toMatchObject({ args: input });
  expect(model.requests).toMatchObject([{ protocol: "gemini", model: "flash", messages: [{ text: "Weather?" }] }]);
});

test("a scripted error carries its headers, so a client retries", async () => {
  using model = startModel(inOrder({ error: { status: 429, headers: { "retry-after-ms": "1" } } }, "Now."));
  const client = new OpenAI({ baseURL: model.baseUrl, apiKey: "unused" });
  expect((await client.chat.completions.create({ model: "m", messages: [ask] })).choices[0].message.content).toBe(
    "Now.",
  );
  expect(model.requests).toHaveLength(2);
});
