import { expect } from "bun:test";
import { startGateway } from "../../src/gateway/gateway.ts";
import { evalOf, project } from "../support/project.ts";
import APP from "./fixtures/app.ts" with { type: "text" };

export const KEY = "sk-test-0123456789abcdef";

/** A gateway in this process, with one open turn whose calls go to the server at `origin`. */
export async function openGateway(origin, { reuse = false, host = {} } = {}) {
  const events = [];
  const warnings = [];
  const gateway = startGateway({
    offline: false,
    emit: (_, event) => events.push(event),
    admit: () => undefined,
    recordings: async () => [],
    warn: (message) => warnings.push(message),
    ...host,
  });
  const upstreams = {
    openai: { baseUrl: `${origin}/v1`, key: KEY },
    anthropic: { baseUrl: origin, key: KEY },
    gemini: { baseUrl: origin, key: KEY },
  };
  const route = { upstreams, reuse, pricing: undefined };
  const turn = { locator: 1, turn: 0 };
  const { origin: url, token } = await gateway.calls.openModelTurn({
    ...turn,
    experimentId: "e",
    agent: "a",
    route,
    traceId: "t",
    sharedTokens: [],
  });
  const ofType = (type) => events.filter((event) => event.type === type);
  return {
    gateway,
    url,
    token,
    warnings,
    post: (path, body, init) =>
      fetch(url + path, {
        method: "POST",
        headers: { authorization: `Bearer ${token}` },
        body: JSON.stringify(body),
        ...init,
      }),
    endTurn: (hurry = false) => gateway.calls.closeModelTurn({ ...turn, hurry }),
    modelCalls: () => ofType("model-call").map(({ call }) => call),
    spends: () => ofType("spend"),
    [Symbol.asyncDispose]: () => gateway.close(),
  };
}

/** gpt-4o costs $2.50 for a million tokens in, so each call costs ten cents. */
export const TEN_CENTS = { inputTokens: 40_000, outputTokens: 0 };

/** A model that calls the tool named by the first word of the question, and then repeats its result. */
export function toolModel({ messages }) {
  const last = messages.at(-1);
  if (last.role === "tool") return { usage: TEN_CENTS, text: `Result: ${last.text}` };
  return { usage: TEN_CENTS, toolCalls: [{ name: last.text.split(" ")[0], input: { question: last.text } }] };
}

export { APP };

export const experimentOf = (agent, fields = "") => `import { defineExperiment } from "niceeval";
import * as a from "niceeval/adapter";
import { answer, ask } from "../app.ts";
const says = (text) => ({ status: "completed", events: [{ type: "message", role: "assistant", text }] });
export default defineExperiment({ agent: ${agent}, ${fields} });`;

export const command = (gateway = "true") =>
  `a.commandAgent({ command: ${JSON.stringify(process.execPath)}, args: ["app.ts"], gateway: ${gateway} })`;

/** A project with that application, whose model is `model`. Each eval is the body of its test. */
export function appProject(model, experiment, evals) {
  const files = Object.entries(evals).map(([id, body]) => [`evals/${id}.eval.ts`, evalOf(body)]);
  const made = project({ "app.ts": APP, "experiments/main.ts": experiment, ...Object.fromEntries(files) });
  async function exp(args = [], env = {}) {
    const result = await made.exp(args, { env: { OPENAI_BASE_URL: model.baseUrl, OPENAI_API_KEY: KEY, ...env } });
    const ofKind = (...kinds) => result.events.filter(({ event }) => kinds.includes(event));
    return {
      ...result,
      problems: ofKind("error", "failure"),
      warnings: ofKind("warning").map(({ message }) => message),
    };
  }
  return { ...made, exp };
}

export const usd = (amount) => expect.closeTo(amount, 9);

/** The body of an eval that expects one call of this tool, at a cost of two model calls. */
export const uses = (tool) => `await t.send("${tool} it");
t.calledTool("${tool}", { input: { question: "${tool} it" }, output: "${tool} done", count: 1 });
t.notCalledTool("erase");
t.maxCost(0.21);`;

/** The source of an agent that runs `body` on each send, with the gateway's variables in `env`. */
export const inProcess = (body, gateway = "true") =>
  `a.defineAgent({ name: "app", gateway: ${gateway}, async send({ text }, ctx) { const { env } = ctx.gateway; ${body} } })`;
