import { type Entry, fieldsOf, listOf, modelAnswer, readEach, textAmong } from "./entries.ts";
import { called, readMessage, result } from "./messages.ts";

/** A step of a trajectory in Harbor's Agent Trajectory Interchange Format. It does not say whether a call failed. */
export function readStep(given: unknown): Entry[] | undefined {
  const { source, message, reasoning_content, tool_calls, observation, metrics } = fieldsOf(given);
  if (source === "user" || source === "system") return readMessage({ role: source, content: message });
  if (source !== "agent") return undefined;
  const said = readMessage({ role: "assistant", content: message, reasoning_content }) ?? [];
  const { prompt_tokens, completion_tokens, cached_tokens, cost_usd } = fieldsOf(metrics);
  const calls = listOf(tool_calls).map(fieldsOf);
  const results = listOf(fieldsOf(observation).results).map(fieldsOf);
  const onlyCall = calls.length === 1 ? calls[0]?.tool_call_id : undefined;
  return [
    modelAnswer(prompt_tokens, completion_tokens, cached_tokens, cost_usd),
    ...said.filter(({ type }) => type !== "answered"),
    ...readEach(tool_calls, "tool_calls", (call) => {
      const { tool_call_id, function_name, arguments: input } = fieldsOf(call);
      return called(String(tool_call_id), String(function_name), input);
    }),
    ...(results.some(({ subagent_trajectory_ref: ref }) => Object.keys(fieldsOf(ref)).length > 0)
      ? [{ type: "unread", what: "a subagent's own trajectory" } as const]
      : []),
    ...results.flatMap(({ source_call_id, content }) => {
      const callId = textAmong(source_call_id, onlyCall);
      return callId === undefined ? [] : result(callId, content, undefined);
    }),
  ];
}
