import { chatCompletions } from "./chat-completions.ts";
import {
  type Answer,
  argumentsOf,
  type Content,
  inputOf,
  type Protocol,
  pieces,
  promptTokens,
  textOf,
} from "./protocol.ts";
import type { Message, ToolCall } from "./script.ts";

interface InputItem {
  type?: string;
  role?: "system" | "developer" | "user" | "assistant";
  content?: Content;
  call_id?: string;
  namespace?: string;
  name?: string;
  arguments?: string;
  input?: string;
  output?: Content;
  tools?: Tool[];
}

interface Tool {
  type: string;
  name?: string;
  description?: string;
  parameters?: unknown;
  /** The members of a namespace. */
  tools?: Tool[];
}

interface Body {
  model: string;
  instructions?: string;
  input: string | InputItem[];
  tools?: Tool[];
  stream?: boolean;
}

type StreamEvent = { type: string } & Record<string, unknown>;

/** An output item when it is done, when it opens, and the events in between. */
interface Item {
  done: { id: string } & Record<string, unknown>;
  empty: object;
  events: StreamEvent[];
}

export const responses: Protocol<Body> = {
  name: "responses",
  path: /\/responses$/,

  read(body) {
    const system = body.instructions ? [body.instructions] : [];
    const messages: Message[] = [];
    for (const item of inputItems(body)) {
      if (item.tools) continue;
      if (item.role === "system" || item.role === "developer") system.push(textOf(item.content));
      else if (item.role) messages.push({ role: item.role, text: textOf(item.content) });
      else if (item.type?.endsWith("_call_output")) {
        messages.push({ role: "tool", text: textOf(item.output), callId: item.call_id });
      } else if (item.call_id && item.name) {
        const name = item.namespace ? `${item.namespace}.${item.name}` : item.name;
        const call = { id: item.call_id, name, input: item.input ?? inputOf(item.arguments ?? "{}") };
        const last = messages.at(-1);
        if (last?.role === "assistant") last.toolCalls = [...(last.toolCalls ?? []), call];
        else messages.push({ role: "assistant", text: "", toolCalls: [call] });
      }
    }
    return {
      model: body.model,
      system: system.join("\n"),
      messages,
      tools: toolsOf(body),
      stream: body.stream === true,
    };
  },

  whole: response,

  frames(answer, body) {
    const last = response(answer, body);
    const first = { ...last, status: "in_progress", incomplete_details: null, output: [], usage: null };
    const events: StreamEvent[] = [
      { type: "response.created", response: first },
      { type: "response.in_progress", response: first },
      ...itemsOf(answer, body).flatMap(({ done, empty, events }, output_index) => [
        { type: "response.output_item.added", output_index, item: { ...done, ...empty } },
        ...events.map((event) => ({ ...event, item_id: done.id, output_index })),
        { type: "response.output_item.done", output_index, item: done },
      ]),
      { type: answer.finish === "length" ? "response.incomplete" : "response.completed", response: last },
    ];
    return events.map((event, sequence_number) => ({ event: event.type, data: { ...event, sequence_number } }));
  },

  error: chatCompletions.error,
};

function inputItems({ input }: Body): InputItem[] {
  return typeof input === "string" ? [{ role: "user", content: input }] : input;
}

/** Codex also offers tools among its input items. A script knows a tool in a namespace as `namespace.name`. */
function toolsOf(body: Body): (Tool & { name: string })[] {
  return [...(body.tools ?? []), ...inputItems(body).flatMap((item) => item.tools ?? [])].flatMap(
    (tool) =>
      tool.tools?.map((member) => ({ ...member, name: `${tool.name}.${member.name}` })) ?? [
        { ...tool, name: tool.name ?? tool.type },
      ],
  );
}

function response(answer: Answer, body: Body): object {
  const { usage } = answer;
  const cut = answer.finish === "length";
  return {
    id: `resp_${answer.id}`,
    object: "response",
    created_at: Math.floor(Date.now() / 1000),
    model: answer.model,
    status: cut ? "incomplete" : "completed",
    error: null,
    incomplete_details: cut ? { reason: "max_output_tokens" } : null,
    output: itemsOf(answer, body).map(({ done }) => done),
    usage: {
      input_tokens: promptTokens(usage),
      input_tokens_details: { cached_tokens: usage.cacheReadTokens },
      output_tokens: usage.outputTokens,
      output_tokens_details: { reasoning_tokens: usage.reasoningTokens },
      total_tokens: promptTokens(usage) + usage.outputTokens,
    },
  };
}

function itemsOf(answer: Answer, body: Body): Item[] {
  const isCustom = ({ name }: ToolCall): boolean =>
    toolsOf(body).some((tool) => tool.type === "custom" && tool.name === name);
  return [
    ...(answer.thinking ? [reasoningItem(answer)] : []),
    ...(answer.text ? [messageItem(answer)] : []),
    ...answer.toolCalls.map((call) => callItem(call, isCustom(call))),
  ];
}

function reasoningItem({ id, thinking: text }: Answer): Item {
  const part = { type: "summary_text", text };
  return {
    done: { id: `rs_${id}`, type: "reasoning", summary: [part] },
    empty: { summary: [] },
    events: [
      { type: "response.reasoning_summary_part.added", part: { ...part, text: "" } },
      ...pieces(text).map((delta) => ({ type: "response.reasoning_summary_text.delta", delta })),
      { type: "response.reasoning_summary_text.done", text },
      { type: "response.reasoning_summary_part.done", part },
    ].map((event) => ({ ...event, summary_index: 0 })),
  };
}

function messageItem({ id, text, finish }: Answer): Item {
  const [kind, field] = finish === "refusal" ? ["refusal", "refusal"] : ["output_text", "text"];
  const part = { type: kind, [field]: text, annotations: [] };
  return {
    done: { id: `msg_${id}`, type: "message", role: "assistant", status: "completed", content: [part] },
    empty: { status: "in_progress", content: [] },
    events: [
      { type: "response.content_part.added", part: { ...part, [field]: "" } },
      ...pieces(text).map((delta) => ({ type: `response.${kind}.delta`, delta })),
      { type: `response.${kind}.done`, [field]: text },
      { type: "response.content_part.done", part },
    ].map((event) => ({ ...event, content_index: 0 })),
  };
}

/** A custom tool takes free text where a function takes JSON. */
function callItem(call: ToolCall, custom: boolean): Item {
  const [type, field] = custom ? ["custom_tool_call", "input"] : ["function_call", "arguments"];
  const text = argumentsOf(call);
  const [name, namespace] = call.name.split(".").reverse();
  return {
    done: { id: `fc_${call.id}`, type, call_id: call.id, namespace, name, [field]: text, status: "completed" },
    empty: { [field]: "", status: "in_progress" },
    events: [
      ...pieces(text).map((delta) => ({ type: `response.${type}_${field}.delta`, delta })),
      { type: `response.${type}_${field}.done`, [field]: text },
    ],
  };
}
