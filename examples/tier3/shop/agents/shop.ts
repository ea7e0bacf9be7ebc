import { type AgentEvent, completeEvidenceCoverage, defineAgent } from "niceeval/adapter";
import type { Step } from "../src/agent.ts";
import type { ChatRequest, ChatResponse } from "../src/server.ts";

const url = process.env.SHOP_URL ?? "http://127.0.0.1:3000";
const STATUS = { ok: "completed", error: "failed", denied: "rejected" } as const;

export default defineAgent({
  name: "shop",
  // While the running server reports the same version, earlier results are reused.
  version: async () => (await request("/version")).text(),
  // The shop reports every step, so an eval can also prove that something did not happen.
  evidenceCoverage: completeEvidenceCoverage,

  async send(input, ctx) {
    const decision = input.responses?.[0];
    const body: ChatRequest = {
      sessionId: ctx.session.id,
      model: ctx.model,
      prompt: ctx.flags.prompt as string | undefined,
      ...(decision ? { approved: decision.optionId === "approve" } : { message: input.text }),
    };
    const response = await request("/chat", {
      method: "POST",
      headers: ctx.telemetry?.headers,
      body: JSON.stringify(body),
      signal: ctx.signal,
    });
    const { sessionId, model, steps, approval, usage } = (await response.json()) as ChatResponse;
    ctx.session.capture(sessionId);

    const events = steps.map(toEvent);
    if (approval) {
      const { id, tool: action, input, question: prompt } = approval;
      const options = [{ id: "approve" }, { id: "deny" }];
      events.push({ type: "input.requested", request: { id, action, input, prompt, options } });
    }
    return {
      status: approval ? "waiting" : "completed",
      events,
      usage: {
        model,
        inputTokens: usage.promptTokens - usage.cachedTokens,
        cacheReadTokens: usage.cachedTokens,
        outputTokens: usage.completionTokens,
      },
    };
  },
});

async function request(path: string, init?: RequestInit): Promise<Response> {
  const response = await fetch(url + path, init);
  if (!response.ok) throw new Error(`The shop answered ${response.status}: ${await response.text()}`);
  return response;
}

function toEvent(step: Step): AgentEvent {
  switch (step.type) {
    case "text":
      return { type: "message", role: "assistant", text: step.text };
    case "tool_call":
      return { type: "action.called", callId: step.id, name: step.name, input: step.input };
    case "tool_result":
      return { type: "action.result", callId: step.id, output: step.output, status: STATUS[step.outcome] };
  }
}
