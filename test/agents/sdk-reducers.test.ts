import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { inOrder, startModel } from "../../examples/scripted-model/server.ts";
import {
  driveFrameStream,
  fromClaudeSdkMessages,
  fromCodexThreadEvents,
  fromPiAgentEvents,
} from "../../src/api/adapter.ts";
import { project } from "../support/project.ts";
import { callsOf, context, errorOf, noSdks, replyOf, sdk } from "./rig.ts";

const withSdks = test.skipIf(noSdks);
const usage = { inputTokens: 100, outputTokens: 10, cacheReadTokens: 40 };
const times = (requests) => ({
  inputTokens: 100 * requests,
  outputTokens: 10 * requests,
  cacheReadTokens: 40 * requests,
});

/** A bare environment, in which any request that is not for the scripted model goes to it as a proxy and no further. */
const offline = (root, model) => ({
  PATH: process.env.PATH,
  HOME: join(root, ".home"),
  TMPDIR: root,
  HTTPS_PROXY: model.url,
  NO_PROXY: "127.0.0.1",
});

async function claude(model, files = {}, ctx = context()) {
  const { query } = await sdk("@anthropic-ai/claude-agent-sdk");
  const { root } = project(files);
  const env = {
    ...offline(root, model),
    ANTHROPIC_BASE_URL: model.url,
    ANTHROPIC_API_KEY: "scripted",
    DISABLE_AUTOUPDATER: "1",
    DISABLE_TELEMETRY: "1",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  };
  function send(prompt, options = {}) {
    const defaults = { cwd: root, env, model: "claude-sonnet-4-5", permissionMode: "default", resume: ctx.session.id };
    return driveFrameStream(query({ prompt, options: { ...defaults, ...options } }), fromClaudeSdkMessages(), ctx);
  }
  return { root, send };
}

withSdks("Claude Agent SDK: tools, a refusal, and a resumed turn that is billed alone (agent-sdks)", async () => {
  using model = startModel(
    inOrder(
      { thinking: "Look first.", toolCalls: [{ name: "Bash", input: { command: "cat note.txt" } }], usage },
      { toolCalls: [{ name: "Bash", input: { command: "rm note.txt" } }], usage },
      { text: "It says hello.", usage },
      { text: "You are welcome.", usage },
    ),
  );
  const { root, send } = await claude(model, { "note.txt": "hello" });
  const canUseTool = async (_name, input) =>
    input.command.startsWith("rm") ? { behavior: "deny", message: "No." } : { behavior: "allow", updatedInput: input };

  const first = await send("Read the note, then remove it.", { canUseTool });
  expect(callsOf(first)).toMatchObject([
    { name: "Bash", tool: "shell", input: { command: "cat note.txt" }, output: "hello", status: "completed" },
    { input: { command: "rm note.txt" }, status: "rejected" },
  ]);
  expect(existsSync(join(root, "note.txt"))).toBe(true);
  expect(first.events[0]).toEqual({ type: "thinking", text: "Look first." });
  expect(first).toMatchObject({ status: "completed", usage: { ...times(3), model: "claude-sonnet-4-5" } });

  const second = await send("Thanks.");
  expect(replyOf(second)).toBe("You are welcome.");
  expect(model.requests.at(-1).messages.some(({ text }) => text === "It says hello.")).toBe(true);
  expect(second.usage).toMatchObject(times(1));
  expect(second.usage.costUSD).toBeCloseTo((100 * 3 + 10 * 15 + 40 * 0.3) / 1e6, 9);
});

withSdks("Claude Agent SDK: a skill, and a subagent whose calls and tokens count (agent-sdks)", async () => {
  const task = { description: "Look", prompt: "List it.", subagent_type: "general-purpose", run_in_background: false };
  using model = startModel(
    inOrder(
      { toolCalls: [{ name: "Skill", input: { skill: "tidy" } }], usage },
      { toolCalls: [{ name: "Agent", input: task }], usage },
      { toolCalls: [{ name: "Bash", input: { command: "ls" } }], usage },
      { text: "The subagent's words.", usage },
      { text: "Tidied.", usage },
    ),
  );
  const skill = "---\nname: tidy\ndescription: Tidies up\n---\nTidy up.";
  const { send } = await claude(model, { ".claude/skills/tidy/SKILL.md": skill });
  const turn = await send("Tidy.", { allowedTools: ["Skill", "Agent", "Bash"], settingSources: ["project"] });
  expect(callsOf(turn).map(({ tool }) => tool)).toEqual(["unknown", "agent_task", "shell"]);
  expect(turn.events.filter(({ type }) => !type.startsWith("action"))).toMatchObject([
    { type: "skill.loaded", skill: "tidy" },
    { type: "subagent.called", name: "general-purpose" },
    { type: "subagent.completed", output: "The subagent's words.", status: "completed" },
    { type: "message", text: "Tidied." },
  ]);
  expect(turn.usage).toMatchObject(times(5));
});

withSdks(
  "Claude Agent SDK: an API error is a failed turn, and a guessed price is not a cost (agent-sdks)",
  async () => {
    using model = startModel(inOrder({ text: "Hi.", usage }, { error: { status: 400, message: "No such thing." } }));
    const { send } = await claude(model);
    const guessed = await send("Hello.", { model: "house-model" });
    expect(guessed.usage).toMatchObject({ ...times(1), model: "house-model" });
    expect(guessed.usage.costUSD).toBeUndefined();

    const failed = await send("Again.", { model: "house-model" });
    expect(failed.status).toBe("failed");
    expect(replyOf(failed)).toBeUndefined();
    expect(errorOf(failed)).toContain("No such thing.");
  },
);

withSdks("Claude Agent SDK: an abort stops the CLI's request (agent-sdks)", async () => {
  const abort = new AbortController();
  const hungUp = Promise.withResolvers();
  using model = startModel(({ signal }) => {
    signal.addEventListener("abort", () => hungUp.resolve("Too late."));
    abort.abort(new Error("Timed out."));
    return hungUp.promise;
  });
  const { send } = await claude(model, {}, context({ signal: abort.signal }));
  await expect(send("Hello.")).rejects.toThrow("Timed out.");
  await hungUp.promise;
});

withSdks("Codex SDK: commands, a patch, a resumed turn that is billed alone, and a failure (agent-sdks)", async () => {
  const run = (cmd) => ({ toolCalls: [{ name: "exec_command", input: { cmd, login: false } }], usage });
  using model = startModel(
    inOrder(
      run("cat note.txt"),
      run("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: new.txt\n+new\n*** End Patch\nEOF"),
      { text: "Done.", usage },
      run("exit 3"),
      { text: "That failed.", usage },
      { error: { status: 400, message: "No such thing." } },
    ),
  );
  const { Codex } = await sdk("@openai/codex-sdk");
  const { root } = project({ "note.txt": "hello" });
  const config = {
    model_provider: "scripted",
    model_providers: { scripted: { name: "scripted", base_url: model.baseUrl, wire_api: "responses" } },
    analytics: { enabled: false },
    features: { plugins: false },
    check_for_update_on_startup: false,
  };
  const codex = new Codex({ config, env: offline(root, model) });
  const options = {
    model: "house-model",
    workingDirectory: root,
    skipGitRepoCheck: true,
    sandboxMode: "danger-full-access",
  };
  const ctx = context();
  async function send(text) {
    const thread = ctx.session.id ? codex.resumeThread(ctx.session.id, options) : codex.startThread(options);
    return driveFrameStream((await thread.runStreamed(text)).events, fromCodexThreadEvents(), ctx);
  }

  const first = await send("Read, then write.");
  const second = await send("Now fail.");
  expect(callsOf(first, second)).toMatchObject([
    {
      tool: "shell",
      input: { command: expect.stringContaining("cat note.txt") },
      output: "hello",
      status: "completed",
    },
    { tool: "file_write", input: { path: join(root, "new.txt") }, status: "completed" },
    { tool: "shell", status: "failed" },
  ]);
  expect([first, second].map(replyOf)).toEqual(["Done.", "That failed."]);
  expect(first).toMatchObject({ status: "completed", usage: times(3) });
  expect(second.usage).toMatchObject(times(2));

  const third = await send("Again.");
  expect(third.status).toBe("failed");
  expect(errorOf(third)).toContain("No such thing.");
});

withSdks("pi: tools, a blocked call, usage, and a failure (agent-sdks)", async () => {
  const read = (path) => ({ name: "read", input: { path } });
  using model = startModel(
    inOrder(
      { toolCalls: [read("note.txt"), read("secret.txt"), read("gone.txt")], usage },
      { text: "It says hello.", usage },
      { error: { status: 400, message: "No such thing." } },
    ),
  );
  const { Agent } = await sdk("@earendil-works/pi-agent-core");
  const { streamSimple } = await sdk("@earendil-works/pi-ai/api/openai-completions");
  const tool = {
    name: "read",
    description: "Reads a file",
    parameters: { type: "object", properties: { path: { type: "string" } } },
    async execute(_id, { path }) {
      if (path === "gone.txt") throw new Error("No such file.");
      return { content: [{ type: "text", text: "hello" }], details: {} };
    },
  };
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const limits = { input: ["text"], contextWindow: 100_000, maxTokens: 1000, cost };
  const described = {
    id: "house-model",
    api: "openai-completions",
    provider: "local",
    baseUrl: model.baseUrl,
    ...limits,
  };
  let reducer;
  let frames;
  const agent = new Agent({
    initialState: { model: described, tools: [tool] },
    streamFn: (model, prompt, options) => streamSimple(model, prompt, { ...options, apiKey: "scripted" }),
    async beforeToolCall({ toolCall, args }) {
      if (args.path !== "secret.txt") return;
      reducer.markRejected(toolCall.id);
      return { block: true, reason: "No." };
    },
  });
  agent.subscribe((event) => void frames.push(event));
  async function send(text) {
    [reducer, frames] = [fromPiAgentEvents(), []];
    await agent.prompt(text);
    return driveFrameStream(frames, reducer, context());
  }

  const turn = await send("Read them.");
  expect(callsOf(turn)).toMatchObject([
    { tool: "file_read", input: { path: "note.txt" }, output: "hello", status: "completed" },
    { status: "rejected" },
    { output: "No such file.", status: "failed" },
  ]);
  expect(replyOf(turn)).toBe("It says hello.");
  expect(turn).toMatchObject({ status: "completed", usage: { ...times(2), requests: 2, model: "house-model" } });
  expect(turn.usage.costUSD).toBeUndefined();

  const failed = await send("Again.");
  expect(failed.status).toBe("failed");
  expect(errorOf(failed)).toContain("No such thing.");
});
