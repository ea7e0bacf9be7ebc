import { ORDERS, type Order } from "./data.ts";
import { complete, type Message, type Provider, type ToolCall } from "./model.ts";
import { traceModel, traceTool } from "./telemetry.ts";
import { type ToolInput, tools } from "./tools.ts";

const MAX_MODEL_CALLS = 8;
const INSTRUCTIONS = `You are the support agent of a kitchenware shop. Be brief and kind.
Answer questions about policy from get_policy, never from memory.
Look an order up before you refund it. Refund only an order that was delivered in the last 30 days.`;

export interface Session {
  messages: Message[];
  /** A copy of the sample orders, so that one conversation's refund does not change another's. */
  orders: Order[];
  /** Calls that the model asked for and that have not run. Between requests, the first is waiting for approval. */
  queue: ToolCall[];
}

/** A customer's message, or the staff's decision on the call that is waiting. */
export type Input = { message: string } | { approved: boolean };

export type Step =
  | { type: "text"; text: string }
  | { type: "tool_call"; id: string; name: string; input: ToolInput }
  | { type: "tool_result"; id: string; outcome: "ok" | "error" | "denied"; output: unknown };

export interface Answer {
  steps: Step[];
  /** Set when the agent has stopped to ask the staff. */
  approval?: { id: string; tool: string; input: ToolInput; question: string };
  /** `promptTokens` includes `cachedTokens`. */
  usage: { promptTokens: number; cachedTokens: number; completionTokens: number };
}

export function newSession(): Session {
  return { messages: [{ role: "system", content: INSTRUCTIONS }], orders: structuredClone(ORDERS), queue: [] };
}

/** Calls the model and its tools in turn, until it has answered or a call needs approval. */
export async function answer(session: Session, input: Input, provider: Provider, model: string): Promise<Answer> {
  const steps: Step[] = [];
  const usage = { promptTokens: 0, cachedTokens: 0, completionTokens: 0 };
  let approved = "approved" in input ? input.approved : undefined;
  if ("message" in input) session.messages.push({ role: "user", content: input.message });

  for (let modelCalls = 0; modelCalls < MAX_MODEL_CALLS; modelCalls++) {
    for (const call of [...session.queue]) {
      const { id, function: fn } = call;
      const result = await traceTool(call, () => runTool(call, session.orders, approved));
      if ("question" in result)
        return { steps, usage, approval: { id, tool: fn.name, input: inputOf(call), ...result } };
      approved = undefined;
      session.queue.shift();
      session.messages.push({ role: "tool", tool_call_id: id, content: JSON.stringify(result.output) });
      steps.push({ type: "tool_result", id, ...result });
    }

    const completion = await traceModel(model, () => complete(provider, model, session.messages));
    usage.promptTokens += completion.usage?.prompt_tokens ?? 0;
    usage.cachedTokens += completion.usage?.prompt_tokens_details?.cached_tokens ?? 0;
    usage.completionTokens += completion.usage?.completion_tokens ?? 0;

    const { message } = completion.choices[0];
    session.messages.push(message);
    session.queue = [...(message.tool_calls ?? [])];
    if (message.content) steps.push({ type: "text", text: message.content });
    for (const call of session.queue) {
      steps.push({ type: "tool_call", id: call.id, name: call.function.name, input: inputOf(call) });
    }
    if (session.queue.length === 0) return { steps, usage };
  }
  throw new Error(`The model had not answered after ${MAX_MODEL_CALLS} calls.`);
}

type ToolResult = { outcome: "ok" | "error" | "denied"; output: unknown } | { question: string };

function runTool(call: ToolCall, orders: Order[], approved: boolean | undefined): ToolResult {
  if (approved === false) return { outcome: "denied", output: { error: "The staff declined this." } };
  try {
    const tool = tools[call.function.name];
    if (!tool) throw new Error(`There is no tool ${call.function.name}.`);
    const input = inputOf(call);
    const question = approved ? undefined : tool.approval?.(input, orders);
    return question ? { question } : { outcome: "ok", output: structuredClone(tool.run(input, orders)) };
  } catch (error) {
    return { outcome: "error", output: { error: (error as Error).message } };
  }
}

function inputOf(call: ToolCall): ToolInput {
  return JSON.parse(call.function.arguments || "{}");
}
