import { describe, expect, test } from "bun:test";
import { startModel } from "../../examples/scripted-model/server.ts";
import { serve } from "../agents/rig.ts";
import { until } from "../support/project.ts";
import { freePort } from "../support/redis.ts";
import { appProject, experimentOf, toolModel, usd, uses } from "./rig.ts";

const several = Object.fromEntries(["one", "two", "three", "four"].map((tool) => [tool, uses(tool)]));

describe("a server", () => {
  const served = (headers, more = "") =>
    experimentOf(
      'a.httpAgent({ url: "http://127.0.0.1:" + process.env.PORT, gateway: true })',
      `setup({ gateway: { env } }) {
        globalThis.server = Bun.serve({ hostname: "127.0.0.1", port: process.env.PORT, async fetch(request) {
          const { text } = await request.json();
          ${more}
          return Response.json({ text: await answer(text, env, ${headers}) });
        } });
      },
      teardown: () => server.stop(true),`,
    );
  const FORWARD = '{ traceparent: request.headers.get("traceparent") }';

  test("that setup starts has its turns run one at a time, and the run says so", async () => {
    using model = startModel(toolModel);
    const { receipt, warnings } = await appProject(model, served("{}"), several).exp([], { PORT: `${freePort()}` });
    expect([receipt.passed, warnings]).toEqual([4, [expect.stringContaining("one at a time")]]);
    expect(model.requests.map(({ messages }) => `${messages[0].text};`).join("")).toMatch(/^((\w+ it;)\2){4}$/);
  });

  test("that passes traceparent on has them run side by side", async () => {
    // No turn can end until all four have begun.
    using model = startModel(async (request) => {
      const begun = () => model.requests.filter(({ messages }) => messages.length === 1).length;
      if (request.messages.length > 1) await until(() => begun() === 4);
      return toolModel(request);
    });
    const { receipt, warnings } = await appProject(model, served(FORWARD), several).exp([], { PORT: `${freePort()}` });
    expect([receipt.passed, warnings]).toEqual([4, []]);
  });

  test("whose call finds no turn pays for it, and proves neither a low cost nor an absence", async () => {
    using model = startModel(toolModel);
    const stray = `await answer("first", env, ${FORWARD}); await ask([{ role: "user", content: "erase" }], env);`;
    const { receipt, problems, warnings } = await appProject(model, served(FORWARD, stray), {
      cost: 'await t.send("refund it"); t.maxCost(1);',
      absence: 'await t.send("refund it"); t.notCalledTool("erase");',
      presence: 'await t.send("refund it"); t.calledTool("refund");',
    }).exp([], { PORT: `${freePort()}` });
    expect(receipt).toMatchObject({ passed: 1, errored: 2, costUSD: usd(1.5) });
    expect(problems).toMatchObject(Array(2).fill({ message: expect.stringContaining("unavailable") }));
    expect(warnings).toEqual([expect.stringContaining("3 model calls found no turn")]);
  });

  test("that the user starts calls a fixed port with a fixed token", async () => {
    using model = startModel(toolModel);
    const [port, token] = [freePort(), "a-token-of-my-own-choice"];
    const p = appProject(model, "", several);
    const { answer } = await import(`${p.root}/app.ts`);
    const env = { OPENAI_BASE_URL: `http://127.0.0.1:${port}/v1`, OPENAI_API_KEY: token };
    using server = serve(async (request) => Response.json({ text: await answer((await request.json()).text, env) }));
    p.write({
      "experiments/main.ts": experimentOf(
        `a.httpAgent({ url: "${server.url}", gateway: ${JSON.stringify({ port, token })} })`,
      ),
    });
    expect((await p.exp()).receipt).toMatchObject({ passed: 4, costUSD: usd(0.8) });
  });

  test("that never calls the gateway is named", async () => {
    using server = serve(() => Response.json({ text: "Hi" }));
    const experiment = experimentOf(`a.httpAgent({ url: "${server.url}", gateway: true })`);
    const { warnings } = await appProject({}, experiment, { a: 'await t.send("Hi"); t.succeeded();' }).exp();
    expect(warnings).toEqual([expect.stringContaining('No model call of "http" came through')]);
  });
});
