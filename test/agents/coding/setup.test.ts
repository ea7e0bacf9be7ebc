import { describe, expect, test } from "bun:test";
import { chmodSync, existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { resolveCredentials } from "../../../src/agents/coding/credentials.ts";
import { claudeCodeAgent, codexAgent } from "../../../src/api/adapter.ts";
import { ownerOf } from "../../../src/platform/owner.ts";
import { evalOf, project } from "../../support/project.ts";
import ownAdapter from "./fixtures/own-adapter.ts" with { type: "text" };
import { agentProject, KEY, SKILL } from "./rig.ts";

const fake = { factory: "codexAgent", executable: "codex", model: "gpt-5.5" };
const print = (...frames) => frames.map((frame) => `echo '${JSON.stringify(frame)}'\n`).join("");
const says = (text) => ({ type: "item.completed", item: { id: "0", type: "agent_message", text } });
const DONE = print(says("done"), { type: "turn.completed" });
const SEND = `await t.send("Hi"); t.succeeded();`;
const NO_WAIT = { "niceeval.config.ts": "export default { telemetry: { flushMs: 0 } };" };

/** A project whose Codex is this script. */
function scripted(script, body = SEND, { files, ...rest } = {}) {
  const made = agentProject(fake, undefined, body, {
    ...rest,
    files: { codex: `#!/bin/sh\n${script}`, ...NO_WAIT, ...files },
  });
  chmodSync(join(made.root, "codex"), 0o755);
  return made;
}

describe("a key goes only to its own endpoint", () => {
  const source = {
    pairs: [
      ["A_KEY", "A_URL"],
      ["B_KEY", "B_URL"],
    ],
    ownKeys: /^A_KEY$/,
    otherSignIn: /^A_TOKEN$/,
  };
  test.each([
    [{}, { A_KEY: "a" }, ["a", undefined]],
    [{}, { A_KEY: "a", A_URL: "http://a" }, ["a", "http://a"]],
    [{}, { A_KEY: "a", B_KEY: "b", B_URL: "http://b" }, ["a", undefined]],
    [{}, { A_URL: "http://a", B_KEY: "b" }, [undefined, "http://a"]],
    [{ baseUrl: "http://other" }, { A_KEY: "a" }, [undefined, "http://other"]],
    [{ baseUrl: "http://b" }, { A_KEY: "a", B_KEY: "b", B_URL: "http://b" }, ["b", "http://b"]],
    [{ apiKey: "mine" }, { A_KEY: "a", A_URL: "http://a" }, ["mine", undefined]],
    [{ apiKey: "a" }, { A_KEY: "a", A_URL: "http://a" }, ["a", "http://a"]],
    [{ env: { A_TOKEN: "t" } }, { A_KEY: "a" }, [undefined, undefined]],
    [{ env: { A_TOKEN: "t" } }, { A_URL: "http://a" }, [undefined, "http://a"]],
    [{ env: { A_KEY: "mine" } }, { A_KEY: "a", A_URL: "http://a" }, ["mine", "http://a"]],
    [{ env: { A_URL: "http://other" } }, { A_KEY: "a" }, [undefined, "http://other"]],
  ])("%j with %j", (options, host, [apiKey, baseUrl]) => {
    expect(resolveCredentials("A", source, options, host)).toMatchObject({ apiKey, baseUrl });
  });

  test("no key at all names the variable", () => {
    expect(() => resolveCredentials("A", source, {}, {})).toThrow("A needs a key, and A_KEY is not set.");
  });
});

test.each([
  [() => claudeCodeAgent({ skill: [] }), 'Did you mean "skills"?'],
  [() => codexAgent({ maxTurns: 3 }), 'unknown key "maxTurns"'],
  [() => codexAgent({ baseUrl: "localhost:4000" }), "baseUrl: expected a full URL"],
  [() => codexAgent({ version: "../1" }), "version: expected a release"],
  [() => codexAgent({ mcpServers: [{ name: "a" }] }), "mcpServers[0]: expected { name, command"],
  [() => codexAgent({ mcpServers: [{ name: "a b", command: "x" }] }), "mcpServers[0].name"],
])("a bad option is refused: %#", (make, message) => expect(make).toThrow(message));

describe.skipIf(!Bun.which("bwrap"))("through the binary (bubblewrap)", () => {
  test("a release is fetched once for all attempts and runs, with no npm on the host", async () => {
    const name = `@anthropic-ai/claude-code-linux-${process.arch}`;
    const source = project({
      "package/package.json": JSON.stringify({ name, version: "9.1.0" }),
      "package/claude": `#!/bin/sh\n${print({ type: "result", result: "done" })}`,
    });
    const tarball = await Bun.$`chmod 700 package/claude && tar -cz package`.cwd(source.root).bytes();
    let downloads = 0;
    using registry = Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      async fetch(request, server) {
        if (request.url.endsWith(".tgz")) {
          // Longer than the attempts' timeout, which an install does not count toward.
          await Bun.sleep(5100);
          return ++downloads && new Response(tarball);
        }
        const release = { name, version: "9.1.0", dist: { tarball: `${server.url}a.tgz` } };
        return Response.json({ name, "dist-tags": { latest: "9.1.0" }, versions: { "9.1.0": release } });
      },
    });
    const env = { NPM_CONFIG_REGISTRY: registry.url.href, XDG_CACHE_HOME: project().root };
    const run = (version) =>
      agentProject({ factory: "claudeCodeAgent" }, undefined, SEND, { options: { version }, files: NO_WAIT }).exp(
        ["--attempts", "4", "--timeout", "5s"],
        env,
      );
    const agents = join(env.XDG_CACHE_HOME, "niceeval/tools/agents");
    const ofKilledInstall = join(agents, `0+${ownerOf().split("/")[0]}+${process.pid}+1.draft`);
    mkdirSync(ofKilledInstall, { recursive: true });
    expect((await run("9.1.0")).receipt).toMatchObject({ passed: 4 });
    expect((await run("latest")).receipt).toMatchObject({ passed: 4 });
    expect([downloads, existsSync(ofKilledInstall)]).toEqual([1, false]);
    expect((await run("9.9.9")).problems[0].message).toContain(`Could not install ${name}@9.9.9`);
  });

  test("an exact version is pinned until a skill changes, and a new key changes nothing", async () => {
    const options = { version: "1.0.0", apiKey: undefined, skills: ["skills/arithmetic"] };
    const made = scripted(DONE, SEND, { options });
    const reused = async (key) => (await made.exp([], { CODEX_API_KEY: key })).receipt.reused;
    expect([await reused(KEY), await reused(`${KEY}2`)]).toEqual([0, 1]);
    made.write({ "skills/arithmetic/notes/more.md": "More." });
    expect(await reused(KEY)).toBe(0);
  });

  test("the CLI gets a token in place of the key, and none of the host's variables", async () => {
    const script = `text="$(cat /proc/[0-9]*/cmdline | grep -c "sk-te[s]t") $(echo $CODEX_API_KEY | cut -d- -f1) [$HOST_ONLY]"
printf '{"type":"item.completed","item":{"id":"0","type":"agent_message","text":"%s"}}\\n{"type":"turn.completed"}' "$text"`;
    const made = scripted(script, `await t.send("Hi"); t.check(t.reply, m.equals("something else"));`);
    const { problems } = await made.exp([], { HOST_ONLY: "leak" });
    expect(problems[0].received).toContain("0 niceeval []");
  });

  test("args go before the session that is resumed, and a provider that the gateway cannot carry gets no key", async () => {
    const script = `echo "$*" >>args\n${print({ type: "thread.started", thread_id: "s" })}${DONE}`;
    const body = `${SEND} await t.send("More"); t.check(await t.sandbox.readFile("args"), m.includes("exec --profile=a b resume s "));`;
    expect((await scripted(script, body, { options: { args: ["--profile=a b"] } }).exp()).problems).toEqual([]);
    const { problems } = await agentProject({ factory: "openCodeAgent", model: "azure/gpt-5" }, undefined, SEND).exp();
    expect(problems).toMatchObject([{ message: expect.stringContaining("key would have to go into the sandbox") }]);
  });

  test("the CLI's settings are laid over those that a hook wrote", async () => {
    const own = 'model = "old"\n[features]\nmine = true\n';
    const sandbox = `localSandbox().setup((box) => box.writeFiles({ "/home/sandbox/.codex/config.toml": ${JSON.stringify(own)} }))`;
    const body = `${SEND} await report(Bun.TOML.parse(await t.sandbox.readFile("/home/sandbox/.codex/config.toml")));`;
    const made = scripted(DONE, body, { sandbox });
    expect((await made.exp()).problems).toEqual([]);
    expect(made.report()).toMatchObject({ model: "gpt-5.5", features: { mine: true, apps: false } });
  });

  test("a skill that was saved with a BOM and CRLF arrives clean", async () => {
    const body = `${SEND} t.check((await t.sandbox.runShell("cat ~/.agents/skills/arithmetic/SKILL.md")).stdout, m.equals(${JSON.stringify(SKILL)}));`;
    const files = { "My Skill/SKILL.md": `\ufeff${SKILL.replaceAll("\n", "\r\n")}` };
    expect((await scripted(DONE, body, { options: { skills: ["My Skill"] }, files }).exp()).receipt.passed).toBe(1);
  });

  test.each([
    ["a crash", "echo 'thread panicked' >&2; exit 101", {}, "Codex exited with code 101: thread panicked"],
    ["a bad exit after a whole transcript", `${DONE}exit 9`, {}, "Codex exited with code 9"],
    ["silence", "true", {}, "It printed nothing."],
    ["an outage", print({ type: "turn.failed", error: { message: "unexpected status 500" } }), {}, "status 500"],
    ["endless output", "yes | tr -d '\\n'", {}, "transcript is over 256 MiB"],
    ["a missing MCP command", DONE, { mcpServers: [{ name: "docs", command: "nope" }] }, "docs needs nope"],
    ["a missing skill", DONE, { skills: ["skills/nope"] }, "there is no folder at"],
    ["a folder of skills", DONE, { skills: ["skills"] }, "There is no SKILL.md in"],
    ["a skill with no header", DONE, { skills: ["bare"] }, "does not open with a name and a description"],
    ["no key", DONE, { apiKey: undefined }, "CODEX_API_KEY is not set"],
  ])("%s is an error, and not the agent's failure", async (_, script, options, message) => {
    const { stdout, stderr, receipt } = await scripted(script, SEND, {
      options,
      files: { "bare/SKILL.md": "Hi" },
    }).exp();
    expect(stdout + stderr).toContain(message);
    expect(receipt).toMatchObject({ passed: 0, failed: 0 });
  });

  test("each of a turn's models has the config's price", async () => {
    const record = (model) => ({
      type: "token_usage_record",
      payload: { session_id: "s", response_id: model, model, usage: { input_tokens: 1e6, output_tokens: 0 } },
    });
    const script = `mkdir -p ~/.codex/sessions; (${print(record("gpt-5.5"), record("mine"))}) >~/.codex/sessions/s.jsonl
${print({ type: "thread.started", thread_id: "s" })}${DONE}`;
    const pricing = { "gpt-5.5": { inputPerMTok: 1, outputPerMTok: 0 }, mine: { inputPerMTok: 20, outputPerMTok: 0 } };
    const config = `export default ${JSON.stringify({ pricing, telemetry: { flushMs: 0 } })};`;
    const { receipt } = await scripted(script, SEND, { files: { "niceeval.config.ts": config } }).exp();
    expect(receipt).toMatchObject({ passed: 1, costUSD: 21 });
  });

  test("Gemini CLI names a Node.js that is too old", async () => {
    const made = agentProject({ factory: "geminiAgent" }, undefined, SEND, {
      files: { "bin/node": "#!/bin/sh\necho v18.19.0" },
      sandbox: 'localSandbox({ network: false, readOnly: ["bin"] })',
    });
    chmodSync(join(made.root, "bin/node"), 0o755);
    const { problems } = await made.exp([], { PATH: `${made.root}/bin:${process.env.PATH}` });
    expect(problems[0].message).toContain("Gemini CLI needs Node.js 20 or later");
  });

  test("a local model server that is not running is named at once", async () => {
    const stopped = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response() });
    const baseUrl = stopped.url.href;
    await stopped.stop(true);
    const { problems } = await scripted(DONE, SEND, { options: { baseUrl } }).exp();
    expect(problems[0]).toMatchObject({
      phase: "agent.setup",
      message: expect.stringContaining(`Cannot reach ${baseUrl}`),
    });
  });

  test("a transcript over 16 MiB is read whole, and one with a broken line proves no absence", async () => {
    const filler = `yes '${JSON.stringify({ type: "other", text: "x".repeat(1000) })}' | head -n 10000\n`;
    const body = `await t.send("Hi"); t.messageIncludes("middle"); t.usedNoTools();`;
    expect((await scripted(filler + print(says("middle")) + filler + DONE, body).exp()).receipt.passed).toBe(1);
    const broken = scripted(`echo '{"type":"item.started","item'\n${print(says("middle"))}${DONE}`, body);
    expect((await broken.exp()).receipt).toMatchObject({ passed: 0, errored: 1 });
  });

  test("a CLI's own files are read whole, however long", async () => {
    const usage = { input_tokens: 1, output_tokens: 0 };
    const record = JSON.stringify({
      type: "token_usage_record",
      payload: { session_id: "s", response_id: "&", usage },
    });
    const script = `mkdir -p ~/.codex/sessions; seq 200 | sed 's/.*/${record}/; s/$/${" ".repeat(100_000)}/' >~/.codex/sessions/s.jsonl
${print({ type: "thread.started", thread_id: "s" })}${DONE}`;
    const made = scripted(script, 'await report((await t.send("Hi")).usage); t.succeeded();');
    expect((await made.exp()).problems).toEqual([]);
    expect(made.report()).toMatchObject({ inputTokens: 200 });
  });

  test("a CLI that prints over 256 MiB is stopped, with advice", async () => {
    const body = `const { fix } = await t.send("Hi").catch((error) => error);
await report([fix, (await t.sandbox.runShell("cat /proc/*/comm")).stdout.includes("yes")]);`;
    const made = scripted(`yes ${"x".repeat(1000)}`, body);
    await made.exp();
    expect(made.report()).toEqual([expect.stringContaining("Split the task"), false]);
  });

  test("what the agent did before it died or timed out is kept", async () => {
    for (const ending of ["exit 1", "sleep 600"]) {
      const made = scripted(print(says("half way")) + ending, SEND, { experiment: "timeoutMs: 5000" });
      const [{ locator }] = (await made.exp()).problems;
      expect((await made.run(["show", locator, "--execution"])).stdout).toContain("half way");
    }
  });

  test("the shared helpers make an adapter", async () => {
    const transcript = `banner\n${JSON.stringify({ type: "thread.started", thread_id: "t-1" })}\n${JSON.stringify(says("it's done"))}\n{"type":"turn.completed"}\n`;
    const made = project({
      "experiments/own.ts": ownAdapter,
      "transcript.jsonl": transcript,
      "evals/a.eval.ts": evalOf(`${SEND} t.check([t.reply, t.sessionId], m.equals(["it's done", "t-1cat"]));`),
    });
    expect((await made.exp()).receipt).toMatchObject({ passed: 1 });
  });
});
