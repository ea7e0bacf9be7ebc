import * as z from "zod";
import type { AgentEvent } from "../../model/events.ts";
import type { Turn } from "../../model/turn.ts";
import { builtInCall } from "./canonical-tools.ts";
import { splitCached } from "./openai-usage.ts";
import { parseResult, requireAnswer, stoppedTurn, unfinishedReason } from "./result.ts";
import { joinMessages, messageEvents, nonZeroUsage, thinkingEvents } from "./wire.ts";

const Part = z.lazy(() => {
  const text = z.string().optional();
  const anything = z.unknown().optional();
  return z.object({
    text,
    thought: z.boolean().optional(),
    functionCall: z.object({ id: text, name: z.string(), args: anything }).optional(),
    /** The next four are the calls and results of tools that Google runs itself. */
    executableCode: z.object({ id: text, code: text, language: text }).optional(),
    codeExecutionResult: z.object({ id: text, outcome: text, output: text }).optional(),
    toolCall: z.object({ id: text, toolType: z.string().default("tool"), args: anything }).optional(),
    toolResponse: z.object({ id: text, toolType: z.string().default("tool"), response: anything }).optional(),
  });
});

const Generated = z.lazy(() => {
  const count = z.number().nonnegative().default(0);
  const text = z.string().optional();
  const candidate = z.object({ content: z.object({ parts: z.array(Part).optional() }).optional(), finishReason: text });
  return z.object({
    candidates: z.array(candidate).optional(),
    promptFeedback: z.object({ blockReason: text }).optional(),
    modelVersion: text,
    usageMetadata: z
      .object({
        promptTokenCount: count,
        toolUsePromptTokenCount: count,
        cachedContentTokenCount: count,
        candidatesTokenCount: count,
        thoughtsTokenCount: count,
      })
      .optional(),
  });
});

/** The turn for one result of Gemini's `generateContent`. A call that has no id is known by its tool's name. */
export function fromGeminiContent(result: unknown): Turn {
  requireAnswer(Object(result).error);
  const {
    candidates,
    promptFeedback,
    modelVersion,
    usageMetadata: used,
  } = parseResult(Generated, result, "Gemini's answer");
  const [{ content, finishReason } = {}] = candidates ?? [];
  const events = (content?.parts ?? []).flatMap(partEvents);
  const usage = used && {
    ...splitCached(used.promptTokenCount + used.toolUsePromptTokenCount, used.cachedContentTokenCount),
    outputTokens: used.candidatesTokenCount + used.thoughtsTokenCount,
    requests: 1,
    model: modelVersion,
  };
  return stoppedTurn(
    joinMessages(events),
    nonZeroUsage(usage),
    promptFeedback?.blockReason ?? unfinishedReason(finishReason),
  );
}

function partEvents(part: z.output<typeof Part>): AgentEvent[] {
  if (part.functionCall) {
    const { name, id = name, args = {} } = part.functionCall;
    return [{ type: "action.called", callId: id, name, input: args }];
  }
  if (part.executableCode) {
    const { id = "code_execution", ...input } = part.executableCode;
    return [builtInCall(id, "code_execution", input)];
  }
  if (part.codeExecutionResult) {
    const { id = "code_execution", outcome, output } = part.codeExecutionResult;
    return [{ type: "action.result", callId: id, output, status: outcome === "OUTCOME_OK" ? "completed" : "failed" }];
  }
  if (part.toolCall) {
    const { toolType, id = toolType, args } = part.toolCall;
    return [builtInCall(id, toolType.toLowerCase(), args)];
  }
  if (part.toolResponse) {
    const { toolType, id = toolType, response } = part.toolResponse;
    return [{ type: "action.result", callId: id, output: response, status: "completed" }];
  }
  return part.thought ? thinkingEvents(part.text) : messageEvents(part.text);
}
