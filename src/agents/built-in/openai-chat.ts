import * as z from "zod";
import { UserError } from "../../model/errors.ts";
import { keyEnvField, parse, strict } from "../../model/parse.ts";
import type { Turn, TurnInput } from "../../model/turn.ts";
import { priced } from "../../providers/cost.ts";
import { asRetryable, excerpt, LATER_FIX, type Server } from "../../providers/faults.ts";
import { chatTurn, readChatCompletion } from "../../providers/formats/chat-completion.ts";
import { dataUrl } from "../../providers/formats/wire.ts";
import { registerSecret } from "../../secrets/mask.ts";
import { type Agent, type AgentContext, defineAgent, requireEnv, urlSchema } from "../agent.ts";
import { endpoint, headersSchema } from "./endpoint.ts";
import { type BuiltInOptions, bodySchema, builtInShape, digest, forThisSend, type PerSend } from "./options.ts";

export interface OpenAIChatAgentOptions extends BuiltInOptions {
  /** Such as `http://127.0.0.1:11434/v1`. */
  baseUrl: string;
  /** The environment variable that holds the key. Without it, only OpenAI itself is sent one: `OPENAI_API_KEY`. */
  apiKeyEnv?: string;
  /** For experiments that name no `model`. */
  model?: string;
  system?: string;
  headers?: PerSend<Record<string, string>>;
  /** More fields for each request, such as `temperature`. */
  body?: PerSend<Record<string, unknown>>;
}

const Options = z.lazy(() =>
  strict({
    ...builtInShape,
    baseUrl: urlSchema,
    apiKeyEnv: keyEnvField,
    model: z.string().min(1).optional(),
    system: z.string().optional(),
    headers: headersSchema,
    body: bodySchema,
  }),
);

/**
 * An agent behind any Chat Completions endpoint. It keeps each session's history.
 *
 * @example
 * export default openAIChatAgent({ baseUrl: "http://127.0.0.1:11434/v1", model: "llama3.2", system: "Be brief." });
 */
export function openAIChatAgent(options: OpenAIChatAgentOptions): Agent {
  parse(Options, options, "openAIChatAgent");
  const { baseUrl, apiKeyEnv, model, system, headers, body, name = "openai-chat", ...shared } = options;
  const url = new URL(baseUrl);
  url.pathname = url.pathname.replace(/(\/chat\/completions)?\/?$/, "/chat/completions");
  const keyEnv = apiKeyEnv ?? (url.origin === "https://api.openai.com" ? "OPENAI_API_KEY" : undefined);
  const server: Server = {
    name: url.href,
    keyFix: keyEnv ? `Check the key in ${keyEnv}.` : "No key was sent. Name its variable in `apiKeyEnv`.",
    addressFix: "Start the server, or check `baseUrl` and the model's name.",
    requestFix: "Check the agent's `body` and the model's limits.",
    laterFix: LATER_FIX,
  };
  const target = endpoint(url.href, headers, server);

  async function send(input: TurnInput, ctx: AgentContext): Promise<Turn> {
    const earlier = (ctx.session.state.messages as object[]) ?? [
      ...(system ? [{ role: "system", content: system }] : []),
      ...ctx.session.history().map(({ role, text }) => ({ role, content: text })),
    ];
    const messages = [...earlier, { role: "user", content: userContent(input) }];
    const asked = { model: ctx.model ?? model, reasoning_effort: ctx.reasoningEffort };
    const request = { ...asked, ...(await forThisSend(body, ctx)), messages, stream: false };
    const { json } = await target.postForJson(request, ctx, keyEnv ? bearer(keyEnv) : undefined);
    if (!Object(json).choices && !Object(json).error) {
      throw new UserError(`${url} did not answer with a chat completion: ${excerpt(JSON.stringify(json))}`, {
        fix: "Check `baseUrl` and the model's name. For an endpoint with a format of its own, use httpAgent.",
      });
    }
    const turn = turnOf(json, server);
    if (turn.usage)
      turn.usage = await priced({ model: asked.model, ...turn.usage, host: url.host }, asked.model, ctx.pricing);
    const content = turn.events.find((event) => event.type === "message")?.text ?? "";
    ctx.session.state.messages = [...messages, { role: "assistant", content }];
    return turn;
  }

  // An agent behind this protocol may run tools that the response does not show.
  const evidenceCoverage = { events: "partial", actions: "partial", ...options.evidenceCoverage } as const;
  return {
    ...defineAgent({ ...shared, name, send, evidenceCoverage }),
    ingredients: () => ({ ...target.ingredients(), model: model ?? "", system: digest(system), body: digest(body) }),
  };
}

function turnOf(json: unknown, server: Server): Turn {
  try {
    return chatTurn(readChatCompletion(json, server));
  } catch (error) {
    throw asRetryable(error);
  }
}

function bearer(keyEnv: string): Record<string, string> {
  const key = requireEnv(keyEnv).trim();
  registerSecret(keyEnv, key);
  return { authorization: `Bearer ${key}` };
}

const AUDIO_FORMATS: Record<string, string> = { "audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3" };

function userContent({ text, data, files = [] }: TurnInput): unknown {
  if (data !== undefined) {
    throw new UserError("openAIChatAgent cannot send `data`: a chat message has no place for it.", {
      fix: "Put it in the text, as in t.send(JSON.stringify(data)).",
    });
  }
  if (files.length === 0) return text;
  const parts = files.map((file) => {
    const { filename, mimeType, dataBase64 } = file;
    if (/^image\/(?!svg)/.test(mimeType)) return { type: "image_url", image_url: { url: dataUrl(file) } };
    const format = AUDIO_FORMATS[mimeType];
    if (format) return { type: "input_audio", input_audio: { data: dataBase64, format } };
    // The protocol takes few kinds of file, and text is not among them.
    if (/^text\/|^image\/svg|^application\/(json|xml|yaml)\b/.test(mimeType)) {
      return { type: "text", text: `${filename}:\n${Buffer.from(dataBase64, "base64")}` };
    }
    return { type: "file", file: { filename, file_data: dataUrl(file) } };
  });
  return text ? [{ type: "text", text }, ...parts] : parts;
}
