// Model calls through the gateway, beside the same calls made directly. Both run in niceeval, and time themselves.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { startModel } from "../../../examples/scripted-model/server.ts";
import { within } from "../goals.ts";
import { CLOSE_SHARE_MS, type Contender, measure } from "../measure.ts";
import { ask, echoProject, experimentOf, forget } from "../projects.ts";
import type { Row } from "../row.ts";

const ANSWER = "Your order was delivered on Monday, and can be refunded until the end of the month. ".repeat(3);

/** An agent whose one send makes the streamed calls, and writes down the median time to a first byte and the time for all. */
const agent = (baseUrl: string, gateway: boolean, calls: number, atOnce: number): string => `a.defineAgent({
  name: "caller",
  gateway: ${gateway} && { upstream: "${baseUrl}" },
  async send({ text }, ctx) {
    const url = (ctx.gateway?.env.OPENAI_BASE_URL ?? "${baseUrl}") + "/chat/completions";
    const headers = { authorization: "Bearer " + ctx.gateway?.token };
    const [start, firstBytes] = [performance.now(), []];
    let next = 0;
    await Promise.all(Array.from({ length: ${atOnce} }, async () => {
      while (next < ${calls}) {
        const messages = [{ role: "system", content: "Be brief. ".repeat(200) }, { role: "user", content: "call " + next++ }];
        const body = JSON.stringify({ model: "gpt-5", messages, stream: true, stream_options: { include_usage: true } });
        const sent = performance.now();
        let answer = "";
        for await (const chunk of (await fetch(url, { method: "POST", headers, body })).body) {
          if (!answer) firstBytes.push(performance.now() - sent);
          answer += Buffer.from(chunk);
        }
        if (!answer.includes("[DONE]")) throw new Error(answer);
      }
    }));
    const times = { all: performance.now() - start, firstByte: firstBytes.sort((a, b) => a - b)[${calls >> 1}] };
    await Bun.write("times.json", JSON.stringify(times));
    return { status: "completed", events: [{ type: "message", role: "assistant", text }] };
  },
})`;

async function sideBySide(time: "all" | "firstByte", calls: number, atOnce: number, delayMs: number) {
  using model = startModel(() => Bun.sleep(delayMs).then(() => ANSWER), { record: false });
  const contender = (name: string, gateway: boolean): Contender => {
    const files = { "experiments/local.ts": experimentOf(agent(model.baseUrl, gateway, calls, atOnce)) };
    const root = echoProject(`gateway-${time}-${gateway}`, 1, files);
    return {
      name,
      async run() {
        forget(root);
        await ask(root, ["exp"]);
        return { ms: JSON.parse(readFileSync(join(root, "times.json"), "utf8"))[time] };
      },
    };
  };
  return await measure([contender("the gateway", true), contender("direct calls", false)], CLOSE_SHARE_MS);
}

export const gateway: Row[] = [
  {
    name: "first-byte",
    async run() {
      const [ours, direct] = await sideBySide("firstByte", 200, 1, 5);
      const added = ours.ms - direct.ms;
      const measured = [ours, direct].map(({ name, ms }) => `${name} ${ms.toFixed(2)} ms`).join("; ");
      const work = "The first byte of a streamed model call";
      return [
        { work, measured, goal: "Under 2 ms more than direct calls", ratio: `+${added.toFixed(2)} ms`, gap: added / 2 },
      ];
    },
  },
  {
    name: "streams",
    run: async () => [
      within("1,000 streamed model calls of 50 ms, 64 at once", 1.1, ...(await sideBySide("all", 1000, 64, 50))),
    ],
  },
];
