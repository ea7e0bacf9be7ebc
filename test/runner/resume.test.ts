import { expect, test } from "bun:test";
import { agentServer, costing, experimentOn, numbered } from "../support/agent-server.ts";
import { project } from "../support/project.ts";

const priced = (server, agent = "") =>
  project({ ...numbered(4), "experiments/local.ts": experimentOn(server.url, { usage: costing(1), agent }) });

test("a narrowed run that was resumed to its end is not resumed again", async () => {
  using server = agentServer();
  const app = priced(server);
  const words = ["local", "case", "--resume"];
  await app.exp(["local", "case", "--budget", "1"]);
  expect((await app.exp([...words, "--budget", "1"])).receipt).toMatchObject({ passed: 2, reused: 1 });
  expect((await app.exp(words)).receipt).toMatchObject({ passed: 4, reused: 2 });
  expect((await app.exp(words)).receipt).toMatchObject({ passed: 4, reused: 0 });
});

test("resuming a --rerun all runs the rest, though the agent is pinned", async () => {
  using server = agentServer();
  const app = priced(server, 'version: "1",');
  await app.exp();
  await app.exp(["--rerun", "all", "--budget", "1"]);
  expect((await app.exp(["--resume"])).receipt).toMatchObject({ passed: 4, reused: 1 });
});

test("passes that --rerun carried unverified stay so through --resume", async () => {
  using server = agentServer();
  const app = priced(server);
  await app.exp(["local", "case/0"]);
  await app.exp(["--rerun", "--budget", "1"]);
  expect((await app.exp(["--resume"])).receipt).toMatchObject({ passed: 4, reused: 2, unverified: 1 });
});
