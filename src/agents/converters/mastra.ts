import * as z from "zod";
import type { AgentEvent } from "../../model/events.ts";
import type { Turn } from "../../model/turn.ts";
import { splitCached } from "../../providers/formats/openai-usage.ts";
import { approvalRequest, parseResult, requireAnswer, unfinishedReason } from "../../providers/formats/result.ts";
import { answerEvents, knownTypes, nonZeroUsage, thinkingEvents } from "../../providers/formats/wire.ts";
import { type Piece, reportedKeys, type SessionContext, SUBAGENT_HIDDEN, turnOfNew } from "./pieces.ts";

const Output = z.lazy(() => {
  const anything = z.unknown().optional();
  const count = z.number().nonnegative().optional().catch(undefined);
  const usage = z
    .object({ inputTokens: count, outputTokens: count, cachedInputTokens: count, cacheCreationInputTokens: count })
    .optional();
  const toolCallId = z.string();
  const call = z.object({ toolCallId, toolName: z.string(), args: anything });
  const content = knownTypes([
    z.object({ type: z.literal(["text", "reasoning"]), text: z.string() }),
    z.object({ type: z.literal("tool-call"), toolCallId, toolName: z.string(), input: anything }),
    z.object({ type: z.literal("tool-result"), toolCallId, output: z.object({ type: z.string(), value: anything }) }),
  ]);
  return z.object({
    text: z.string(),
    finishReason: z.string().optional(),
    steps: z.array(
      z.object({ content: z.array(content), usage, response: z.object({ modelId: z.string().optional() }).optional() }),
    ),
    toolCalls: z.array(z.object({ payload: call })),
    suspendPayload: call.extend({ usage }).optional(),
    tripwire: z.object({ reason: z.string() }).optional(),
    object: anything,
    error: anything,
  });
});
type Step = z.output<typeof Output>["steps"][number];

const FIX = "Pass the result of agent.generate(). After agent.stream(), pass await stream.getFullOutput().";

/**
 * The turn for what a Mastra agent generated. A tool that needs approval makes it `waiting`, with the options `approve`
 * and `deny`, and the call's id as the request's. With `ctx`, a resumed run leaves out what it had done before.
 *
 * @example
 * return fromMastra(await agent.generate(input.text, { abortSignal: ctx.signal }), ctx);
 */
export function fromMastra(result: unknown, ctx?: SessionContext): Turn {
  const output = parseResult(Output, result, "fromMastra", FIX);
  const { finishReason, suspendPayload, tripwire } = output;
  requireAnswer(output.error instanceof Error ? output.error.message : output.error, finishReason);
  const paused = finishReason === "suspended" ? suspendPayload : undefined;
  const pieces = [...output.steps, ...(paused ? [pausedStep(output)] : [])].flatMap(piecesOf);
  const seen = reportedKeys(ctx);
  // A call that was declined gets no result at all.
  const declined = output.toolCalls
    .map(({ payload }) => payload.toolCallId)
    .filter(
      (id) =>
        seen.has(`approval ${id}`) && id !== paused?.toolCallId && !pieces.some(({ key }) => key === `result ${id}`),
    );
  if (!paused)
    pieces.unshift(
      ...declined.map(
        (callId): Piece => ({
          key: `result ${callId}`,
          events: [{ type: "action.result", callId, status: "rejected" }],
        }),
      ),
    );
  else pieces.push({ key: undefined, events: [approvalRequest(paused.toolCallId, paused.toolName, paused.args)] });
  const turn = turnOfNew(pieces, seen, tripwire?.reason ?? (paused ? undefined : unfinishedReason(finishReason)));
  if (paused) seen.add(`approval ${paused.toolCallId}`);
  else seen.clear();
  // Mastra offers a subagent or a workflow as a tool with such a name, and does not list what happens inside it.
  if (turn.events.some((event) => event.type === "action.called" && /^(agent|workflow)-/.test(event.name)))
    turn.evidenceCoverage = SUBAGENT_HIDDEN;
  return { ...turn, data: output.object };
}

/** The step that waits for an approval is not among `steps` yet. */
function pausedStep({ text, steps, toolCalls, suspendPayload }: z.output<typeof Output>): Step {
  const parts = steps.flatMap(({ content }) => content);
  const earlierText = parts.map((part) => (part?.type === "text" ? part.text : "")).join("");
  const calls = toolCalls
    .filter(
      ({ payload }) => !parts.some((part) => part?.type === "tool-call" && part.toolCallId === payload.toolCallId),
    )
    .map(({ payload: { args, ...call } }) => ({ type: "tool-call", ...call, input: args }) as const);
  const own = text.startsWith(earlierText) ? text.slice(earlierText.length) : text;
  return {
    content: [{ type: "text", text: own }, ...calls],
    usage: suspendPayload?.usage,
    response: steps.at(-1)?.response,
  };
}

function piecesOf({ content, usage, response }: Step, index: number): Piece[] {
  const textOf = (type: "text" | "reasoning"): string =>
    content.map((part) => (part?.type === type ? part.text : "")).join("");
  const { inputTokens = 0, outputTokens = 0, cachedInputTokens, cacheCreationInputTokens } = usage ?? {};
  const used = {
    ...splitCached(inputTokens, cachedInputTokens, cacheCreationInputTokens),
    outputTokens,
    requests: 1,
    model: response?.modelId,
  };
  const tools = content.flatMap((part): [string, AgentEvent][] => {
    if (part?.type !== "tool-call" && part?.type !== "tool-result") return [];
    const callId = part.toolCallId;
    if (part.type === "tool-call")
      return [[`call ${callId}`, { type: "action.called", callId, name: part.toolName, input: part.input }]];
    const { type, value } = part.output;
    const status = type === "execution-denied" ? "rejected" : type.startsWith("error") ? "failed" : "completed";
    return [[`result ${callId}`, { type: "action.result", callId, output: value, status }]];
  });
  const step = {
    key: `step ${index}`,
    events: [...thinkingEvents(textOf("reasoning")), ...answerEvents(textOf("text"))],
    usage: nonZeroUsage(used) ?? null,
  };
  return [step, ...tools.map(([key, event]) => ({ key, events: [event] }))];
}
