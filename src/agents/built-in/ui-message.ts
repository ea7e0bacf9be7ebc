// Rebuilds the assistant's message from an AI SDK UI message stream, as `useChat` does in a browser: the next request
// must carry it back whole, with its approvals and its providers' signatures.
import * as z from "zod";
import { UserError } from "../../model/errors.ts";
import { parse } from "../../model/parse.ts";
import { knownTypes, toolInput, typeOf } from "../../providers/formats/wire.ts";

export interface UiPart {
  type: string;
  text?: string;
  state?: string;
  toolCallId?: string;
  toolName?: string;
  approval?: { id: string; approved?: boolean; reason?: string; [field: string]: unknown };
  [field: string]: unknown;
}

export interface UiMessage {
  id: string;
  role: "user" | "assistant";
  parts: UiPart[];
  metadata?: unknown;
}

/** What one stream has done to a message. */
export interface UiStream {
  add(chunk: unknown): void;
  /** The parts that this stream added, and the earlier tool calls that it answered, in order. */
  readonly touched: Set<UiPart>;
  readonly errors: string[];
  /** The metadata that this stream sent. */
  readonly metadata: Record<string, unknown>;
  finished: boolean;
  finishReason?: string;
}

const Chunk = z.lazy(() => {
  const id = z.string();
  const text = z.string().optional();
  return knownTypes([
    z.looseObject({ type: z.literal(["text-start", "text-end", "reasoning-start", "reasoning-end"]), id }),
    z.looseObject({ type: z.literal(["text-delta", "reasoning-delta"]), id, delta: z.string() }),
    z.looseObject({
      type: z.literal(["tool-input-start", "tool-input-available", "tool-input-error"]),
      toolCallId: id,
      toolName: id,
    }),
    z.object({ type: z.literal("tool-input-delta"), toolCallId: id, inputTextDelta: z.string() }),
    z.looseObject({
      type: z.literal(["tool-output-available", "tool-output-error", "tool-output-denied"]),
      toolCallId: id,
    }),
    z.looseObject({ type: z.literal("tool-approval-request"), toolCallId: id, approvalId: id }),
    z.object({ type: z.literal("tool-approval-response"), approvalId: id, approved: z.boolean(), reason: text }),
    z.looseObject({ type: z.literal(["start", "finish", "message-metadata"]), messageId: text, finishReason: text }),
    z.object({ type: z.literal(["start-step", "reset-step"]) }),
    z.object({ type: z.literal(["error", "abort"]), errorText: text, reason: text }),
  ]);
});
type Chunk = NonNullable<z.output<typeof Chunk>>;
type ToolChunk = Exclude<Extract<Chunk, { toolCallId: string }>, { type: "tool-input-delta" }>;

/** The states of a tool part that are not named as the chunk that leads to them. */
const STATES: Record<string, string> = { "tool-input-start": "input-streaming", "tool-input-error": "output-error" };

/** Chunks that are a part of the message just as they come. */
const WHOLE_PART = /^(data-|source-|file$|reasoning-file$|custom$|steering-message$)/;

export function streamInto(message: UiMessage): UiStream {
  /** Parts that later chunks refer to, by kind and id. */
  const known = new Map<string, UiPart>();
  const streamedInput = new Map<string, string>();
  for (const part of message.parts) if (part.toolCallId) known.set(`tool ${part.toolCallId}`, part);

  function append(part: UiPart, key?: string): UiPart {
    message.parts.push(part);
    stream.touched.add(part);
    stream.finished &&= WHOLE_PART.test(part.type);
    if (key) known.set(key, part);
    return part;
  }

  function find(key: string): UiPart {
    const part = known.get(key);
    if (part) return part;
    throw new UserError(`The UI message stream refers to ${key}, which it never started.`);
  }

  function addToolChunk(chunk: ToolChunk): void {
    const { type, toolCallId, toolName, dynamic, providerMetadata, approvalId, ...fields } = chunk;
    const key = `tool ${toolCallId}`;
    const state = STATES[type] ?? type.replace("tool-", "");
    // A call may get its output with no `tool-input-available`. Its input is then what has streamed in.
    const streaming = known.get(key)?.state === "input-streaming" ? known.get(key) : undefined;
    if (streaming) streaming.input = toolInput(streamedInput.get(toolCallId));
    if (type === "tool-input-start" || type === "tool-input-available" || type === "tool-input-error") {
      const named = dynamic ? { type: "dynamic-tool", toolName: chunk.toolName } : { type: `tool-${toolName}` };
      const part = {
        ...fields,
        ...named,
        toolCallId,
        state,
        ...(providerMetadata !== undefined && { callProviderMetadata: providerMetadata }),
      };
      if (streaming) Object.assign(streaming, part);
      else append(part, key);
      streamedInput.delete(toolCallId);
    } else if (type === "tool-approval-request") {
      const { reason: requestReason, approvalDescriptor: descriptor, ...rest } = fields;
      const approval = { ...rest, id: chunk.approvalId, requestReason, descriptor };
      known.set(`approval ${approvalId}`, Object.assign(find(key), { state: "approval-requested", approval }));
    } else {
      const result = { preliminary: undefined, ...fields, state, resultProviderMetadata: providerMetadata };
      stream.touched.add(Object.assign(find(key), result));
    }
  }

  function addWholePart({ transient, ...part }: UiPart): void {
    if (transient) return;
    const key = part.id === undefined ? undefined : `${part.type} ${part.id}`;
    const earlier = key && known.get(key);
    if (earlier) Object.assign(earlier, part);
    else append(part, key);
  }

  function add(raw: unknown): void {
    const chunk = parse(Chunk, raw, "A chunk of the UI message stream");
    if (chunk) addChunk(chunk);
    else if (WHOLE_PART.test(typeOf(raw))) addWholePart(raw as UiPart);
  }

  function addChunk(chunk: Chunk): void {
    switch (chunk.type) {
      case "text-start":
      case "reasoning-start":
      case "text-delta":
      case "reasoning-delta":
      case "text-end":
      case "reasoning-end": {
        const type = chunk.type.startsWith("text") ? "text" : "reasoning";
        const key = `${type} ${chunk.id}`;
        const part = chunk.type.endsWith("start") ? append({ type, text: "", state: "streaming" }, key) : find(key);
        part.text = `${part.text}${chunk.delta ?? ""}`;
        part.providerMetadata = chunk.providerMetadata ?? part.providerMetadata;
        if (chunk.type.endsWith("end")) part.state = "done";
        return;
      }
      case "tool-approval-response": {
        const { approvalId: id, approved, reason } = chunk;
        const part = known.get(`approval ${id}`);
        if (part)
          Object.assign(part, { state: "approval-responded", approval: { ...part.approval, approved, reason } });
        return;
      }
      case "tool-input-delta":
        streamedInput.set(chunk.toolCallId, (streamedInput.get(chunk.toolCallId) ?? "") + chunk.inputTextDelta);
        return;
      case "start-step":
        append({ type: "step-start" });
        return;
      case "reset-step":
        // The step is being tried again. Its words are withdrawn, but a tool that it called may have run.
        for (const part of message.parts.splice(message.parts.findLastIndex(({ type }) => type === "step-start") + 1)) {
          if (!part.toolCallId) stream.touched.delete(part);
        }
        return;
      case "start":
      case "finish":
      case "message-metadata":
        message.id = chunk.messageId ?? message.id;
        if (chunk.type === "finish") Object.assign(stream, { finished: true, finishReason: chunk.finishReason });
        if (chunk.messageMetadata) {
          message.metadata = { ...Object(message.metadata), ...Object.assign(stream.metadata, chunk.messageMetadata) };
        }
        return;
      case "error":
      case "abort":
        stream.errors.push(chunk.errorText ?? `The server aborted the stream. ${chunk.reason ?? ""}`.trim());
        return;
      default:
        addToolChunk(chunk);
    }
  }

  const stream: UiStream = { add, touched: new Set(), errors: [], metadata: {}, finished: false };
  return stream;
}
