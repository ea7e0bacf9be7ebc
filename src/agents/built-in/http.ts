import * as z from "zod";
import { UserError } from "../../model/errors.ts";
import { callable, parse, strict } from "../../model/parse.ts";
import { type Turn, type TurnInput, Usage } from "../../model/turn.ts";
import { excerpt } from "../../providers/faults.ts";
import { openAIUsage } from "../../providers/formats/openai-usage.ts";
import { type Agent, type AgentContext, type AgentSession, defineAgent, urlSchema } from "../agent.ts";
import { hasCookies } from "./cookies.ts";
import { endpoint, headersSchema } from "./endpoint.ts";
import { type BuiltInOptions, bodySchema, builtInShape, digest, type PerSend } from "./options.ts";
import { looksLikeTurn, parsedTurn, replyTurn } from "./reply.ts";

/** A response whose shape was not declared: any path into it compiles. */
export type UntypedJson = ReturnType<typeof JSON.parse>;

export interface HttpAgentOptions<Json = UntypedJson> extends BuiltInOptions {
  url: string;
  headers?: PerSend<Record<string, string>>;
  /** A function gives the whole body. An object's fields are added to the default body, `{ text }`. */
  body?: Record<string, unknown> | ((input: TurnInput, ctx: AgentContext) => unknown);
  /** Picks the reply out of the response, or makes a whole turn of it. */
  parse?(json: Json, ctx: AgentContext, response: { headers: Headers }): string | Turn | Promise<string | Turn>;
}

const REPLY_FIELDS = ["text", "reply", "answer", "response", "output", "content", "message"];

const NO_CONVERSATION =
  "httpAgent sent a later message with no history, session id or cookie, so the application cannot tell which " +
  "conversation it belongs to. Give the agent a `body` function that sends ctx.session.history() or ctx.session.id.";

const Options = z.lazy(() =>
  strict({
    ...builtInShape,
    url: urlSchema,
    headers: headersSchema,
    body: bodySchema,
    parse: callable.optional(),
  }),
);

/**
 * An agent behind any JSON endpoint. It posts `{ text }` unless given a `body`.
 *
 * @example
 * export default httpAgent({ url: "http://127.0.0.1:3000/chat", parse: (json) => json.result.answer });
 */
export function httpAgent<Json = UntypedJson>(options: HttpAgentOptions<Json>): Agent {
  parse(Options, options, "httpAgent");
  const { url, headers, body, parse: parseResponse, name = "http", ...shared } = options;
  const target = endpoint(url, headers);
  const mayNameConversation = typeof body === "function" || typeof headers === "function";
  // Counted here, because calling `session.history()` would tell the attempt that the history was sent.
  const answeredSends = new WeakMap<AgentSession, number>();

  async function send(input: TurnInput, ctx: AgentContext): Promise<Turn> {
    if (!mayNameConversation && answeredSends.get(ctx.session) === 1 && !hasCookies(ctx.session)) {
      ctx.diagnostic({ code: "no-conversation", level: "warning", message: NO_CONVERSATION });
    }
    const request = typeof body === "function" ? await body(input, ctx) : { ...body, ...input };
    const { json, headers: responseHeaders } = await target.postForJson(request, ctx);
    answeredSends.set(ctx.session, (answeredSends.get(ctx.session) ?? 0) + 1);
    return parseResponse
      ? parsedTurn(await parseResponse(json as Json, ctx, { headers: responseHeaders }), json, options)
      : findReply(json, url, options);
  }

  return {
    ...defineAgent({ ...shared, name, send }),
    ingredients: () => ({ ...target.ingredients(), body: digest(body) }),
  };
}

/** Takes a reply only where there is no doubt which field holds it: a wrong guess would be graded as the answer. */
function findReply(json: unknown, url: string, options: BuiltInOptions): Turn {
  if (typeof json === "string") return replyTurn(json, options);
  if (looksLikeTurn(json)) return json;
  const fields: Record<string, unknown> = Object(json);
  if (fields.error || fields.success === false || fields.ok === false || fields.status === "error") {
    throw new UserError(`${url} answered with an error: ${excerpt(JSON.stringify(json))}`, {
      fix: "Look in the application's log. If this is an answer to grade, pick it out with `parse`.",
    });
  }
  const present = REPLY_FIELDS.filter((field) => fields[field] !== undefined && fields[field] !== null);
  const [reply, ...others] = new Set(present.map((field) => fields[field]));
  if (typeof reply !== "string" || others.length > 0) {
    throw new UserError(
      `httpAgent cannot tell which part of this response is the reply: ${excerpt(JSON.stringify(json))}`,
      {
        fix: `Say where it is, as in: httpAgent({ url, parse: (json) => json${longestText(json).path} })`,
      },
    );
  }
  const usage = fields.usage ? (Usage.safeParse(fields.usage).data ?? openAIUsage(fields.usage)) : undefined;
  return { ...replyTurn(reply, options), data: fields.data, usage };
}

/** The likeliest place of the reply, for the suggestion. */
function longestText(value: unknown, path = "", depth = 0): { path: string; length: number } {
  if (typeof value === "string") return { path, length: value.length };
  let best = { path: ".reply", length: -1 };
  for (const [key, item] of depth < 6 ? Object.entries(Object(value)) : []) {
    const step = Array.isArray(value)
      ? `[${key}]`
      : /^[a-z_$][\w$]*$/i.test(key)
        ? `.${key}`
        : `[${JSON.stringify(key)}]`;
    const found = longestText(item, path + step, depth + 1);
    if (found.length > best.length) best = found;
  }
  return best;
}
