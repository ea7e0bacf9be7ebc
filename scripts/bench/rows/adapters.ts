// The HTTP row again, through the other built-in HTTP adapters and with a judge. `http` itself uses httpAgent.
import { startModel } from "../../../examples/scripted-model/server.ts";
import { floor } from "../floor.ts";
import { type Line, within } from "../goals.ts";
import { CLOSE_SHARE_MS, measure } from "../measure.ts";
import { AT_ONCE } from "../peers.ts";
import { echoProject, evalsOf, experimentOf, type Files, fresh, passed } from "../projects.ts";
import type { Row } from "../row.ts";
import { HTTP, slowEcho } from "./peers.ts";

/** `calls` is how many requests each case makes, one after another. */
async function againstFloor(name: string, how: string, files: Files, calls = 1): Promise<Line[]> {
  using server = slowEcho();
  const ours = fresh("niceeval", echoProject(name, HTTP.cases, files), passed(HTTP.cases), HTTP.args);
  const least = await floor({ name, files: 1, cases: HTTP.cases * calls, url: server.url });
  return [within(`${HTTP.title}, ${how}`, 1.15, ...(await measure([ours, least], CLOSE_SHARE_MS)))];
}

const slowModel = (answer: (lastMessage: string) => string) =>
  startModel(({ messages }) => Bun.sleep(HTTP.delayMs).then(() => answer(messages.at(-1)?.text ?? "")), {
    record: false,
  });

async function chatRoute(request: Request): Promise<Response> {
  const { messages } = (await request.json()) as { messages: { parts: [{ text: string }] }[] };
  await Bun.sleep(HTTP.delayMs);
  const words = messages.at(-1)?.parts[0].text.split(/(?= )/) ?? [];
  const frames = [
    { type: "start" },
    { type: "text-start", id: "0" },
    ...words.map((delta) => ({ type: "text-delta", id: "0", delta })),
    { type: "text-end", id: "0" },
    { type: "finish" },
  ];
  const body = [...frames.map((frame) => JSON.stringify(frame)), "[DONE]"].map((data) => `data: ${data}\n\n`);
  return new Response(body.join(""), { headers: { "content-type": "text/event-stream" } });
}

export const adapters: Row[] = [
  {
    name: "openai-chat",
    async run() {
      using model = slowModel((text) => text);
      const agent = `a.openAIChatAgent({ baseUrl: "${model.baseUrl}", model: "gpt-5" })`;
      return await againstFloor(this.name, "by openAIChatAgent", { "experiments/local.ts": experimentOf(agent) });
    },
  },
  {
    name: "ui-stream",
    async run() {
      using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: chatRoute });
      const agent = `a.uiMessageStreamAgent({ url: "${server.url}" })`;
      return await againstFloor(this.name, "by uiMessageStreamAgent", { "experiments/local.ts": experimentOf(agent) });
    },
  },
  {
    name: "judge",
    async run() {
      using server = slowEcho();
      using model = slowModel(() => JSON.stringify({ reason: "It repeats the question.", choice: "yes" }));
      const judge = `judge: { model: "gpt-5", baseUrl: "${model.baseUrl}", maxConcurrency: ${AT_ONCE} }`;
      const body = '(await t.send(text)).judge.autoevals.closedQA("Is it an echo?").gate();';
      const files = {
        "experiments/local.ts": experimentOf(`a.httpAgent({ url: "${server.url}" })`, judge),
        "evals/case.eval.ts": evalsOf(HTTP.cases, body),
      };
      return await againstFloor(this.name, "each then judged in 50 ms", files, 2);
    },
  },
];
