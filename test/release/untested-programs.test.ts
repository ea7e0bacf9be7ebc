// The programs in the manual of 0.1.0 that its own tests only type-checked. What needs the internet is swapped for a local copy.
import { describe, expect, test } from "bun:test";
import { realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { startModel } from "../../examples/scripted-model/server.ts";
import { agentProject, CLIS, installed, KEY, replies } from "../agents/coding/rig.ts";
import { docker } from "../support/docker.ts";
import { echo, evalOf, project, repository } from "../support/project.ts";
import { inHistory, releasedFiles } from "./released.ts";

const experimentOf = (agent, fields = "") => ({
  "experiments/local.ts": `import { defineExperiment } from "niceeval";
import { localSandbox } from "niceeval/sandbox";
import agent from "../agents/${agent}.ts";
export default defineExperiment({ agent, ${fields} });`,
});
const succeeds = { "evals/a.eval.ts": evalOf(`await t.send("Hello."); t.succeeded();`) };

/** The lines between `start` and the receipt are failures, errors and warnings, so this shows any that there are. */
const expectPasses = ({ events }, passed) =>
  expect(events.filter(({ event }) => /failure|error|receipt/.test(event))).toMatchObject([{ passed, exitCode: 0 }]);

describe.skipIf(!inHistory)("from the manual of 0.1.0 (needs git's history)", () => {
  test("the HTTP agent with tool calls reports them", async () => {
    const answer = { sessionId: "1", answer: "Shipped.", calls: [{ tool: "lookup", args: { id: 7 }, result: "ok" }] };
    using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => Response.json(answer) });
    const files = await releasedFiles("guides/connect-an-agent.md", (source) => source.replace(3000, server.port));
    const p = project({
      "agents/tools.ts": files["agents/tools.ts"],
      ...experimentOf("tools"),
      "evals/a.eval.ts": evalOf(
        `await t.send("Hi."); t.calledTool("lookup", { input: { id: 7 } }); t.notCalledTool("refund");`,
      ),
    });
    expectPasses(await p.exp(), 1);
  });

  test("the dataset gives an eval for each row", async () => {
    const csv = "country,question,answer\nnorway,Is it Oslo?,Oslo\nperu,Is it Lima?,Lima\n";
    const p = project({ ...echo, ...(await releasedFiles("guides/datasets.md")), "evals/capitals.csv": csv });
    expectPasses(await p.exp(), 2);
  });

  test("the judge's settings send its key to its server", async () => {
    using judge = startModel(() => '{"reason":"It is.","choice":"yes"}');
    const local = (source) => source.replace("https://llm.example.com/v1", judge.baseUrl);
    const p = project({
      ...echo,
      ...(await releasedFiles("reference/judge.md", local)),
      "evals/a.eval.ts": evalOf(`(await t.send("Hello.")).judge.autoevals.closedQA("Is it polite?").gate();`),
    });
    expectPasses(await p.exp([], { env: { EXAMPLE_API_KEY: KEY } }), 1);
    expect(judge.requests[0].headers.authorization).toBe(`Bearer ${KEY}`);
  });

  test("the span mapper drops one span and renames another", async () => {
    const exporting = `async send(_input, { telemetry }) {
      const [, traceId, parentSpanId] = telemetry.headers.traceparent.split("-");
      const now = Date.now() + "000000";
      const attributes = [{ key: "tool", value: { stringValue: "lookup" } }];
      const spans = ["db.query", "run_tool"].map((name, index) => (
        { traceId, parentSpanId, spanId: String(index + 1).repeat(16), name, attributes, startTimeUnixNano: now, endTimeUnixNano: now }
      ));
      const body = JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans }] }] });
      await fetch(telemetry.endpoint, { method: "POST", headers: { "content-type": "application/json" }, body });
      return { status: "completed", events: [] };
    },`;
    const p = project({
      ...(await releasedFiles("reference/tracing.md", (source) => source.replace(/send: .*/, exporting))),
      ...experimentOf("traced"),
      ...succeeds,
      "niceeval.config.ts": "export default { telemetry: { flushMs: 0 } };",
    });
    expectPasses(await p.exp(), 1);
    await p.run(["export", "--out", "all.jsonl"]);
    const { evidence } = Bun.JSONL.parse(p.read("all.jsonl")).find(({ type }) => type === "attempt");
    expect(evidence.spans).toMatchObject([{ operation: "execute_tool", toolName: "lookup" }]);
  });

  test.skipIf(!docker.available)(
    "the Docker experiment picks an eval's image, and runs its hook as root (docker)",
    async () => {
      const engine = await docker.start();
      const local = (source) =>
        source.replace("python:3.13-slim", engine.busybox).replace(/apt-get update.*git/, "touch /etc/installed");
      const p = project({
        "experiments/docker.ts": (await releasedFiles("reference/sandbox-providers.md", local))[
          "experiments/docker.ts"
        ],
        "evals/a.eval.ts": evalOf(
          `t.check(await t.sandbox.fileExists("/etc/installed"), m.isTrue());`,
          'environment: "python",',
        ),
      });
      expectPasses(await p.exp([], { env: engine.env }), 1);
    },
  );

  describe.skipIf(!installed)("(coding-agents)", () => {
    const readOnly = JSON.stringify([join(repository, ".tools/node")].filter((path) => Bun.which(`${path}/bin/node`)));
    const offline = (source) =>
      source
        .replaceAll("dockerSandbox", "localSandbox")
        .replace("localSandbox()", `localSandbox({ network: false, readOnly: ${readOnly} })`)
        .replace(/version: ".*",/, "")
        .replace(/(\w+Agent)\(\{?(\))?/g, (_, factory, closed) => {
          const { executable } = Object.values(CLIS).find((cli) => cli.factory === factory);
          return `${factory}({ executable: "${executable}",${closed ? " })" : ""}`;
        });

    async function guide(model, body, rewrite = offline) {
      const files = await releasedFiles("guides/coding-agents.md", rewrite);
      const p = agentProject(CLIS.claude, model, body, { files });
      const env = {
        ANTHROPIC_BASE_URL: model.url,
        ANTHROPIC_API_KEY: KEY,
        OPENAI_BASE_URL: model.baseUrl,
        OPENAI_API_KEY: KEY,
        GOOGLE_GEMINI_BASE_URL: model.url,
        GEMINI_API_KEY: KEY,
      };
      return (experiment) => p.exp([experiment, "task", "--attempts", "1"], env);
    }

    test("four coding agents run as one group", async () => {
      using model = startModel(replies("Done."));
      const exp = await guide(model, `await t.send("Say done."); t.succeeded(); t.messageIncludes("Done.");`);
      expectPasses(await exp("agents"), 4);
    }, 240_000);

    test("Claude Code gets its skill, and reaches an MCP server on the host", async () => {
      using mcp = Bun.serve({
        hostname: "127.0.0.1",
        port: 0,
        async fetch(request) {
          if (request.method !== "POST") return new Response(null, { status: 405 });
          const { id, method, params } = await request.json();
          const result = {
            initialize: {
              protocolVersion: params?.protocolVersion,
              capabilities: { tools: {} },
              serverInfo: { name: "docs", version: "1" },
            },
            "tools/list": { tools: [{ name: "lookup", inputSchema: { type: "object" } }] },
            "tools/call": { content: [{ type: "text", text: "Add them." }] },
          }[method];
          if (id === undefined) return new Response(null, { status: 202 });
          return Response.json({
            jsonrpc: "2.0",
            id,
            ...(result ? { result } : { error: { code: -32601, message: method } }),
          });
        },
      });
      using model = startModel(replies(CLIS.claude.skill, CLIS.claude.lookup("docs"), "Done."));
      const body = `await t.send("Fix it."); t.loadedSkill("arithmetic"); t.calledTool("mcp__docs__lookup", { output: /Add them/ });`;
      const exp = await guide(model, body, (source) => offline(source).replace(4100, mcp.port));
      expectPasses(await exp("equipped"), 1);
    }, 240_000);

    test("the hand-written Codex adapter gives a turn", async () => {
      using model = startModel(replies("Done."));
      const vendor = realpathSync(
        join(dirname(CLIS.codex.executable), `../@openai/codex-linux-${process.arch}/vendor`),
      );
      const [program] = new Bun.Glob("*/bin/codex").scanSync({ cwd: vendor, absolute: true });
      const settings = [
        `model_providers.own={ name = "own", base_url = "${model.baseUrl}", env_key = "CODEX_API_KEY" }`,
        "model_provider=own",
        ...["features.plugins", "features.apps", "analytics.enabled", "check_for_update_on_startup"].map(
          (name) => `${name}=false`,
        ),
      ].flatMap((setting) => ["-c", setting]);
      const local = (source) =>
        source
          .replace(/await shared.ensureInstalled.*/, `"${program}";`)
          .replace('["exec",', `["exec", ...${JSON.stringify(settings)},`);
      const network = `{ allow: ["localhost:${new URL(model.url).port}"] }`;
      const p = project({
        ...(await releasedFiles("reference/coding-agents.md", local)),
        ...experimentOf("plain-codex", `sandbox: localSandbox({ network: ${network}, readOnly: ["${vendor}"] })`),
        ...succeeds,
      });
      expectPasses(await p.exp([], { env: { CODEX_API_KEY: KEY } }), 1);
      expect(model.requests[0].headers.authorization).toBe(`Bearer ${KEY}`);
    }, 240_000);
  });
});
