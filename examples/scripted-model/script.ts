/** Decides what the model says. A bare string is a reply with only text. */
export type Script = (request: ModelRequest) => Reply | string | Promise<Reply | string>;

export type ProtocolName = "chat-completions" | "responses" | "anthropic" | "gemini";

/** What was asked, in the same shape for every protocol. */
export interface Prompt {
  model: string;
  /** All system and developer instructions, joined. */
  system: string;
  messages: Message[];
  tools: OfferedTool[];
  stream: boolean;
}

export interface ModelRequest extends Prompt {
  protocol: ProtocolName;
  path: string;
  /** Names are in lower case. */
  headers: Record<string, string>;
  /** The JSON body as it was sent. */
  body: Record<string, unknown>;
  /** Aborted when the client hangs up. */
  signal: AbortSignal;
}

export interface Message {
  /** Each tool result is a message of its own, with the role `tool`. */
  role: "user" | "assistant" | "tool";
  text: string;
  /** On an assistant's message. */
  toolCalls?: ToolCall[];
  /** On a tool result: the call that it answers. */
  callId?: string;
  name?: string;
  isError?: boolean;
}

export interface OfferedTool {
  name: string;
  description?: string;
  /** A JSON Schema. */
  parameters?: unknown;
}

export interface ToolCall {
  id: string;
  name: string;
  /** In the OpenAI protocols a string is sent as it is, so that a script can send broken arguments. */
  input: unknown;
}

/** `inputTokens` excludes cached tokens, and `outputTokens` includes reasoning. Each protocol counts them its own way. */
export interface TokenCounts {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  reasoningTokens: number;
}

export interface HttpError {
  status: number;
  message?: string;
  /** Such as `insufficient_quota` or `overloaded_error`. */
  code?: string;
  headers?: Record<string, string>;
}

export interface Reply {
  text?: string;
  thinking?: string;
  toolCalls?: (Omit<ToolCall, "id"> & { id?: string })[];
  /** By default, a token for every four characters. With `null`, Chat Completions reports none and the rest report 0. */
  usage?: Partial<TokenCounts> | null;
  /** `length` says that the text was cut off, and `refusal` that the text is a refusal. */
  finish?: "stop" | "length" | "refusal";
  /** Answers with this error instead. */
  error?: HttpError;
}
