import * as z from "zod";
import { messageOf } from "../../model/errors.ts";
import type { AgentEvent } from "../../model/events.ts";
import type { Turn } from "../../model/turn.ts";
import { splitCached } from "../../providers/formats/openai-usage.ts";
import { approvalRequest, parseResult, unfinishedReason } from "../../providers/formats/result.ts";
import { answerEvents, nonZeroUsage, thinkingEvents, toolInput } from "../../providers/formats/wire.ts";
import { type Piece, reportedKeys, type SessionContext, SUBAGENT_HIDDEN, turnOfNew } from "./pieces.ts";

const Run = z.lazy(() => {
  const text = z.string().nullish().catch(undefined);
  const count = z.number().nonnegative();
  const anything = z.unknown().optional();
  const parts = z
    .array(z.object({ text, refusal: text, transcript: text }))
    .nullish()
    .catch(undefined);
  const rawItem = z.object({
    type: text,
    id: text,
    callId: text,
    name: text,
    status: text,
    content: parts,
    rawContent: parts,
    arguments: anything,
    action: anything,
    operation: anything,
    output: anything,
  });
  const item = z.object({ type: z.string(), rawItem, output: anything });
  const details = z
    .array(z.object({ cached_tokens: count.optional() }))
    .optional()
    .catch(undefined);
  const response = z.object({
    usage: z.object({ inputTokens: count, outputTokens: count, inputTokensDetails: details }),
    providerData: z
      .object({ model: text, status: text, choices: z.array(z.object({ finish_reason: text })).optional() })
      .optional(),
  });
  return z.object({
    newItems: z.array(item),
    rawResponses: z.array(response),
    interruptions: z.array(item).default([]),
    runContext: z.object({ usage: z.object({ requests: count }) }).optional(),
    /** Only a streamed run has these two. */
    cancelled: z.boolean().optional(),
    error: anything,
  });
});
type Item = z.output<typeof Run>["newItems"][number];

const FIX = "Pass the result of run(). For a streamed run, await its `completed` first.";

/**
 * The turn for a run of the OpenAI Agents SDK. A tool that needs approval makes it `waiting`, with the options `approve`
 * and `deny`, and the call's id as the request's. With `ctx`, a resumed run leaves out what it had done before.
 *
 * @example
 * return fromOpenAIAgents(await run(agent, input.text, { signal: ctx.signal }), ctx);
 */
export function fromOpenAIAgents(result: unknown, ctx?: SessionContext): Turn {
  const run = parseResult(Run, result, "fromOpenAIAgents", FIX);
  const { newItems, rawResponses, interruptions, runContext } = run;
  const items = newItems.filter(({ type }) => type !== "tool_approval_item");
  const requests = rawResponses.map(({ usage, providerData }, index): Piece => {
    const input = splitCached(usage.inputTokens, usage.inputTokensDetails?.[0]?.cached_tokens);
    const used = { ...input, outputTokens: usage.outputTokens, requests: 1, model: providerData?.model ?? undefined };
    return { key: `request ${index}`, usage: nonZeroUsage(used) ?? null };
  });
  const approvals = interruptions.map(({ rawItem }) =>
    approvalRequest(callIdOf(rawItem), rawItem.name ?? undefined, inputOf(rawItem)),
  );
  const pieces = items.map((item, index) => ({
    key: `${item.type} ${item.rawItem.callId ?? index}`,
    events: eventsOf(item),
  }));
  const seen = reportedKeys(ctx);
  const turn = turnOfNew([...pieces, ...requests, { key: undefined, events: approvals }], seen, whyUnfinished(run));
  // An agent that is used as a tool makes requests and calls that this result does not list.
  if ((runContext?.usage.requests ?? 0) > rawResponses.length) turn.evidenceCoverage = SUBAGENT_HIDDEN;
  if (turn.status === "waiting") return turn;
  seen.clear();
  const { finalOutput } = Object(result);
  return { ...turn, data: typeof finalOutput === "string" ? undefined : finalOutput };
}

function whyUnfinished({ error, cancelled, rawResponses }: z.output<typeof Run>): string | undefined {
  if (error) return messageOf(error);
  if (cancelled) return "the run was cancelled";
  const last = rawResponses.at(-1)?.providerData;
  return unfinishedReason(last?.status ?? last?.choices?.[0]?.finish_reason);
}

const callIdOf = ({ callId, id }: Item["rawItem"]): string => callId ?? id ?? "";
const inputOf = (raw: Item["rawItem"]): unknown => toolInput(raw.arguments) ?? raw.action ?? raw.operation;

function eventsOf({ type, rawItem: raw, output = raw.output }: Item): AgentEvent[] {
  const textOf = (parts: typeof raw.content): string | undefined =>
    parts?.map((part) => part.text ?? part.refusal ?? part.transcript).join("");
  if (type === "message_output_item") return answerEvents(textOf(raw.content));
  if (type === "reasoning_item") return thinkingEvents(textOf(raw.rawContent) || textOf(raw.content));
  const callId = callIdOf(raw);
  // The SDK tells the model of a refusal or an exception in words, and calls the result completed.
  const failed =
    raw.status === "failed" ||
    raw.status === "incomplete" ||
    /^An error occurred while running the tool/.test(String(output));
  const status = /^Tool execution was not approved/.test(String(output)) ? "rejected" : failed ? "failed" : "completed";
  const ended: AgentEvent = { type: "action.result", callId, output, status };
  if (type.endsWith("_output_item")) return [ended];
  if (!type.endsWith("_call_item")) return [];
  const called: AgentEvent = { type: "action.called", callId, name: raw.name ?? raw.type ?? type, input: inputOf(raw) };
  return raw.type === "hosted_tool_call" && raw.status !== "in_progress" ? [called, ended] : [called];
}
