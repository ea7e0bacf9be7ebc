import { expect, test } from "bun:test";
import { agentServer, experimentOn, numbered, projectOn } from "../support/agent-server.ts";
import { echo, project } from "../support/project.ts";

/** A server that answers only once `wanted` requests are waiting, and a moment more has shown that no others come. */
function gathering(wanted) {
  const gathered = Promise.withResolvers();
  return agentServer(async (text, { active }) => {
    if (active === wanted) setTimeout(gathered.resolve, 200);
    await gathered.promise;
    return text;
  });
}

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
    { "niceeval.config.ts": `export default { maxConcurrency: ${config} };` },
  );
  const { code, events } = await app.exp(args, { env });
  expect([code, events[0].concurrency, server.peak]).toEqual([0, expected, expected]);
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
