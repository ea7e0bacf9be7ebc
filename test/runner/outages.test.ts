import { expect, test } from "bun:test";
import { agentServer, costing, experimentOn, numbered, projectOn } from "../support/agent-server.ts";
import { echo, evalOf, project, until } from "../support/project.ts";

const outage = (code) => `import { defineAgent, defineExperiment } from "niceeval";
import { OutsideError } from "niceeval/adapter";
let sends = 0;
export default defineExperiment({ agent: defineAgent({ name: "a", send({ text }) {
  require("node:fs").appendFileSync("sends", text);
  if (text === "2" && (${code})) throw new OutsideError("The provider is down.", { kind: "outage" });
  return { status: "completed", usage: ${costing(1)}, events: [{ type: "message", role: "assistant", text }] };
} }) });`;

test.each([
  ["a brief outage gets one more try, after the rest", "sends++ === 0", { passed: 4, exitCode: 0 }],
  ["a lasting outage gets only one more", "true", { passed: 3, errored: 1, unknown: 1, exitCode: 1 }],
])("%s", async (_, code, expected) => {
  const app = project({ ...numbered(4), "experiments/local.ts": outage(code) });
  expect((await app.exp(["--max-concurrency", "1"])).receipt).toMatchObject(expected);
  expect(app.read("sends")).toBe("01232");
  expect((await app.attempt("case/2")).diagnostics).toMatchObject([{ code: "restarted" }]);
});

test("an error that the agent can cause gets no second try", async () => {
  using server = agentServer(() => new Response("broke", { status: 500 }));
  await project({ ...numbered(1), "experiments/local.ts": experimentOn(server.url) }).exp();
  expect(server.sent).toHaveLength(1);
});

test("when it was the judge that was away, the second try asks only the judge", async () => {
  let down = true;
  using judge = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch() {
      if (down) return new Response("down", { status: 500 });
      const message = { role: "assistant", content: '{"reason":"fine","choice":"yes"}' };
      return Response.json({
        choices: [{ message, finish_reason: "stop" }],
        usage: { prompt_tokens: 0, completion_tokens: 0 },
      });
    },
  });
  using server = agentServer();
  const app = project({
    "niceeval.config.ts": `export default { judge: { model: "j", baseUrl: "${judge.url}v1" }, pricing: { j: { inputPerMTok: 1, outputPerMTok: 1 } } };`,
    "experiments/local.ts": experimentOn(server.url, { usage: costing(1) }),
    "evals/a.eval.ts": evalOf('await t.send("a"); t.judge.autoevals.closedQA("Is it?").gate();'),
  });
  const { output, done } = app.start(["exp"], { env: { OPENAI_API_KEY: "unused" } });
  await until(() => output.stderr.includes("one more try"));
  down = false;
  const { code, stdout } = await done;
  expect([code, server.sent.length, stdout]).toEqual([0, 1, expect.stringContaining("$1.00 spent")]);
});

test("an application that is not running stops the experiment, and is said once", async () => {
  const server = agentServer();
  server[Symbol.dispose]();
  const app = projectOn(server, 100);
  const { code, stdout, stderr } = await app.run(["exp"]);
  expect([code, stderr.match(/^error:/gm).length, stdout.match(/^ +fix /gm).length]).toEqual([2, 1, 1]);
  expect(stderr).toContain(server.url);
  const { receipt } = await app.exp();
  expect([receipt.completion, receipt.notRecorded > 70]).toEqual(["aborted", true]);
});

test("a user's own fetch to a closed port is explained too", async () => {
  const server = agentServer();
  server[Symbol.dispose]();
  const app = project({ ...echo, "evals/a.eval.ts": evalOf(`await fetch("${server.url}");`) });
  expect((await app.exp()).events[1]).toMatchObject({
    code: "unreachable",
    message: expect.stringContaining(server.url),
  });
});

test("against a limit of 3 at once, 1,000 evals all finish with few refusals", async () => {
  let [working, refused, sum] = [0, 0, 0];
  using server = agentServer(async (text) => {
    if (working === 3) {
      refused++;
      return new Response("slow down", { status: 429 });
    }
    sum += ++working;
    await Bun.sleep(5);
    working--;
    return text;
  });
  expect((await projectOn(server, 1000).exp()).receipt.passed).toBe(1000);
  expect(refused).toBeWithin(1, 100);
  expect(sum / 1000).toBeGreaterThan(1.5);
});

test("backing off does not count toward the timeout", async () => {
  using server = agentServer((text, { sent }) =>
    sent.length === 1 ? new Response("", { status: 429, headers: { "retry-after": "3" } }) : text,
  );
  expect((await projectOn(server, 1).exp(["--timeout", "2s"])).receipt.passed).toBe(1);
  expect(server.sent).toHaveLength(2);
});
