import { anthropic } from "./anthropic.ts";
import { chatCompletions } from "./chat-completions.ts";
import { gemini } from "./gemini.ts";
import type { Answer, Frame, Protocol } from "./protocol.ts";
import { responses } from "./responses.ts";
import type { HttpError, Message, ModelRequest, Reply, Script } from "./script.ts";

export type { Message, ModelRequest, Reply, Script } from "./script.ts";

const PROTOCOLS: Protocol[] = [chatCompletions, responses, anthropic, gemini];
const EXTRAS = PROTOCOLS.flatMap((protocol) => Object.entries(protocol.extras ?? {}));

export interface ModelOptions {
  /** A free one by default. */
  port?: number;
  /** The path of a Unix socket to listen on instead. */
  unix?: string;
  /** Turn this off for a long run, since `requests` keeps every body. */
  record?: boolean;
}

export interface ScriptedModel extends Disposable {
  /** The origin, which is what Anthropic's and Gemini's clients take. */
  url: string;
  /** The origin and `/v1`, which is what OpenAI's clients take. */
  baseUrl: string;
  /** Every request so far, oldest first. */
  requests: ModelRequest[];
  stop(): void;
}

/**
 * Starts a model server on loopback that answers from `script`.
 *
 * @example
 * using model = startModel(({ messages }) => `You said: ${messages.at(-1)?.text}`);
 * const client = new OpenAI({ baseURL: model.baseUrl, apiKey: "unused" });
 */
export function startModel(script: Script, { port = 0, unix, record = true }: ModelOptions = {}): ScriptedModel {
  const requests: ModelRequest[] = [];

  async function serve(protocol: Protocol, path: string, incoming: Request): Promise<Response> {
    const body = (await incoming.json()) as never;
    const prompt = protocol.read(body, path);
    nameToolResults(prompt.messages);
    const headers = Object.fromEntries(incoming.headers);
    const request: ModelRequest = { ...prompt, protocol: protocol.name, path, headers, body, signal: incoming.signal };
    if (record) requests.push(request);

    const scripted = await script(request);
    const reply = typeof scripted === "string" ? { text: scripted } : scripted;
    if (reply.error) return failure(protocol, reply.error);
    const answer = complete(reply, request);
    return request.stream ? eventStream(protocol.frames(answer, body)) : Response.json(protocol.whole(answer, body));
  }

  async function fetch(incoming: Request, server: Bun.Server<undefined>): Promise<Response> {
    server.timeout(incoming, 0);
    const path = new URL(incoming.url).pathname;
    const protocol = PROTOCOLS.find((candidate) => candidate.path.test(path));
    if (protocol && incoming.method === "POST") {
      // 400, so that no client hides a broken script by retrying it.
      return serve(protocol, path, incoming).catch((error) => failure(protocol, { status: 400, message: `${error}` }));
    }
    const extra = EXTRAS.find(([ending]) => path.endsWith(ending));
    return extra ? Response.json(extra[1]) : failure(chatCompletions, { status: 404, message: `No route: ${path}` });
  }

  const server = unix ? Bun.serve({ unix, fetch }) : Bun.serve({ hostname: "127.0.0.1", port, fetch });
  const url = unix ? "http://localhost" : server.url.origin;
  const stop = (): void => void server.stop(true);
  return { url, baseUrl: `${url}/v1`, requests, stop, [Symbol.dispose]: stop };
}

/** A script that gives these replies in turn, and then the last one again. */
export function inOrder(...replies: (Reply | string)[]): Script {
  let next = 0;
  return () => replies[Math.min(next++, replies.length - 1)] ?? "";
}

function nameToolResults(messages: Message[]): void {
  const names = new Map<string, string>();
  for (const message of messages) {
    for (const { id, name } of message.toolCalls ?? []) names.set(id, name);
    if (message.callId) message.name ??= names.get(message.callId);
  }
}

function complete({ text = "", thinking = "", toolCalls = [], usage, finish }: Reply, request: ModelRequest): Answer {
  const id = crypto.randomUUID().replaceAll("-", "").slice(0, 20);
  const tokens = (...values: unknown[]): number => (usage === null ? 0 : Math.ceil(JSON.stringify(values).length / 4));
  return {
    id,
    model: request.model,
    text,
    thinking,
    toolCalls: toolCalls.map((call, index) => ({ ...call, id: call.id ?? `call_${id}_${index}` })),
    usage: {
      inputTokens: tokens(request.system, request.messages, request.tools),
      outputTokens: tokens(text, thinking, toolCalls),
      cacheReadTokens: 0,
      cacheWriteTokens: 0,
      reasoningTokens: 0,
      ...usage,
    },
    reportsUsage: usage !== null,
    finish: finish ?? (toolCalls.length > 0 ? "tool_calls" : "stop"),
  };
}

function failure(protocol: Protocol, error: HttpError): Response {
  const { status, headers, message = `Scripted error ${status}` } = error;
  return Response.json(protocol.error({ ...error, message }), { status, headers });
}

function eventStream(frames: Frame[]): Response {
  const lines = frames.map(
    ({ event, data }) =>
      `${event ? `event: ${event}\n` : ""}data: ${typeof data === "string" ? data : JSON.stringify(data)}\n\n`,
  );
  return new Response(lines.join(""), { headers: { "content-type": "text/event-stream" } });
}
