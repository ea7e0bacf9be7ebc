// Chat messages as OpenAI, Anthropic, the AI SDK, LangChain and the GenAI conventions write them. They differ in names
// and not in meaning, and LangChain passes each provider's parts through, so one reader takes them all.
import type { ActionStatus } from "../../model/events.ts";
import { answerEvents, joinMessages, thinkingEvents, toolInput, toolOutput } from "../../providers/formats/wire.ts";
import { type Entry, type Fields, fieldsOf, isEvent, listOf, modelAnswer, readEach, textAmong } from "./entries.ts";

const ROLES = new Map<string, "user" | "assistant" | "tool" | "system">([
  ["user", "user"],
  ["human", "user"],
  ["assistant", "assistant"],
  ["ai", "assistant"],
  ["tool", "tool"],
  ["function", "tool"],
  ["system", "system"],
  ["developer", "system"],
]);

const TEXT = /^((input_|output_)?text|refusal)$/;
const THINKING = /^(thinking|reasoning)$/;
const CALL = /^(tool[-_]call|(server_|mcp_)?tool_use|function_call|custom_tool_call)$/;
const RESULT =
  /^(tool-result|tool_call_response|(\w+_)?tool_result|function_call_(output|result)|custom_tool_call_output)$/;
const NO_EVIDENCE =
  /^((input_)?(image|file|audio)(_url)?|document|blob|uri|redacted_thinking|step-start|source(-\w+)?|data-.*|tool-approval-\w+)$/;

/** The state of an AI SDK UI part, or the type of a model message's output, where a call has ended. */
const ENDINGS = new Map<unknown, ActionStatus>([
  ["output-available", "completed"],
  ["output-error", "failed"],
  ["output-denied", "rejected"],
  ["text", "completed"],
  ["json", "completed"],
  ["content", "completed"],
  ["error-text", "failed"],
  ["error-json", "failed"],
  ["execution-denied", "rejected"],
]);

const MESSAGE_ENDINGS = new Map<unknown, ActionStatus>([
  ["success", "completed"],
  ["error", "failed"],
]);

/** Undefined for something that is no message. */
export function readMessage(given: unknown): Entry[] | undefined {
  const outer = fieldsOf(given);
  // LangChain stores a message inside `kwargs` or `data`, and names its kind outside.
  const message = fieldsOf(outer.kwargs ?? (outer.content === undefined ? outer.data : undefined) ?? outer);
  const className = outer.lc === 1 ? listOf(outer.id).at(-1) : undefined;
  const kind = textAmong(className, message.role, outer.type) ?? "";
  const role = ROLES.get(kind.replace(/Message(Chunk)?$/, "").toLowerCase());
  if (role === "system") return [];
  if (!role) return typeof outer.type === "string" ? readPart(outer, "assistant") : undefined;

  const content = message.parts ?? message.content;
  const callId = textAmong(message.tool_call_id, kind === "function" ? message.name : undefined);
  if (role === "tool" && callId !== undefined) {
    // LangChain's messages say how a call ended, and OpenAI's do not.
    return result(callId, content, MESSAGE_ENDINGS.get(message.status));
  }
  const speaker = role === "user" ? role : "assistant";
  const parts = message.parts ?? (typeof content === "string" ? [content] : content);
  const read = readEach(parts, "content", (part) => readPart(part, speaker));
  const events = read.filter(isEvent);
  const entries = [...(role === "user" ? events : joinMessages(events)), ...read.filter((entry) => !isEvent(entry))];
  return role === "assistant" ? [usageOf(message), ...besideContent(message, entries)] : entries;
}

function usageOf({ usage_metadata }: Fields): Entry {
  const { input_tokens, output_tokens, input_token_details } = fieldsOf(usage_metadata);
  return modelAnswer(input_tokens, output_tokens, fieldsOf(input_token_details).cache_read);
}

/** The calls that stand beside a message's content. LangChain also keeps the provider's own, and may have only those. */
function callsBeside(message: Fields): Entry[] {
  const readCall = (each: unknown): Entry => call(fieldsOf(each));
  const calls = [
    ...["tool_calls", "invalid_tool_calls", "toolCalls", "toolInvocations"].flatMap((name) =>
      readEach(message[name], name, readCall),
    ),
    ...(message.function_call ? [readCall(message.function_call)] : []),
  ];
  return calls.length > 0 || !message.additional_kwargs ? calls : callsBeside(fieldsOf(message.additional_kwargs));
}

/** Adds what OpenAI and LangChain keep outside a message's content. LangChain may have a call in both places. */
function besideContent(message: Fields, entries: Entry[]): Entry[] {
  const known = new Set(entries.map((entry) => entry.type === "action.called" && entry.callId));
  const calls = callsBeside(message).filter((entry) => entry.type !== "action.called" || !known.has(entry.callId));
  const spoken = textAmong(message.refusal, fieldsOf(message.audio).transcript);
  return [
    ...thinkingEvents(textAmong(message.reasoning_content)),
    ...entries,
    ...(spoken ? readPart(spoken, "assistant") : []),
    ...calls,
  ];
}

function readPart(given: unknown, role: "user" | "assistant"): Entry[] {
  const part = typeof given === "string" ? { type: "text", text: given } : fieldsOf(given);
  // Bedrock's text parts have no `type`.
  const type = String(part.type ?? (typeof part.text === "string" ? "text" : undefined));
  if (typeof part.state === "string" && /^(tool-|dynamic-tool$)/.test(type)) return uiToolPart(part, type);
  if (TEXT.test(type)) {
    const text = textAmong(part.text, part.content, part.refusal);
    if (role === "assistant") return answerEvents(text);
    return text ? [{ type: "message", role, text }] : [];
  }
  if (THINKING.test(type)) {
    const text =
      textAmong(part.thinking, part.reasoning, part.text, part.content) ??
      listOf(part.summary)
        .map((block) => fieldsOf(block).text)
        .join("\n");
    return thinkingEvents(text);
  }
  if (CALL.test(type)) return [call(part)];
  if (RESULT.test(type)) return resultPart(part);
  return NO_EVIDENCE.test(type) ? [] : [{ type: "unread", what: type }];
}

function call(part: Fields): Entry {
  const inner = fieldsOf(part.function ?? part.custom ?? part);
  const name = textAmong(inner.name, inner.toolName);
  if (name === undefined) return { type: "unread", what: "a tool call with no name" };
  const input = inner.input ?? inner.args ?? inner.arguments;
  const callId = textAmong(part.call_id, part.callId, part.toolCallId, part.id) ?? name;
  return called(callId, name, input);
}

function resultPart(part: Fields): Entry[] {
  const callId = textAmong(part.call_id, part.callId, part.toolCallId, part.tool_use_id, part.id) ?? "";
  const wrapped = fieldsOf(part.output);
  const status = part.type === "tool-result" ? ENDINGS.get(wrapped.type) : undefined;
  if (status) return result(callId, wrapped.value, status);
  const output = part.output ?? part.result ?? part.response ?? part.content;
  // Anthropic's results and those of AI SDK 4 carry a flag when the call failed. The others have no such flag.
  const hasFlag = /tool[-_]result$/.test(String(part.type));
  return result(callId, output, part.is_error || part.isError ? "failed" : hasFlag ? "completed" : undefined);
}

function uiToolPart(part: Fields, type: string): Entry[] {
  const callId = String(part.toolCallId);
  const status = ENDINGS.get(part.state);
  const started = called(callId, textAmong(part.toolName) ?? type.slice("tool-".length), part.input);
  return status ? [started, ...result(callId, part.output ?? part.errorText, status)] : [started];
}

export function called(callId: string, name: string, input: unknown): Entry {
  return { type: "action.called", callId, name, input: toolInput(input) };
}

/** Without a `status`, the log does not say how the call ended. */
export function result(callId: string, output: unknown, status: ActionStatus | undefined): Entry[] {
  const event: Entry = { type: "action.result", callId, output: toolOutput(output), status: status ?? "completed" };
  return status ? [event] : [event, { type: "status-unknown" }];
}
