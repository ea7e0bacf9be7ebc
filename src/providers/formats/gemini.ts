import * as z from "zod";
import type { AgentEvent } from "../../model/events.ts";
import type { Turn } from "../../model/turn.ts";
import { splitCached } from "./openai-usage.ts";
import { cutOff, parseResult, requireAnswer, stoppedTurn } from "./result.ts";
import { counted, joinSaid, said, thought } from "./wire.ts";

const Generated = z.lazy(() => {
  const count = z.number().nonnegative().default(0);
  const text = z.string().optional();
  const part = z.object({
    text,
    thought: z.boolean().optional(),
    functionCall: z.object({ id: text, name: z.string(), args: z.unknown().optional() }).optional(),
  });
  const candidate = z.object({ content: z.object({ parts: z.array(part).optional() }).optional(), finishReason: text });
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
  const events = (content?.parts ?? []).flatMap(({ text, thought: isThought, functionCall: call }): AgentEvent[] => {
    if (call) return [{ type: "action.called", callId: call.id ?? call.name, name: call.name, input: call.args ?? {} }];
    return isThought ? thought(text) : said(text);
  });
  const usage = used && {
    ...splitCached(used.promptTokenCount + used.toolUsePromptTokenCount, used.cachedContentTokenCount),
    outputTokens: used.candidatesTokenCount + used.thoughtsTokenCount,
    requests: 1,
    model: modelVersion,
  };
  return stoppedTurn(joinSaid(events), counted(usage), promptFeedback?.blockReason ?? cutOff(finishReason));
}
