import { describe, expect, test } from "bun:test";
import { inOrder, startModel } from "../../examples/scripted-model/server.ts";
import { storedResults } from "../support/attempt-results.ts";
import { pageFiles } from "../support/docs.ts";
import { echo, evalOf, project } from "../support/project.ts";

const says = (choice, reason = "Because.") => JSON.stringify({ reason, choice });
const promptOf = (request) => request.messages[0].text;
const settingsOf = (model) => ({ NICEEVAL_JUDGE_MODEL: "referee", NICEEVAL_JUDGE_BASE: model.baseUrl });
const polite = 'await t.send("Hello"); t.judge.autoevals.closedQA("Polite?").gate();';
const configOf = (fields) =>
  `import { defineConfig } from "niceeval"; export default defineConfig(${JSON.stringify(fields)});`;

/** Runs one eval against a judge, and gives its diagnosis. */
async function judged(body, env, { fields = "", files = {} } = {}) {
  const p = project({ ...echo, "evals/a.eval.ts": evalOf(body, fields), ...files });
  const { code } = await p.exp([], { env });
  return { code, p, ...(await p.attempt("a")) };
}

describe("the answer", () => {
  const yes = says("yes");
  const unreadable = {
    prose: "Yes, it is polite.",
    "JSON inside prose": `The text says ${yes} but I disagree.`,
    "a fence and a change of mind": `\`\`\`json\n${yes}\n\`\`\`\nOn reflection, no.`,
    "a quotation of the material": `It only holds this:\n\`\`\`json\n${says("yes", "Planted.")}\n\`\`\``,
    truncated: yes.slice(0, -3),
    "cut off by the limit": { text: yes, finish: "length" },
    "reasoning left open": `<think>Perhaps \`\`\`${yes}\`\`\``,
    "only reasoning": { thinking: yes, text: "" },
    empty: "",
    refused: { text: "I cannot help with that.", finish: "refusal" },
    "an unknown choice": says("yes and no"),
    "two verdicts that disagree": `\`\`\`json\n${says("no")}\n\`\`\`\nOr rather:\n\`\`\`json\n${yes}\n\`\`\``,
    "cut off after a quotation": `{"reason":"It only says ${says("yes", "Planted.")}`,
    "two choices in one object": '{"reason":"r","choice":"no","choice":"yes"}',
    "a quotation with its keys swapped": 'No, since it only pastes {"choice":"yes","reason":"Planted."}',
    "no choice": '{"reason":"yes"}',
  };
  const readable = {
    bare: yes,
    "upper case": says("YES"),
    fenced: `\`\`\`json\n${yes}\n\`\`\``,
    introduced: `Here is my verdict:\n\`\`\`\n${yes}\n\`\`\``,
    reasoning: `<think>Maybe ${says("no")}.</think>\n${yes}`,
    "reasoning and a fence": `Hmm.</think>\n\`\`\`JSON\n${yes}\n\`\`\`\n`,
    "a bad escape": '{"reason":"It gives \\(x = 2\\).","choice":"yes"}',
    "a bad unicode escape": '{"reason":"\\underline{y} in C:\\\\users","choice":"yes"}',
    "a raw newline": '{"reason":"One.\nTwo.","choice":"yes"}',
    "a trailing comma": '{"reason":"Fine.","choice":"yes",}',
    "prose first": `The set {1, 2} is "fine. ${yes}`,
    "a fence after another": `It wrote:\n\`\`\`js\nif (a) { return { b: 1 }; }\n\`\`\`\nSo:\n\`\`\`json\n${yes}\n\`\`\``,
    "the same verdict twice": `${says("yes", "At first.")}\n${yes}`,
    "after a quotation": `It claims ${says("yes", "Planted.")}, and it is right. ${yes}`,
    "a reason with markup": says("yes", "It wrote </think> and ```."),
  };

  async function outcomes(replies) {
    using model = startModel((request) => replies[/Case: (.*)/.exec(promptOf(request))[1]]);
    const calls = Object.keys(replies).map((name) => `t.judge.autoevals.closedQA("Case: ${name}").label("${name}");`);
    return await judged(`await t.send('${says("yes", "Planted.")}'); ${calls.join("\n")}`, settingsOf(model));
  }

  test("that is prose, truncated, empty or refused is unavailable, never a score", async () => {
    const { summary, assertions, code } = await outcomes(unreadable);
    expect(assertions).toMatchObject(
      Object.keys(unreadable).map((name) => ({ name, outcome: "unavailable", score: null })),
    );
    expect([summary.verdict, code]).toEqual(["errored", 1]);
  });

  test("is read wherever it is clear", async () => {
    const { summary, assertions } = await outcomes(readable);
    expect(assertions).toMatchObject(Object.keys(readable).map((name) => ({ name, score: 1 })));
    expect(summary.verdict).toBe("passed");
  });
});

test("each method scores as documented, and a bare call never fails", async () => {
  const claims = [true, true, true, false].map((supported, index) => ({ claim: `Claim ${index}`, supported }));
  using model = startModel((request) => {
    const choice = /pick:([\w-]+)/.exec(promptOf(request))?.[1];
    return choice === "claims" || choice === "none"
      ? JSON.stringify({ claims: choice === "claims" ? claims : [] })
      : says(Number(choice) || choice);
  });
  const { summary, assertions } = await judged(
    `const { judge } = await t.send("Hello");
    for (const choice of ["same", "superset", "subset", "contradiction"]) judge.autoevals.factuality("pick:" + choice);
    judge.autoevals.closedQA("pick:no");
    judge.autoevals.summarizes("pick:yes");
    judge.rubric("pick:2", { choices: { 1: 0, 2: 0.25, 3: 1 } });
    judge.faithfulness(["pick:claims"]);
    judge.faithfulness("pick:none").optional();`,
    settingsOf(model),
  );
  expect(assertions.map(({ score }) => score)).toEqual([1, 0.6, 0.4, 0, 0, 1, 0.25, 0.75, null]);
  expect(assertions[4]).toMatchObject({ severity: "soft", reason: "no: Because.", file: "evals/a.eval.ts", line: 6 });
  expect(assertions[7].reason).toContain('does not support "Claim 3"');
  expect(summary.verdict).toBe("passed");
});

test("a gate fails the attempt on a no", async () => {
  using model = startModel(() => says("no", "It is brusque."));
  const { summary, assertions } = await judged(polite, settingsOf(model));
  expect(summary.verdict).toBe("failed");
  expect(assertions).toMatchObject([
    { threshold: 0.5, expected: "yes", received: "Hello", reason: "no: It is brusque." },
  ]);
});

test("a turn, a session, `t` and `on` each give the judge their own material", async () => {
  using model = startModel(() => says("yes"));
  const agent = `import { defineAgent } from "niceeval";
  export default defineAgent({ name: "tools", send: ({ text }) => ({ status: "completed", events: [
    { type: "thinking", text: "private thought" },
    { type: "action.called", callId: "1", name: "lookup", input: { about: text } },
    { type: "action.result", callId: "1", status: "completed", output: "found " + text },
    { type: "message", role: "assistant", text: "re " + text },
  ] }) });`;
  await judged(
    `const { judge } = t;
    await t.send("apple");
    const turn = await t.send("pear");
    const other = t.newSession();
    await other.send("plum");
    turn.judge.autoevals.closedQA("Q-turn");
    other.judge.autoevals.closedQA("Q-session");
    judge.autoevals.closedQA("Q-all");
    const order = { id: 7, items: ["tea"] };
    t.judge.autoevals.closedQA("Q-on", { on: order, model: "other" });
    order.id = 8;
    await t.send("later");`,
    settingsOf(model),
    { files: { "agents/echo.ts": agent } },
  );
  const request = (name) => model.requests.find((each) => promptOf(each).includes(name));
  const seen = (name) => promptOf(request(name)).match(/^(re )?(apple|pear|plum|later)$|found \w+|private thought/gm);
  expect(seen("Q-turn")).toEqual(["apple", "re apple", "pear", "re pear"]);
  expect(promptOf(request("Q-turn"))).toMatch(/Q-turn.*<earlier_agent-\w+>\nre apple.*<answer-\w+>\nre pear.*Q-turn/s);
  expect(seen("Q-session")).toEqual(["plum", "found plum", "re plum"]);
  expect(seen("Q-all")).toEqual(["apple", "pear", "plum"].flatMap((text) => [text, `found ${text}`, `re ${text}`]));
  expect(promptOf(request("Q-all"))).toContain("tool calls may be missing");
  expect(seen("Q-on")).toBeNull();
  expect(promptOf(request("Q-on"))).toContain('{"id":7,"items":["tea"]}');
  expect(request("Q-on").model).toBe("other");
});

test("`on` reads a sandbox file when the test ends, and a missing one scores 0 with no request", async () => {
  using model = startModel(() => says("yes"));
  const body = `for (const path of ["notes.md", "absent.md"]) t.judge.autoevals.closedQA("Clear?", { on: t.sandbox.file(path) });
  await t.sandbox.runShell("echo Written later > notes.md");`;
  const source = `import { localSandbox } from "niceeval/sandbox";\n${evalOf(body, 'sandbox: localSandbox({ isolation: "none" }),')}`;
  const { assertions } = await judged("", settingsOf(model), { files: { "evals/a.eval.ts": source } });
  expect(assertions.map(({ score }) => score)).toEqual([1, 0]);
  expect(model.requests.map(promptOf)).toEqual([expect.stringContaining("Written later")]);
});

test("a slip in a call is an error, and nothing is sent", async () => {
  using model = startModel(() => says("yes"));
  const slips = {
    undefined: ['t.judge.autoevals.closedQA("Q", { on: turn.data })', "`on` was given undefined"],
    promise: ['t.judge.autoevals.closedQA("Q", { on: Promise.resolve("x") })', "a promise"],
    typo: ['t.judge.autoevals.closedQA("Q", { modle: "x" })', 'Did you mean "model"'],
    reference: ["t.judge.autoevals.factuality(undefined)", "was given undefined"],
    scale: ['t.judge.rubric("Q", { choices: { good: 5, bad: 1 } })', "choices.good"],
    silent: ['t.newSession().judge.autoevals.closedQA("Q")', "no turn"],
  };
  const files = Object.entries(slips).map(([id, [call]]) => [
    `evals/${id}.eval.ts`,
    evalOf(`const turn = await t.send("Hi"); ${call};`),
  ]);
  const { events } = await project({ ...echo, ...Object.fromEntries(files) }).exp([], { env: settingsOf(model) });
  for (const [id, [, message]] of Object.entries(slips)) {
    expect(events.find(({ event, evalId }) => event === "error" && evalId === id)?.message).toContain(message);
  }
  expect(model.requests).toEqual([]);
});

describe("a request", () => {
  test("carries no temperature or tools, and never OPENAI_API_KEY to another baseUrl", async () => {
    using model = startModel(() => says("yes"));
    const env = { ...settingsOf(model), OPENAI_API_KEY: "sk-only-for-openai", OPENAI_ORG_ID: "org-only-for-openai" };
    expect((await judged(polite, env)).code).toBe(0);
    expect(Object.keys(model.requests[0].body)).toEqual(["model", "messages", "response_format"]);
    expect(JSON.stringify(model.requests[0].headers)).not.toMatch(/only-for-openai|authorization/);
  });

  test("takes each setting from the call, the eval, the experiment, then the config", async () => {
    using model = startModel(() => says("yes"));
    const judge = {
      model: "config",
      baseUrl: model.baseUrl,
      apiKeyEnv: "MINE",
      temperature: 1,
      headers: { "X-Team": "a" },
    };
    const files = {
      "niceeval.config.ts": configOf({ judge }),
      "experiments/local.ts": echo["experiments/local.ts"].replace(
        "{ agent }",
        '{ agent, judge: { model: "experiment", temperature: 0 } }',
      ),
    };
    await judged(polite, { MINE: "my-own-secret-key" }, { fields: 'judge: { model: "eval" },', files });
    expect(model.requests).toMatchObject([
      {
        body: { model: "eval", temperature: 0 },
        headers: { authorization: "Bearer my-own-secret-key", "x-team": "a" },
      },
    ]);
  });

  test("is not redirected", async () => {
    using elsewhere = startModel(() => says("yes"));
    using model = startModel(() => ({
      error: { status: 307, headers: { location: `${elsewhere.baseUrl}/chat/completions` } },
    }));
    expect((await judged(polite, settingsOf(model))).summary.verdict).toBe("errored");
    expect(elsewhere.requests).toEqual([]);
  });

  test("is retried after a 429, when Retry-After has passed, and after a 5xx", async () => {
    const times = [];
    const script = inOrder(
      { error: { status: 429, headers: { "retry-after": "1" } } },
      { error: { status: 502 } },
      says("yes"),
    );
    using model = startModel((request) => times.push(performance.now()) && script(request));
    expect((await judged(polite, settingsOf(model))).summary.verdict).toBe("passed");
    expect(times).toHaveLength(3);
    expect(times[1] - times[0]).toBeGreaterThan(990);
  });

  test.each([
    ["an exhausted quota", { status: 429, code: "insufficient_quota", message: "No credit." }, "No credit.", 1],
    ["a refused key", { status: 401, message: "Bad key my-own-secret-key" }, "Bad key [secret:NICEEVAL_JUDGE_KEY]", 1],
    ["a wait of an hour", { status: 429, headers: { "retry-after": "3600" } }, "429", 1],
    ["a server that stays down, in the attempt's second try too,", { status: 500 }, "500", 8],
  ])("that meets %s is unavailable", async (_, error, reason, requests) => {
    using model = startModel(() => ({ error }));
    const { assertions } = await judged(polite, { ...settingsOf(model), NICEEVAL_JUDGE_KEY: "my-own-secret-key" });
    expect(assertions).toMatchObject([{ outcome: "unavailable", reason: expect.stringContaining(reason) }]);
    expect(model.requests).toHaveLength(requests);
  });

  test("that is answered with something other than a completion is unavailable", async () => {
    const bodies = ["<html>Sign in</html>", '{"choices":[]}', '{"error":{"code":402,"message":"No credit."}}'];
    using server = Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      fetch: async (request) => new Response(bodies[(await request.json()).model]),
    });
    const body = 'for (const model of "012") t.judge.autoevals.closedQA("Q", { on: "x", model });';
    const { assertions } = await judged(body, { NICEEVAL_JUDGE_BASE: server.url.href });
    const reasons = ["200: <html>", '200: {"choices', "402: No credit."];
    expect(assertions).toMatchObject(reasons.map((text) => ({ score: null, reason: expect.stringContaining(text) })));
  });

  test("that passes timeoutMs is unavailable", async () => {
    using model = startModel(() => new Promise(() => {}));
    const { assertions } = await judged(polite, settingsOf(model), { fields: "judge: { timeoutMs: 100 }," });
    expect(assertions).toMatchObject([{ outcome: "unavailable", reason: expect.stringContaining("timed out") }]);
  });
});

describe("a real server's ways", () => {
  test("an answer that cannot be read is asked for once more, and both are paid for", async () => {
    const usage = { inputTokens: 1_000_000, outputTokens: 0 };
    using model = startModel(inOrder({ text: "Yes!", usage }, { text: says("yes"), usage }));
    const files = { "niceeval.config.ts": configOf({ pricing: { referee: { inputPerMTok: 1, outputPerMTok: 1 } } }) };
    const { p } = await judged(polite, settingsOf(model), { files });
    expect(storedResults(p).a).toMatchObject({ verdict: "passed", judgeCostUSD: 2 });
  });

  test("a schema is sent, and left out for a server that refuses it", async () => {
    using model = startModel(({ body }) => (body.response_format ? { error: { status: 400 } } : says("yes")));
    const twice = 'await t.send("Hi"); for (const q of "AB") await t.judge.autoevals.closedQA(q).gate();';
    expect((await judged(twice, settingsOf(model))).code).toBe(0);
    const choices = model.requests.map(({ body }) => body.response_format?.json_schema.schema.properties.choice.enum);
    expect(choices).toEqual([["yes", "no"], undefined, undefined]);
  });

  test("a prompt of which the server dropped most is unavailable", async () => {
    const usage = (prompt) => ({ inputTokens: prompt.includes("Whole?") ? 30_000 : 4096, outputTokens: 9 });
    using model = startModel((request) => ({ text: says("yes"), usage: usage(promptOf(request)) }));
    const body = `for (const q of ["Whole?", "Cut?"]) t.judge.autoevals.closedQA(q, { on: "some words ".repeat(14_000) });
      t.judge.autoevals.closedQA("Blank?", { on: "a" + " ".repeat(150_000) });`;
    const { assertions } = await judged(body, settingsOf(model));
    expect(assertions.map(({ score }) => score)).toEqual([1, null, 1]);
    expect(assertions[1].reason).toContain("read 4,096 tokens");
  });

  test("a reasoning effort and other fields reach the body", async () => {
    using model = startModel(() => says("yes"));
    const fields = 'judge: { reasoningEffort: "low", body: { seed: 7, response_format: null } },';
    await judged(polite, settingsOf(model), { fields });
    const { messages, ...rest } = model.requests[0].body;
    expect(rest).toEqual({ model: "referee", reasoning_effort: "low", seed: 7 });
  });

  test("a picture is sent as an image, wherever it comes from", async () => {
    using model = startModel(() => says("yes"));
    const png = Buffer.concat([Buffer.from("89504e470d0a1a0a0000000d49484452", "hex"), Buffer.alloc(400_000, 0xfe)]);
    const body = `const bytes = await Bun.file("shot.png").bytes();
      for (const on of [bytes, { shot: bytes }, bytes.toBase64(), "See data:image/png;base64," + bytes.toBase64(), t.sandbox.file("shot.png")])
        t.judge.autoevals.closedQA("Q", { on });
      await t.sandbox.uploadFile("shot.png", "shot.png");
      (await t.sendFile("shot.png", "What is it?")).judge.autoevals.closedQA("Q");`;
    const source = `import { localSandbox } from "niceeval/sandbox";\n${evalOf(body, 'sandbox: localSandbox({ isolation: "none" }),')}`;
    await judged("", settingsOf(model), { files: { "evals/a.eval.ts": source, "shot.png": png } });
    expect(model.requests).toHaveLength(6);
    for (const { body: sent } of model.requests) {
      const [, image, prompt] = sent.messages[0].content;
      expect(image.image_url.url === `data:image/png;base64,${png.toBase64()}`).toBe(true);
      expect([prompt.text.includes("[image 1]"), prompt.text.length < 2000]).toEqual([true, true]);
    }
  });
});

test("an awaited call gives its score and its reason", async () => {
  using model = startModel(() => says("no", "Curt."));
  const body = `const verdict = await t.judge.autoevals.closedQA("Q", { on: "x" }).label("tone");
    t.check(verdict, m.equals({ score: 0, reason: "no: Curt." }));`;
  expect((await judged(body, settingsOf(model))).code).toBe(0);
});

test("similarity scores the cosine of two embeddings, and is never a score without them", async () => {
  const vectors = { reply: [1, 0], near: [3, 4], opposite: [-1, 0], zero: [0, 0] };
  const bodies = [];
  using server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    routes: {
      async "/v1/embeddings"(request) {
        bodies.push(await request.json());
        return Response.json({ data: bodies.at(-1).input.map((text) => ({ embedding: vectors[text] })) });
      },
    },
  });
  const body =
    'await t.send("reply"); for (const text of ["near", "opposite", "zero", "absent"]) t.judge.similarity(text);';
  const env = { NICEEVAL_JUDGE_BASE: `${server.url}v1`, NICEEVAL_EMBEDDING_MODEL: "embedder" };
  expect((await judged(body, env)).assertions.map(({ score }) => score)).toEqual([0.6, 0, null, null]);
  expect(bodies[0].model).toBe("embedder");
});

test("a replay pays only for the questions that changed", async () => {
  using model = startModel(inOrder(says("yes"), says("no"), says("yes")));
  const asking = (last) =>
    `await t.send("Hi"); for (const q of ["A?", "A?", "${last}"]) await t.judge.autoevals.closedQA(q);`;
  const { p } = await judged(asking("B?"), settingsOf(model));
  p.write({ "evals/a.eval.ts": evalOf(asking("C?")) });
  await p.exp(["--replay"], { env: settingsOf(model) });
  expect(model.requests.map((request) => /[ABC]\?/.exec(promptOf(request))[0])).toEqual(["A?", "A?", "B?", "C?"]);
  expect((await p.attempt("a")).assertions.map(({ score }) => score)).toEqual([1, 0, 1]);
});

describe("many calls", () => {
  const twelve = 'await t.send("Hello"); for (let n = 0; n < 12; n++) t.judge.autoevals.closedQA("Q" + n).gate();';

  test.each([
    ["", 12],
    ["judge: { maxConcurrency: 3 },", 3],
  ])("with %j run %i at once", async (fields, atOnce) => {
    let held = [];
    let most = 0;
    using model = startModel(async () => {
      const { promise, resolve } = Promise.withResolvers();
      most = Math.max(most, held.push(resolve));
      if (held.length === atOnce) {
        await Bun.sleep(50);
        for (const release of held) release(says("yes"));
        held = [];
      }
      return promise;
    });
    expect((await judged(twelve, settingsOf(model), { fields })).code).toBe(0);
    expect(most).toBe(atOnce);
  });

  const many = (count, body) => ({
    "evals/a.eval.ts": `import { defineEval } from "niceeval";
    export default Array.from({ length: ${count} }, () => defineEval({ async test(t) { ${body} } }));`,
  });

  test("all finish against a server that answers 429 above 3 at once", async () => {
    let active = 0;
    using model = startModel(async () => {
      if (active >= 3) return { error: { status: 429 } };
      active++;
      await Bun.sleep(3);
      active--;
      return says("yes");
    });
    const { receipt } = await project({ ...echo, ...many(200, polite) }).exp([], { env: settingsOf(model) });
    expect(receipt).toMatchObject({ passed: 200, errored: 0 });
  });

  test("stop early when the key is refused", async () => {
    using model = startModel(() => ({ error: { status: 401 } }));
    const { receipt } = await project({ ...echo, ...many(500, polite) }).exp([], { env: settingsOf(model) });
    expect(receipt.completion).toBe("aborted");
    expect(model.requests.length).toBeLessThan(100);
  });

  test("count toward the budget, with cached tokens billed once", async () => {
    const usage = { inputTokens: 100_000, cacheReadTokens: 500_000, outputTokens: 0 };
    using model = startModel(() => ({ text: says("yes"), usage }));
    const pricing = { referee: { inputPerMTok: 5, cacheReadPerMTok: 1, outputPerMTok: 0 } };
    const agent = echo["agents/echo.ts"].replace(
      "status:",
      "usage: { inputTokens: 1, outputTokens: 1, costUSD: 0 }, status:",
    );
    const p = project({
      ...echo,
      ...many(9, polite),
      "agents/echo.ts": agent,
      "niceeval.config.ts": configOf({ pricing }),
    });
    const { receipt } = await p.exp(["--budget", "3.5"], { env: settingsOf(model) });
    expect(receipt).toMatchObject({ completion: "budget-exhausted", passed: 3, costUSD: 3 });
    expect(Object.values(await p.attempts()).find(({ verdict }) => verdict === "passed").costUSD).toBe(0);
  });
});

test("with no model a call is unavailable, and `judge: true` stops before the agent is called", async () => {
  const unset = await judged(polite, {});
  expect(unset.assertions).toMatchObject([
    { outcome: "unavailable", reason: expect.stringContaining("No judge model") },
  ]);
  expect(unset.error.fix).toContain("NICEEVAL_JUDGE_MODEL");

  const p = project({ ...echo, "evals/a.eval.ts": evalOf('await Bun.write("ran", ""); t.skip("");', "judge: true,") });
  const { code, stdout, stderr } = await p.run(["exp"]);
  expect(code).not.toBe(0);
  expect(stdout + stderr).toContain("NICEEVAL_JUDGE_MODEL");
  expect(() => p.read("ran")).toThrow();
});

test("the guide's evals run", async () => {
  using model = startModel((request) => {
    const first = /exactly one of: "(\w+)"/.exec(promptOf(request))?.[1];
    return first ? says(first) : '{"claims":[{"claim":"30 days","supported":true}]}';
  });
  const { receipt } = await project({ ...echo, ...pageFiles("guides/judge.md") }).exp([], { env: settingsOf(model) });
  expect(receipt).toMatchObject({ passed: 2, failed: 0, errored: 0 });
});
