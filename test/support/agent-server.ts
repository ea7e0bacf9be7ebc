import { project } from "./project.ts";

/** An HTTP agent that echoes, and counts what it is sent. `answer` may return another reply, or a `Response`. */
export function agentServer(answer = (text, _state) => text) {
  const state = { sent: [], active: 0, peak: 0 };
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    async fetch(request) {
      const { text } = await request.json();
      state.sent.push(text);
      state.peak = Math.max(state.peak, ++state.active);
      try {
        const reply = await answer(text, state);
        return reply instanceof Response ? reply : Response.json({ reply });
      } finally {
        state.active--;
      }
    },
  });
  return Object.assign(state, { url: server.url.href, [Symbol.dispose]: () => server.stop(true) });
}

/** A server that answers only once `wanted` requests are waiting. */
export function gathering(wanted) {
  const gathered = Promise.withResolvers();
  return agentServer(async (text, { active }) => {
    if (active === wanted) gathered.resolve();
    await gathered.promise;
    return text;
  });
}

/** An experiment on that server. `usage` is the source of each turn's usage. */
export const experimentOn = (url, { fields = "", agent = "", usage = "undefined", prefix = "" } = {}) => `
import { defineExperiment } from "niceeval";
import { httpAgent } from "niceeval/adapter";
export default defineExperiment({ ${fields}
  agent: httpAgent({ url: "${url}", ${agent} body: ({ text }) => ({ text: "${prefix}" + text }),
    parse: ({ reply }) => ({ status: "completed", usage: ${usage}, events: [{ type: "message", role: "assistant", text: reply }] }) }),
});`;

/** `count` evals, `case/0` and up, that each send their number and expect to hear it. */
export const numbered = (count, fields = "") => ({
  "evals/case.eval.ts": `import { defineEvals } from "niceeval";
export default defineEvals(Array.from({ length: ${count} }, (_, n) => String(n)), { id: (n) => n }, (n) => ({ ${fields}
  async test(t) { await t.send(n); t.messageIncludes(n); },
}));`,
});

export const costing = (usd) => `{ inputTokens: 1, outputTokens: 1, costUSD: ${usd} }`;

/** A project of `count` numbered evals and the experiment `local` on that server. */
export const projectOn = (server, count, options, more = {}) =>
  project({ ...numbered(count), "experiments/local.ts": experimentOn(server.url, options), ...more });

/** The experiment `local` on that server, with a pinned agent. */
export const pinnedOn = (url, more = {}) => ({
  "experiments/local.ts": experimentOn(url, { agent: 'version: "1",', ...more }),
});
