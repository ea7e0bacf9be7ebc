import * as z from "zod";
import { messageOf } from "../../model/errors.ts";
import type { AgentEvent } from "../../model/events.ts";
import type { Turn, Usage } from "../../model/turn.ts";
import { addUsage } from "../../model/usage.ts";
import {
  approvalRequest,
  parseResult,
  requireAnswer,
  stoppedTurn,
  unfinishedReason,
} from "../../providers/formats/result.ts";
import { answerEvents, joinMessages, knownTypes, thinkingEvents } from "../../providers/formats/wire.ts";
import { aiSdkUsage } from "./ai-sdk-usage.ts";

const Result = z.lazy(() => {
  const anything = z.unknown().optional();
  const toolCallId = z.string();
  const call = z.object({ toolCallId, toolName: z.string(), input: anything, args: anything });
  const step = z.object({
    /** From version 5 on. Version 4 has the next four instead. */
    content: z
      .array(
        knownTypes([
          z.object({ type: z.literal(["text", "reasoning"]), text: z.string() }),
          call.extend({ type: z.literal("tool-call") }),
          z.object({ type: z.literal("tool-result"), toolCallId, output: anything, preliminary: anything }),
          z.object({ type: z.literal("tool-error"), toolCallId, error: anything }),
          z.object({
            type: z.literal("tool-approval-request"),
            approvalId: z.string(),
            toolCall: call,
            isAutomatic: anything,
          }),
          z.object({ type: z.literal("tool-approval-response"), toolCall: call, approved: z.boolean() }),
        ]),
      )
      .optional(),
    text: z.string().optional(),
    reasoning: z.string().optional().catch(undefined),
    toolCalls: z.array(call).default([]),
    toolResults: z.array(z.object({ toolCallId, result: anything })).default([]),
    finishReason: z.string().optional(),
    usage: anything,
    providerMetadata: anything,
    response: z.object({ modelId: z.string().optional() }).optional(),
  });
  const messages = z.array(z.object({ role: z.string(), content: anything })).optional();
  return z.object({
    steps: z.array(step).min(1),
    responseMessages: messages,
    response: z.object({ messages }).optional(),
  });
});
type Step = z.output<typeof Result>["steps"][number];

const AnsweredCalls = z.lazy(() =>
  z.array(
    knownTypes([
      z.object({
        type: z.literal("tool-result"),
        toolCallId: z.string(),
        output: z.object({ type: z.string(), value: z.unknown().optional(), reason: z.string().optional() }),
      }),
    ]),
  ),
);

const FIX =
  "Pass the result of generateText or generateObject. After streamText, pass { steps: await result.steps, response: await result.response, responseMessages: await result.responseMessages }.";

/**
 * The turn for one result of the AI SDK, version 4 to 7, with all of its steps. A tool that needs approval makes it
 * `waiting`, with the options `approve` and `deny`.
 *
 * @example
 * return fromAiSdk(await generateText({ model, tools, prompt: input.text, abortSignal: ctx.signal }));
 */
export function fromAiSdk(result: unknown): Turn {
  const fields = Object(result);
  // `generateObject` has no steps: its result is its one step.
  const stepped = "finishReason" in fields && !("steps" in fields) ? { steps: [result] } : result;
  const { steps, responseMessages, response } = parseResult(Result, stepped, "fromAiSdk", FIX);
  const [first] = responseMessages ?? response?.messages ?? [];
  const events = [...(first?.role === "tool" ? answeredCalls(first.content) : []), ...steps.flatMap(stepEvents)];
  const reason = steps.at(-1)?.finishReason;
  requireAnswer(undefined, reason);
  const turn = stoppedTurn(events, totalUsage(steps), unfinishedReason(reason));
  return { ...turn, data: structuredOutput(fields) };
}

/** Calls that a person has just approved or denied end before the first step, and only the messages show it. */
function answeredCalls(content: unknown): AgentEvent[] {
  return parseResult(AnsweredCalls, content, "fromAiSdk", FIX).flatMap((part) => {
    if (!part) return [];
    const { type, value, reason } = part.output;
    const status = type === "execution-denied" ? "rejected" : type.startsWith("error") ? "failed" : "completed";
    return [{ type: "action.result", callId: part.toolCallId, output: reason ?? value, status }];
  });
}

function stepEvents(step: Step): AgentEvent[] {
  const content: Step["content"] = step.content ?? [
    { type: "reasoning", text: step.reasoning ?? "" },
    { type: "text", text: step.text ?? "" },
    ...step.toolCalls.map((call) => ({ ...call, type: "tool-call" }) as const),
    ...step.toolResults.map(({ toolCallId, result }) => ({ type: "tool-result", toolCallId, output: result }) as const),
  ];
  return joinMessages(
    content.flatMap((part): AgentEvent[] => {
      switch (part?.type) {
        case "text":
          return answerEvents(part.text);
        case "reasoning":
          return thinkingEvents(part.text);
        case "tool-call":
          return [
            { type: "action.called", callId: part.toolCallId, name: part.toolName, input: part.input ?? part.args },
          ];
        case "tool-result":
          if (part.preliminary) return [];
          return [{ type: "action.result", callId: part.toolCallId, output: part.output, status: "completed" }];
        case "tool-error":
          return [{ type: "action.result", callId: part.toolCallId, output: messageOf(part.error), status: "failed" }];
        case "tool-approval-request":
          return part.isAutomatic
            ? []
            : [approvalRequest(part.approvalId, part.toolCall.toolName, part.toolCall.input)];
        case "tool-approval-response":
          return part.approved ? [] : [{ type: "action.result", callId: part.toolCall.toolCallId, status: "rejected" }];
        default:
          return [];
      }
    }),
  );
}

/** Undefined if any step went uncounted, since a part of the total would pass for all of it. */
function totalUsage(steps: Step[]): Usage | undefined {
  let total: Usage | undefined;
  for (const { usage, providerMetadata, response } of steps) {
    const used = aiSdkUsage(usage, providerMetadata);
    if (!used) return undefined;
    total = addUsage(total, { ...used, requests: 1, model: response?.modelId });
  }
  return total;
}

function structuredOutput(result: Record<string, unknown>): unknown {
  try {
    const output = result.object ?? result.output ?? result.experimental_output;
    return output === result.text ? undefined : output;
  } catch {
    // These are getters, which throw when no output was asked for or made.
    return undefined;
  }
}
