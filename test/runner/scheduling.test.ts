import { expect, test } from "bun:test";
import { agentServer, experimentOn, gathering, numbered, projectOn } from "../support/agent-server.ts";
import { echo, project } from "../support/project.ts";
import { NOTE } from "../support/snippets.ts";

test.each([
  ["the default", {}, 16],
  ["the config", { config: 3 }, 3],
  ["the experiment over the config", { config: 3, fields: "maxConcurrency: 20," }, 20],
  [
    "the environment over both",
    { config: 3, fields: "maxConcurrency: 20,", env: { NICEEVAL_MAX_CONCURRENCY: "5" } },
    5,
  ],
  [
    "the flag over the environment",
    { env: { NICEEVAL_MAX_CONCURRENCY: "5" }, args: ["--max-concurrency", "300"] },
    300,
  ],
])("concurrency follows %s", async (_, { config, fields, env, args }, expected) => {
  using server = gathering(expected);
  const app = projectOn(
    server,
    expected + 10,
    { fields },
    {
      "niceeval.config.ts": `export default { maxConcurrency: ${config} };`,
      "evals/case.eval.ts":
        NOTE + numbered(expected + 10, "setup: () => note(1), teardown: () => note(-1),")["evals/case.eval.ts"],
    },
  );
  const { code, events } = await app.exp(args, { env });
  // An attempt too many would have begun with the others, though its request might still be on its way.
  let running = 0;
  const most = Math.max(
    ...app
      .read("notes")
      .split("\n")
      .map((change) => (running += Number(change))),
  );
  expect([code, events[0].concurrency, server.peak, most]).toEqual([0, expected, expected, expected]);
});

test("one experiment's cap never slows another", async () => {
  using server = gathering(16);
  const app = project({
    ...numbered(20),
    "experiments/capped.ts": experimentOn(server.url, { fields: "maxConcurrency: 1,", prefix: "capped" }),
    "experiments/free.ts": experimentOn(server.url),
  });
  expect((await app.exp(["--all"])).code).toBe(0);
  expect(server.sent.slice(0, 16).filter((text) => text.startsWith("capped"))).toHaveLength(1);
});

test("what was slowest last time starts first", async () => {
  using server = agentServer(async (text) => (text === "3" ? Bun.sleep(2500).then(() => text) : text));
  const app = projectOn(server, 5);
  await app.exp();
  await app.exp(["--max-concurrency", "1"]);
  expect(server.sent[5]).toBe("3");
});

test("too many attempts are refused at once", async () => {
  const { code, events } = await project({ ...echo, ...numbered(2) }).exp(["--attempts", "9000000000"]);
  expect([code, events[1].message]).toEqual([2, expect.stringContaining("1,000,000 attempts")]);
});
