import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { inOrder, startModel } from "../../examples/scripted-model/server.ts";
import { commandAgent, httpAgent, openAIChatAgent, uiMessageStreamAgent } from "../../src/api/adapter.ts";
import { mask } from "../../src/secrets/mask.ts";
import { project, until } from "../support/project.ts";
import { context, hasEnded, replyOf, serve, thrown } from "./rig.ts";

const hello = { text: "Hello." };

describe.each([
  ["httpAgent", (url, more) => httpAgent({ url, ...more })],
  ["openAIChatAgent", (baseUrl, more) => openAIChatAgent({ baseUrl, ...more })],
  ["uiMessageStreamAgent", (url, more) => uiMessageStreamAgent({ url, ...more })],
])("%s", (name, agentAt) => {
  async function refusal(body, init) {
    using server = serve(() => new Response(body, init));
    return await thrown(() => agentAt(server.url.href).send(hello, context()));
  }

  test("tells the runner what kind of refusal it met", async () => {
    const wait = { "retry-after": "2" };
    expect(await refusal("", { status: 429, headers: wait })).toMatchObject({
      name: "RetryableError",
      retryAfterMs: 2000,
    });
    expect((await refusal("", { status: 503 })).name).toBe("RetryableError");
    expect((await refusal('{"error":{"code":"insufficient_quota"}}', { status: 429 })).code).toBe("quota");
    expect((await refusal("", { status: 401 })).code).toBe("auth");
    expect((await refusal("", { status: 404 })).code).toBe("unreachable");
    // An application's 500 is its answer. A model provider's is an outage.
    expect(await refusal("Boom.", { status: 500 })).toMatchObject(
      name === "openAIChatAgent"
        ? { name: "RetryableError", cause: { code: "outage" } }
        : { name: "UserError", code: undefined },
    );
    expect((await refusal("<html>Sign in</html>", { status: 200 })).name).toBe("UserError");
  });

  test("a refused connection names the URL, and says to start the server", async () => {
    const server = serve(() => new Response());
    const url = server.url.href;
    await server.stop(true);
    const error = await thrown(() => agentAt(url).send(hello, context()));
    expect(error).toMatchObject({ code: "unreachable", fix: expect.stringMatching(/^Start the (application|server)/) });
    expect(error.message).toMatch(new RegExp(`${url}.*the connection was refused`));
  });

  test("sends its headers and the trace's, and stops when aborted", async () => {
    const abort = new AbortController();
    let headers;
    using server = serve((request) => {
      headers = request.headers.toJSON();
      abort.abort(new Error("Timed out."));
      return new Response(new ReadableStream());
    });
    const agent = agentAt(server.url.href, { headers: async (ctx) => ({ "X-Api-Key": `key-of-${ctx.model}` }) });
    const ctx = context({ model: "a-tenant", signal: abort.signal, telemetry: { headers: { traceparent: "00-ab" } } });
    expect((await thrown(() => agent.send(hello, ctx))).message).toBe("Timed out.");
    expect(headers).toMatchObject({ "x-api-key": "key-of-a-tenant", traceparent: "00-ab" });
    expect(mask("key-of-a-tenant")).toStartWith("[secret:");
  });

  test("does not follow a redirect to another server", async () => {
    let visits = 0;
    using other = serve(() => new Response(`${++visits}`));
    const error = await refusal("", { status: 307, headers: { location: other.url.href } });
    expect([error.message.includes(other.url.href), visits]).toEqual([true, 0]);
  });

  test("its fingerprint follows its options, and holds no key", () => {
    const ingredients = (url, more) => JSON.stringify(agentAt(url, more).ingredients());
    const url = "http://user:hunter2@127.0.0.1/chat?api_key=a-key-in-the-url";
    expect(ingredients(url, { headers: { authorization: "short" } })).not.toMatch(/hunter2|a-key-in|short/);
    expect(ingredients(url, { body: { a: 1 } })).not.toBe(ingredients(url, { body: { a: 2 } }));
    expect(ingredients("http://127.0.0.1/a")).not.toBe(ingredients("http://127.0.0.1/b"));
  });

  test("refuses bad options by name", () => {
    expect(() => agentAt("localhost:3000")).toThrow("expected a full URL");
    expect(() => agentAt("http://127.0.0.1", { header: {} })).toThrow('Did you mean "headers"?');
    for (const value of [undefined, "a\r\nb: c"]) {
      expect(() => agentAt("http://127.0.0.1", { headers: { a: value } })).toThrow("headers");
    }
  });
});

describe("httpAgent", () => {
  async function answerTo(json, options = {}) {
    using server = serve(() => Response.json(json));
    return await httpAgent({ url: server.url.href, ...options }).send(hello, context());
  }

  test.each([["Hi."], [{ text: "Hi.", id: "1" }], [{ answer: "Hi.", text: "Hi.", error: null }]])(
    "finds the reply in %j",
    async (json) => expect(replyOf(await answerTo(json))).toBe("Hi."),
  );

  test.each([
    [{ choices: [{ message: { role: "bot", content: "The reply." } }] }, "json.choices[0].message.content"],
    [{ message: "OK", answer: "The reply." }, "json.answer"],
    [{ message: "OK", response: { "the text": "The reply." } }, 'json.response["the text"]'],
    [null, "json.reply"],
  ])("does not guess in %j, and suggests a parse", async (json, path) => {
    expect((await thrown(() => answerTo(json))).fix).toContain(`parse: (json) => ${path} }`);
  });

  test("an error with status 200 is not a reply, nor is what a wrong parse returns", async () => {
    expect((await thrown(() => answerTo({ error: true, message: "Down." }))).message).toContain("with an error");
    const error = await thrown(() => answerTo({ text: "Hi." }, { parse: (json) => json.reply }));
    expect(error.message).toBe('The agent\'s parse returned undefined for {"text":"Hi."}');
  });

  test("takes data and usage from beside the reply", async () => {
    const turn = await answerTo({ text: "Hi.", data: [1], usage: { prompt_tokens: 3, completion_tokens: 1 } });
    expect(turn).toMatchObject({ data: [1], usage: { inputTokens: 3, outputTokens: 1 } });
  });

  test("posts the input, and follows a redirect within its server", async () => {
    using server = serve(async (request) =>
      request.url.endsWith("/") ? Response.json(await request.text()) : Response.redirect("/chat/", 307),
    );
    const posted = async (body) =>
      JSON.parse(replyOf(await httpAgent({ url: `${server.url}chat`, body }).send(hello, context({ model: "m" }))));
    expect(await posted()).toEqual(hello);
    expect(await posted({ user: "a" })).toEqual({ ...hello, user: "a" });
    expect(await posted(async ({ text }, { model }) => [text, model])).toEqual(["Hello.", "m"]);
  });

  test("a response that never ends is refused", async () => {
    const megabyte = Buffer.alloc(2 ** 20, " ");
    using server = serve(() => new Response(new ReadableStream({ pull: (stream) => stream.enqueue(megabyte) })));
    const error = await thrown(() => httpAgent({ url: server.url.href }).send(hello, context()));
    expect(error.message).toContain("limit of 64 MiB");
  });
});

describe("openAIChatAgent", () => {
  test("keeps the history with its files, and repeats a refused send without doubling it", async () => {
    using model = startModel(inOrder("A cat.", { error: { status: 429 } }, "Black."));
    const agent = openAIChatAgent({ baseUrl: `${model.baseUrl}/`, model: "fallback", system: "Be brief." });
    const ctx = context({ model: "asked-for" });
    const files = [{ filename: "cat.png", mimeType: "image/png", dataBase64: "Y2F0" }];
    await agent.send({ text: "What is it?", files }, ctx);
    await thrown(() => agent.send({ text: "Colour?" }, ctx));
    expect(replyOf(await agent.send({ text: "Colour?" }, ctx))).toBe("Black.");
    const image = { type: "image_url", image_url: { url: "data:image/png;base64,Y2F0" } };
    expect(model.requests[2].path).toBe("/v1/chat/completions");
    expect(model.requests[2].body).toEqual({
      model: "asked-for",
      stream: false,
      messages: [
        { role: "system", content: "Be brief." },
        { role: "user", content: [{ type: "text", text: "What is it?" }, image] },
        { role: "assistant", content: "A cat." },
        { role: "user", content: "Colour?" },
      ],
    });
  });

  test("a key in the place of its variable's name is refused without being shown", async () => {
    const error = await thrown(() => openAIChatAgent({ baseUrl: "http://127.0.0.1", apiKeyEnv: "sk-abc" }));
    expect(error.message).toBe(
      "openAIChatAgent: apiKeyEnv: expected the name of an environment variable, not the key itself",
    );
  });
});

describe("commandAgent", () => {
  const shell = (script, more) => commandAgent({ command: "sh", args: ["-c", script], ...more });

  test("text goes in and out untouched, and stderr is logged", async () => {
    const text = `  $(echo no) "你好"\n${"x".repeat(1e6)}`;
    const ctx = context();
    expect(replyOf(await shell("cat; echo; echo note >&2").send({ text }, ctx))).toBe(text);
    expect(ctx.logged).toEqual(["note"]);
    expect(replyOf(await shell("echo unread").send({ text }, ctx))).toBe("unread");
  });

  test("is told the model, the flags, the session and the trace", async () => {
    const ctx = context({ model: "m", flags: { a: 1 }, telemetry: { env: { TRACEPARENT: "00-ab" } } });
    const agent = shell(
      'echo "$NICEEVAL_MODEL $NICEEVAL_FLAGS $TRACEPARENT $NICEEVAL_SESSION_ID ${NICEEVAL_REASONING_EFFORT-none}"',
    );
    const replies = [replyOf(await agent.send(hello, ctx)), replyOf(await agent.send(hello, ctx))];
    expect(replies).toEqual(Array(2).fill(`m {"a":1} 00-ab ${ctx.session.id} none`));
  });

  test.each([
    [shell("echo half; echo Traceback >&2; exit 3"), "sh exited with 3:\nTraceback"],
    [shell("kill -9 $$"), "sh was killed by SIGKILL."],
    [shell("true"), "sh printed no reply."],
    [shell("yes"), "limit of 64 MiB"],
    [commandAgent({ command: "python3 agent.py" }), "Cannot start python3 agent.py"],
  ])("a program that does not answer is an error %#", async (agent, message) => {
    expect((await thrown(() => agent.send(hello, context()))).message).toContain(message);
  });

  test("data is not dropped in silence", async () => {
    const input = { text: "", data: { id: 7 } };
    expect((await thrown(() => shell("cat").send(input, context()))).fix).toContain("args:");
    const agent = commandAgent({
      command: "echo",
      args: ({ data }) => [JSON.stringify(data)],
      parse: (out) => `${JSON.parse(out).id}`,
    });
    expect(replyOf(await agent.send(input, context()))).toBe("7");
  });

  test("a process that it leaves behind does not hold up the turn", async () => {
    expect(replyOf(await shell("sleep 600 & echo done").send(hello, context()))).toBe("done");
  });

  test("an abort ends all that it started", async () => {
    const file = join(project({ pid: "" }).root, "pid");
    const abort = new AbortController();
    const sent = thrown(() =>
      shell(`sleep 600 & echo $! >${file}; wait`).send(hello, context({ signal: abort.signal })),
    );
    const pid = await until(() => readFileSync(file, "utf8").trim());
    abort.abort(new Error("Timed out."));
    expect((await sent).message).toBe("Timed out.");
    await until(() => hasEnded(pid));
  });
});
