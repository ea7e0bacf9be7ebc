import { expect, test } from "bun:test";
import { agentServer, pinnedOn } from "../support/agent-server.ts";
import { echo, echoWith, evalOf, project, until } from "../support/project.ts";
import { PASS, SEND_AND_PASS, touch } from "../support/snippets.ts";

test("--watch reruns what a save affects, survives a broken file, and is never carried", async () => {
  using server = agentServer();
  const files = {
    ...pinnedOn(server.url),
    "evals/a.eval.ts": evalOf(SEND_AND_PASS),
    "evals/b.eval.ts": evalOf(SEND_AND_PASS),
    ".config/prompt.txt": "1",
  };
  const app = project(files);
  const { child, output, done } = app.start(["exp", "--watch", "--json"]);
  const receipts = (count) =>
    until(
      () => output.stderr.match(/Watching/g)?.length === count && JSON.parse(output.stdout.trim().split("\n").at(-1)),
    );
  expect((await receipts(1)).passed).toBe(2);
  app.write({ "evals/a.eval.ts": `${evalOf(SEND_AND_PASS)}\n` });
  expect((await receipts(2)).passed).toBe(1);
  app.write({ ".config/prompt.txt": "2" });
  expect((await receipts(3)).passed).toBe(2);
  app.write({ "experiments/local.ts": "}" });
  expect((await receipts(4)).completion).toBe("aborted");
  app.write({ "evals/b.eval.ts": `${evalOf(SEND_AND_PASS)}\n`, "experiments/local.ts": files["experiments/local.ts"] });
  await until(async () => Object.keys(await app.attempts()).join() === "b");
  child.kill("SIGINT");
  expect((await done).code).toBe(130);
  expect((await app.exp()).receipt.reused).toBe(0);
});

test("--watch does not start again because a failing setup wrote a file", async () => {
  const app = project({
    ...echo,
    "experiments/local.ts": echoWith(`setup() { ${touch("log")} throw new Error("down"); }`),
    "evals/a.eval.ts": evalOf(PASS),
  });
  const { child, output, done } = app.start(["exp", "--watch", "--json"]);
  await until(() => output.stderr.includes("Watching"));
  // A run for the log would come before the run for this save, or be a part of it.
  app.write({ "evals/b.eval.ts": evalOf(PASS) });
  await until(() => output.stderr.match(/Watching/g).length > 1);
  child.kill("SIGINT");
  const { stdout } = await done;
  expect([stdout.match(/(?<="event":"start".*"total":)\d+/g), app.read("log")]).toEqual([["1", "1"], "xx"]);
});
