import { fromChatCompletion } from "../../providers/formats/chat-completion.ts";
import { toolOutput } from "../../providers/formats/wire.ts";
import { type Loose, listOf, sinceLast, type WireFormat } from "./format.ts";

const TEXT_FIELDS = ["content", "refusal", "reasoning_content", "reasoning"];

export const chatCompletions: WireFormat = {
  name: "chat-completions",
  hidesToolFailures: true,

  assemble(frames) {
    const message: Loose = {};
    const choice: Loose = { message };
    const result: Loose = { choices: [choice] };
    const calls: Loose[] = [];
    const byIndex = new Map<unknown, Loose>();
    for (const frame of frames) {
      result.model ||= frame.model;
      result.error ??= frame.error;
      result.usage = frame.usage ?? frame.x_groq?.usage ?? result.usage;
      const { delta, finish_reason, error } = listOf(frame.choices).find(({ index }) => !index) ?? {};
      choice.finish_reason = finish_reason || choice.finish_reason;
      choice.error ??= error;
      for (const field of TEXT_FIELDS) {
        if (typeof delta?.[field] === "string") message[field] = (message[field] ?? "") + delta[field];
      }
      if (delta?.audio?.transcript)
        message.audio = { transcript: (message.audio?.transcript ?? "") + delta.audio.transcript };
      // `function_call` is the older form of a single tool call.
      const pieces = delta?.function_call ? [{ function: delta.function_call }] : listOf(delta?.tool_calls);
      for (const { index, id, function: piece, custom } of pieces) {
        let call = byIndex.get(index);
        // Gemini numbers every call 0, and only a new id shows that another has begun.
        if (!call || (id && id !== call.id)) {
          call = custom ? { id, custom: { name: "", input: "" } } : { id, function: { name: "", arguments: "" } };
          calls.push(call);
          byIndex.set(index, call);
        }
        if (call.custom) {
          call.custom.name ||= custom?.name ?? "";
          call.custom.input += custom?.input ?? "";
        } else {
          call.function.name ||= piece?.name ?? "";
          call.function.arguments += piece?.arguments ?? "";
        }
      }
    }
    message.tool_calls = calls;
    return { result, finished: Boolean(choice.finish_reason) };
  },

  hasToken: (frame) =>
    listOf(frame.choices).some(
      ({ delta }) => delta?.tool_calls || delta?.function_call || TEXT_FIELDS.some((field) => delta?.[field]),
    ),

  read: fromChatCompletion,

  toolResults: ({ messages }) =>
    sinceLast("assistant", messages)
      .filter(({ role }) => role === "tool" || role === "function")
      .map(({ tool_call_id, content }, index) => ({
        callId: tool_call_id || `call_${index}`,
        output: toolOutput(content),
      })),
};
