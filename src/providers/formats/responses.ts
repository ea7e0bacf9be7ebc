import * as z from "zod";
import type { AgentEvent } from "../../model/events.ts";
import type { Turn } from "../../model/turn.ts";
import { builtInCall } from "./canonical-tools.ts";
import { openAIUsage } from "./openai-usage.ts";
import { approvalRequest, parseResult, requireAnswer, stoppedTurn } from "./result.ts";
import { answerEvents, thinkingEvents, toolInput } from "./wire.ts";

const Response = z.lazy(() => {
  const text = z.string().nullish();
  const parts = z.array(z.object({ text, refusal: text })).nullish();
  const item = z.looseObject({
    type: z.string(),
    id: text,
    call_id: text,
    name: text,
    status: text,
    approval_request_id: text,
    content: parts,
    summary: parts,
  });
  return z.object({
    output: z.array(item),
    status: text,
    model: text,
    error: z.object({ message: z.string() }).nullish(),
    incomplete_details: z.object({ reason: text }).nullish(),
    /** From `responses.parse`. */
    output_parsed: z.unknown().optional(),
    usage: z.unknown().optional(),
  });
});
type Item = z.output<typeof Response>["output"][number];

/**
 * The turn for one result of OpenAI's Responses API. A request to approve an MCP call makes it `waiting`.
 *
 * @example
 * return fromResponses(await client.responses.create({ model, input: input.text }));
 */
export function fromResponses(response: unknown): Turn {
  const reported = Object(response).error;
  // The other codes, such as `invalid_prompt`, are about what the agent asked.
  if (/^(server_|rate_limit|insufficient_|[45]\d\d$)/.test(reported?.code)) requireAnswer(reported);
  const result = parseResult(Response, response, "fromResponses");
  const { status, error, incomplete_details: incomplete } = result;
  const reason = error?.message ?? (status && status !== "completed" ? (incomplete?.reason ?? status) : undefined);
  return {
    ...stoppedTurn(result.output.flatMap(itemEvents), openAIUsage(result.usage, result.model), reason),
    data: result.output_parsed ?? undefined,
  };
}

function itemEvents(item: Item): AgentEvent[] {
  const { type, id, call_id, status, output, results, outputs, result, error, ...fields } = item;
  const callId = call_id ?? item.approval_request_id ?? id ?? type;
  const ended: AgentEvent = {
    type: "action.result",
    callId,
    output: error ?? output ?? results ?? outputs ?? result,
    status: error || status === "failed" || status === "incomplete" ? "failed" : "completed",
  };
  const textOf = (parts: Item["content"], between: string): string | undefined =>
    parts?.map((part) => part.text ?? part.refusal ?? "").join(between);

  if (type === "message") return answerEvents(textOf(item.content, ""));
  if (type === "reasoning") return thinkingEvents(textOf(item.content, "\n\n") || textOf(item.summary, "\n\n"));
  if (type === "compaction") return [{ type: "compaction" }];
  if (type.endsWith("_output")) return [ended];
  if (type === "program") return [builtInCall(callId, type, { code: item.code })];
  if (!type.endsWith("_call") && type !== "mcp_approval_request") return [];

  const input = toolInput(item.arguments) ?? item.input ?? item.action ?? fields;
  const called: AgentEvent = item.name
    ? { type: "action.called", callId, name: item.name, input }
    : builtInCall(callId, type.slice(0, -"_call".length), input);
  if (type === "mcp_approval_request") return [called, approvalRequest(callId, item.name ?? undefined, input)];
  // An approved call was reported with its request, in the turn before.
  if (item.approval_request_id) return [ended];
  // A call with a `call_id` is answered by a separate item, or by the client. The others ran at the provider.
  return call_id ? [called] : [called, ended];
}
