import * as z from "zod";
import { UserError } from "../../model/errors.ts";
import type { AgentEvent } from "../../model/events.ts";
import { parse, strict } from "../../model/parse.ts";
import type { Turn, TurnInput, Usage } from "../../model/turn.ts";
import { approvalRequest, LISTS_EVERYTHING, stoppedTurn, unfinishedReason } from "../../providers/formats/result.ts";
import { answerEvents, dataUrl, joinMessages, thinkingEvents } from "../../providers/formats/wire.ts";
import { type Agent, type AgentContext, defineAgent, urlSchema } from "../agent.ts";
import { aiSdkUsage } from "../converters/ai-sdk-usage.ts";
import { driveFrameStream } from "../streams/drive.ts";
import { sseJsonFrames } from "../streams/sse.ts";
import { endpoint, headersSchema } from "./endpoint.ts";
import { type BuiltInOptions, bodySchema, builtInShape, digest, forThisSend, type PerSend } from "./options.ts";
import { streamInto, type UiMessage, type UiPart, type UiStream } from "./ui-message.ts";

export interface UiMessageStreamAgentOptions extends BuiltInOptions {
  /** The route that `useChat` posts to. */
  url: string;
  headers?: PerSend<Record<string, string>>;
  /** More fields for each request, beside `id` and `messages`. */
  body?: PerSend<Record<string, unknown>>;
  /** What the model is told when a call is denied. */
  denyReason?: string;
}

const Options = z.lazy(() =>
  strict({
    ...builtInShape,
    url: urlSchema,
    headers: headersSchema,
    body: bodySchema,
    denyReason: z.string().optional(),
  }),
);

/**
 * An agent behind an AI SDK `useChat` route. A tool that needs approval makes the turn `waiting`: answer it with
 * `t.respond("approve")` or `t.respond("deny")`.
 *
 * @example
 * export default uiMessageStreamAgent({ url: "http://127.0.0.1:3000/api/chat", body: (ctx) => ({ model: ctx.model }) });
 */
export function uiMessageStreamAgent(options: UiMessageStreamAgentOptions): Agent {
  parse(Options, options, "uiMessageStreamAgent");
  const { url, headers, body, denyReason, name = "ui-message-stream", ...shared } = options;
  const target = endpoint(url, headers);

  async function send(input: TurnInput, ctx: AgentContext): Promise<Turn> {
    const { session } = ctx;
    session.capture(session.id ?? crypto.randomUUID());
    // The session's history changes only once the server has taken the request, so that a send can be repeated.
    const history =
      (session.state.messages as UiMessage[] | undefined) ??
      session
        .history()
        .map(({ role, text }): UiMessage => ({ id: crypto.randomUUID(), role, parts: [{ type: "text", text }] }));
    const last = history.at(-1);
    const resumed = last && input.responses?.length ? withAnswers(last, input.responses, denyReason) : undefined;
    const messages = resumed ? history.with(-1, resumed) : [...history, userMessage(input)];

    // Like `useChat`, it goes on only when every approval has its answer.
    const unanswered = resumed?.parts.flatMap(requestOf) ?? [];
    if (unanswered.length > 0) {
      session.state.messages = messages;
      return stoppedTurn(unanswered, { inputTokens: 0, outputTokens: 0, costUSD: 0 }, undefined);
    }

    const chat = { id: session.id, messages, trigger: "submit-message", messageId: resumed?.id };
    const response = await target.post({ ...(await forThisSend(body, ctx)), ...chat }, ctx);
    await requireEventStream(response, url);
    const reply: UiMessage = resumed ?? { id: crypto.randomUUID(), role: "assistant", parts: [] };
    const turn = await readTurn(response, reply, ctx);
    session.state.messages = resumed || reply.parts.length === 0 ? messages : [...messages, reply];
    return turn;
  }

  return {
    ...defineAgent({ ...shared, name, send, evidenceCoverage: { ...LISTS_EVERYTHING, ...options.evidenceCoverage } }),
    ingredients: () => ({ ...target.ingredients(), body: digest(body), denyReason: denyReason ?? "" }),
  };
}

function userMessage({ text, data, files = [] }: TurnInput): UiMessage {
  const parts = files.map(
    (file): UiPart => ({ type: "file", filename: file.filename, mediaType: file.mimeType, url: dataUrl(file) }),
  );
  if (text || parts.length === 0) parts.push({ type: "text", text });
  return { id: crypto.randomUUID(), role: "user", parts, metadata: data };
}

/** Anything but `approve` is a denial, and free text is its reason. */
function withAnswers(
  message: UiMessage,
  responses: NonNullable<TurnInput["responses"]>,
  denyReason?: string,
): UiMessage {
  const parts = message.parts.map((part): UiPart => {
    const answer = responses.find(({ requestId }) => requestId === part.approval?.id);
    if (!answer) return part;
    const approved = answer.optionId === "approve";
    const reason = approved ? undefined : (answer.text ?? denyReason);
    const approval = { ...part.approval, id: answer.requestId, approved, reason };
    return { ...part, state: "approval-responded", approval };
  });
  return { ...message, parts };
}

async function requireEventStream(response: Response, url: string): Promise<void> {
  const type = response.headers.get("content-type");
  if (type?.includes("text/event-stream") || response.headers.has("x-vercel-ai-ui-message-stream")) return;
  await response.body?.cancel();
  throw new UserError(`${url} answered with ${type ?? "no content type"}, not a UI message stream.`, {
    fix: "The route must return toUIMessageStreamResponse(), from AI SDK 5 or later. For JSON, use httpAgent.",
  });
}

async function readTurn(response: Response, reply: UiMessage, ctx: AgentContext): Promise<Turn> {
  const earlier = new Set(reply.parts);
  const stream = streamInto(reply);
  const frames = sseJsonFrames(response.body);
  const reducer = {
    add(chunk: unknown): AgentEvent[] {
      stream.add(chunk);
      return [];
    },
    // A stream written by hand has no `finish`, and closes with `[DONE]` alone.
    get finished(): boolean {
      if (stream.finished || stream.errors.length > 0) return true;
      return (
        frames.sawDone === true &&
        stream.touched.size > 0 &&
        ![...stream.touched].some(({ state }) => state === "streaming")
      );
    },
  };
  const ending = await driveFrameStream(frames, reducer, ctx);

  const parts = [...stream.touched];
  const steps: AgentEvent[][] = [[]];
  for (const part of parts) {
    if (part.type === "step-start") steps.push([]);
    steps.at(-1)?.push(...partEvents(part, earlier.has(part)));
  }
  const events = steps.flatMap(joinMessages);
  const data = parts.filter(({ type }) => type.startsWith("data-")).map((part) => [part.type.slice(5), part.data]);
  const stopped = stoppedTurn(events, usageOf(stream, steps.length - 1), unfinishedReason(stream.finishReason));
  const turn = { ...stopped, evidenceCoverage: ending.evidenceCoverage };
  if (data.length > 0) turn.data = Object.fromEntries(data);
  if (ending.status === "completed" && stream.errors.length === 0) return turn;
  const errors = stream.errors.map((message): AgentEvent => ({ type: "error", message }));
  return { ...turn, status: "failed", events: [...events, ...errors, ...ending.events] };
}

function toolNameOf(part: UiPart): string {
  return part.toolName ?? part.type.slice("tool-".length);
}

function requestOf(part: UiPart): AgentEvent[] {
  const asking = part.state === "approval-requested" && part.approval;
  return asking ? [approvalRequest(asking.id, toolNameOf(part), part.input)] : [];
}

function partEvents(part: UiPart, calledEarlier: boolean): AgentEvent[] {
  const { type, text, toolCallId: callId, state, approval } = part;
  if (callId === undefined)
    return type === "text" ? answerEvents(text) : type === "reasoning" ? thinkingEvents(text) : [];
  if (state === "input-streaming") return [];
  const events: AgentEvent[] = calledEarlier
    ? []
    : [{ type: "action.called", callId, name: toolNameOf(part), input: part.input }];
  if (state === "output-available" && !part.preliminary) {
    events.push({ type: "action.result", callId, output: part.output, status: "completed" });
  } else if (state === "output-error") {
    events.push({ type: "action.result", callId, output: part.errorText, status: "failed" });
  } else if (state === "output-denied" || approval?.approved === false) {
    events.push({ type: "action.result", callId, output: approval?.reason, status: "rejected" });
  }
  return [...events, ...requestOf(part)];
}

/** The protocol has no usage of its own. Servers send it as message metadata. */
function usageOf({ metadata }: UiStream, steps: number): Usage | undefined {
  const usage = aiSdkUsage(metadata.totalUsage ?? metadata.usage);
  const model = typeof metadata.model === "string" ? metadata.model : undefined;
  return usage && { ...usage, requests: steps || undefined, model };
}
