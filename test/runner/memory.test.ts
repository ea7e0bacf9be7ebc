import { expect, test } from "bun:test";
import { judged, polite, says } from "../scoring/judge-rig.ts";
import { echo, echoWith, evalOf, project } from "../support/project.ts";

// The teardown runs in the executor, after the last attempt. Its parent is the supervisor.
const SAVE_PEAKS = `async teardown() {
  const statuses = [process.pid, process.ppid].map((pid) => require("node:fs").readFileSync("/proc/" + pid + "/status"));
  await Bun.write("statuses", statuses.join());
}`;

/** Runs a project in which everything passes, and gives the most memory that its two processes have held. */
async function peakMB(files, passed) {
  const app = project({ ...echo, "experiments/local.ts": echoWith(SAVE_PEAKS), ...files });
  expect((await app.exp()).receipt).toMatchObject({ passed, exitCode: 0 });
  const [executor, supervisor] = app.read("statuses").match(/(?<=VmHWM:\s+)\d+/g);
  return (Number(executor) + Number(supervisor)) / 1024;
}

test("2,500 eval files that load one JSON file do not each hold a copy of it", async () => {
  const rows = Array.from({ length: 2500 }, (_, n) => ({ id: n, question: `Where is order ${n}? `.repeat(20) }));
  const files = rows.map(({ id }) => [
    `evals/${id}.eval.ts`,
    `import { loadJson } from "niceeval/loaders";
    const rows = await loadJson("rows.json");
    ${evalOf(`await t.send(rows[${id}].question); t.messageIncludes("order ${id}?");`)}`,
  ]);
  // The file has 1 MB, so a copy for each would be 2,500 MB.
  expect(await peakMB({ "rows.json": JSON.stringify(rows), ...Object.fromEntries(files) }, 2500)).toBeLessThan(600);
});

test("an assertion on the whole conversation after each of 2,000 turns does not each hold a copy of it", async () => {
  const files = {
    "agents/echo.ts": `import { defineAgent } from "niceeval";
    export default defineAgent({ name: "searcher", send: ({ text }) => ({ status: "completed", events: [
      { type: "action.called", callId: text, name: "search", input: { query: text } },
      { type: "action.result", callId: text, status: "completed", output: text.repeat(100) },
    ] }) });`,
    "evals/long.eval.ts": evalOf(
      'for (let n = 0; n < 2000; n++) { await t.send("topic " + n); t.calledTool("search", { input: { query: "topic " + n } }); }',
    ),
  };
  expect(await peakMB(files, 1)).toBeLessThan(600);
});

test("a judge's answer is read only up to the limit, and then gives no score", async () => {
  const content = " ".repeat(65 * 2 ** 20) + says("yes");
  const fetch = () => Response.json({ choices: [{ finish_reason: "stop", message: { content } }] });
  using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch });
  const { code, assertions } = await judged(polite, {
    NICEEVAL_JUDGE_MODEL: "m",
    NICEEVAL_JUDGE_BASE: server.url.href,
  });
  expect([code, assertions]).toMatchObject([1, [{ score: null, reason: expect.stringContaining("limit of 64 MiB") }]]);
});
