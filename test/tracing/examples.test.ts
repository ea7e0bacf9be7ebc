import { expect, test } from "bun:test";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { pageFiles } from "../support/docs.ts";
import { project, repository, until } from "../support/project.ts";
import { freePort, storedSpans } from "./stored.ts";

/** A tier's shop, running on the real SDK, and a copy of its evals. */
async function shop(tier) {
  const folder = join(repository, "examples", tier, "shop");
  const port = freePort();
  const child = Bun.spawn([process.execPath, "offline.ts"], {
    cwd: folder,
    env: {
      PORT: "0",
      JUDGE_PORT: "0",
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${port}`,
      OTEL_BSP_SCHEDULE_DELAY: "50",
    },
  });
  const said = [];
  child.stdout.pipeTo(new WritableStream({ write: (chunk) => said.push(chunk) }));
  const [, SHOP_URL, JUDGE_URL] = await until(() => /shop is at (\S+).*judge is at (\S+)\n/s.exec(Buffer.concat(said)));
  const copy = project();
  cpSync(folder, copy.root, { recursive: true, filter: (path) => !/\/(\.niceeval|node_modules)$/.test(path) });
  return { ...copy, port, env: { SHOP_URL, JUDGE_URL, OTLP_PORT: String(port) }, [Symbol.dispose]: () => child.kill() };
}

test("tier 2: every attempt has its request, model and tool spans", async () => {
  using app = await shop("tier2");
  const { code, events } = await app.exp(["models/large"], { env: app.env });
  expect([code, events.filter(({ event }) => event === "warning")]).toEqual([0, []]);
  const attempts = storedSpans(app.root);
  for (const { spans } of attempts) expect(spans.map(({ name }) => name)).toContain("POST /chat");

  const { spans } = attempts.find(({ evalId }) => evalId === "refund/in-window");
  expect(spans.flatMap(({ toolName }) => toolName ?? [])).toEqual(["get_order", "refund"]);
  expect(spans[0]).toMatchObject({ operation: "chat", model: "scripted-large", service: "shop" });
  expect(spans[0].inputTokens).toBeGreaterThan(0);

  const { locator } = (await app.attempts())["refund/in-window"];
  expect((await app.run(["show", locator, "--timing"])).stdout).toContain("execute_tool refund");
});

test("tier 3: a flag chooses the prompt", async () => {
  using app = await shop("tier3");
  expect((await app.exp(["prompts"], { env: app.env })).code).toBe(0);
  const { attempts } = (await app.json(["show", "refund/too-late"])).data;
  const tones = Object.fromEntries(attempts.map(({ experimentId, scores }) => [experimentId, scores.tone]));
  expect(tones).toEqual({ "prompts/standard": 0.5, "prompts/warm": 1 });
});

test("the guide's project traces the shop", async () => {
  using app = await shop("tier3");
  const local = (source) => source.replace("4318", app.port).replace("http://127.0.0.1:3000", app.env.SHOP_URL);
  const { root, exp } = project(pageFiles("guides/tracing.md", local));
  expect((await exp(["--all"])).receipt).toMatchObject({ passed: 2, failed: 0, errored: 0 });
  expect(storedSpans(root).map(({ spans }) => spans.length)).toEqual([4, 4]);
});
