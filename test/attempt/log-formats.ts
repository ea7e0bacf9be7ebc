// Writes a conversation as each library logs it. A turn is `{ question, calls: [{ id, name, input, output }], answer }`.

/** A format of messages, from how it writes a message of text, the agent's calls, and their results. */
const messagesBy = (said, called, answered) => (turns) =>
  turns.flatMap(({ question, calls, answer }) => [
    said("user", question),
    ...(calls.length > 0 ? [called(calls), answered(calls)].flat() : []),
    said("assistant", answer),
  ]);

const plain = (role, content) => ({ role, content });

const langChain = messagesBy(
  (role, content) => ({ type: role === "user" ? "human" : "ai", content }),
  (calls) => ({ type: "ai", content: "", tool_calls: calls.map(({ id, name, input }) => ({ id, name, args: input })) }),
  (calls) => calls.map(({ id, output }) => ({ type: "tool", tool_call_id: id, content: output })),
);
const LANGCHAIN_CLASSES = { human: "HumanMessage", ai: "AIMessage", tool: "ToolMessage" };

const genAi = messagesBy(
  (role, content) => ({ role, parts: [{ type: "text", content }] }),
  (calls) => ({
    role: "assistant",
    parts: calls.map(({ id, name, input }) => ({ type: "tool_call", id, name, arguments: input })),
  }),
  (calls) => ({
    role: "tool",
    parts: calls.map(({ id, output }) => ({ type: "tool_call_response", id, response: output })),
  }),
);

/** A span for each answer of the model, latest first, as `span(second, attributes)` writes it. */
const spansBy = (span) => (turns) =>
  genAi(turns)
    .flatMap((message, index, all) =>
      message.role === "assistant"
        ? span(index, {
            "gen_ai.input.messages": JSON.stringify(all.slice(0, index)),
            "gen_ai.output.messages": JSON.stringify([message]),
          })
        : [],
    )
    .reverse();

const otlpSpans = spansBy((second, attributes) => ({
  traceId: "a".repeat(32),
  spanId: String(second).padStart(16, "0"),
  name: "chat",
  startTimeUnixNano: `${1_700_000_000 + second}000000000`,
  endTimeUnixNano: `${1_700_000_000 + second}500000000`,
  attributes: Object.entries(attributes).map(([key, stringValue]) => ({ key, value: { stringValue } })),
}));

const metrics = { prompt_tokens: 10, cached_tokens: 4, completion_tokens: 1, cost_usd: 0.5 };

export const LOG_FORMATS = {
  "OpenAI's chat": messagesBy(
    plain,
    (calls) => ({
      role: "assistant",
      content: null,
      tool_calls: calls.map(({ id, name, input }) => ({
        id,
        type: "function",
        function: { name, arguments: JSON.stringify(input) },
      })),
    }),
    (calls) => calls.map(({ id, output }) => ({ role: "tool", tool_call_id: id, content: output })),
  ),

  "OpenAI's responses": messagesBy(
    (role, text) => ({
      type: "message",
      role,
      content: [{ type: role === "user" ? "input_text" : "output_text", text }],
    }),
    (calls) =>
      calls.map(({ id, name, input }) => ({
        type: "function_call",
        call_id: id,
        name,
        arguments: JSON.stringify(input),
      })),
    (calls) => calls.map(({ id, output }) => ({ type: "function_call_output", call_id: id, output })),
  ),

  Anthropic: messagesBy(
    plain,
    (calls) =>
      plain(
        "assistant",
        calls.map(({ id, name, input }) => ({ type: "tool_use", id, name, input })),
      ),
    (calls) =>
      plain(
        "user",
        calls.map(({ id, output }) => ({ type: "tool_result", tool_use_id: id, content: output })),
      ),
  ),

  "the AI SDK's model": messagesBy(
    plain,
    (calls) =>
      plain(
        "assistant",
        calls.map(({ id, name, input }) => ({ type: "tool-call", toolCallId: id, toolName: name, input })),
      ),
    (calls) =>
      plain(
        "tool",
        calls.map(({ id, output }) => ({
          type: "tool-result",
          toolCallId: id,
          output: { type: "text", value: output },
        })),
      ),
  ),

  "the AI SDK's UI": messagesBy(
    (role, text) => ({ role, parts: [{ type: "text", text }] }),
    (calls) => ({
      role: "assistant",
      parts: calls.map(({ id, name, input, output }) => ({
        type: "dynamic-tool",
        toolName: name,
        toolCallId: id,
        state: "output-available",
        input,
        output,
      })),
    }),
    () => [],
  ),

  LangChain: langChain,
  "LangChain, stored": (turns) => langChain(turns).map(({ type, ...data }) => ({ type, data })),
  "LangChain, serialized": (turns) =>
    langChain(turns).map(({ type, ...kwargs }) => ({
      lc: 1,
      type: "constructor",
      id: ["langchain_core", "messages", LANGCHAIN_CLASSES[type]],
      kwargs,
    })),

  ATIF: (turns) => ({
    steps: messagesBy(
      (role, message) => (role === "user" ? { source: role, message } : { source: "agent", message, metrics }),
      (calls) => ({
        source: "agent",
        message: "",
        metrics,
        tool_calls: calls.map(({ id, name, input }) => ({ tool_call_id: id, function_name: name, arguments: input })),
        observation: { results: calls.map(({ id, output }) => ({ source_call_id: id, content: output })) },
      }),
      () => [],
    )(turns),
  }),

  spans: spansBy((second, attributes) => ({ startTime: [second, 0], attributes })),
  OTLP: (turns) => ({ resourceSpans: [{ scopeSpans: [{ spans: otlpSpans(turns) }] }] }),
};
