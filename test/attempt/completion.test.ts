import { expect, test } from "bun:test";
import { startModel } from "../../examples/scripted-model/server.ts";
import { storedResults } from "../support/attempt-results.ts";
import { evalOf, project } from "../support/project.ts";

const ask = 't.judge.autoevals.closedQA("Good?"';

test("after the judge's outage an agent is called again only where its recording will not do", async () => {
  let up = false;
  using model = startModel(() => (up ? '{"choice":"yes"}' : { error: { status: 401 } }));
  const sends = [];
  using agent = Bun.serve({
    port: 0,
    hostname: "127.0.0.1",
    fetch: async (request) => new Response(String(sends.push(await request.text()))),
  });
  const app = project({
    "experiments/local.ts": `import { defineAgent, defineExperiment } from "niceeval";
      export default defineExperiment({ agent: defineAgent({ name: "a", version: "1", async send({ text }) {
        await fetch("${agent.url}", { method: "POST", body: text });
        globalThis[text] = "written";
        return { status: "completed", events: [{ type: "message", role: "assistant", text }] };
      } }) });`,
    "evals/plain.eval.ts": evalOf(`await t.send("plain"); t.check(t.reply, m.similarity("other")); ${ask}).gate();`),
    "evals/checks.eval.ts": evalOf(
      `await t.send("checks"); t.check(globalThis.checks, m.isDefined()); ${ask}).gate();`,
    ),
    "evals/judges.eval.ts": evalOf(`await t.send("judges"); ${ask}, { on: globalThis.judges ?? "nothing" }).gate();`),
    "evals/stops.eval.ts": evalOf(`await t.send("stops"); await ${ask}).gate().orStop(); await t.send("on");`),
  });
  const options = { env: { NICEEVAL_JUDGE_MODEL: "m", NICEEVAL_JUDGE_BASE: model.baseUrl } };
  await app.exp([], options);
  expect(Object.values(storedResults(app)).map(({ unknown }) => unknown)).toEqual(Array(4).fill("judge"));

  up = true;
  sends.length = 0;
  expect((await app.exp([], options)).receipt).toMatchObject({ passed: 4, exitCode: 0 });
  expect(sends.sort()).toEqual(["checks", "judges", "on", "stops"]);
  expect(storedResults(app).plain.paidUSD).toBe(0);
});
