import * as z from "zod";
import { messageOf, UserError } from "../../model/errors.ts";
import { safeParse } from "../../model/parse.ts";
import type { Usage } from "../../model/turn.ts";
import { isQuotaExhausted, openAIUsage, retryAfterMs } from "../../providers/formats/openai-usage.ts";
import { clip } from "../../secrets/mask.ts";
import { formatDuration } from "../../text/format.ts";
import { objectIn } from "./answer.ts";
import type { JudgeEndpoint } from "./settings.ts";

/** The judge did the work, so it is paid for, whether or not there is an answer to read. */
export interface Completion {
  answer: string | UserError;
  usage?: Usage;
}

/** The judge did nothing. */
export interface Rejection {
  error: UserError;
  /** Set where trying again may help. */
  transient?: "busy" | "faulty";
  retryAfterMs?: number;
}

const Body = z.object({
  model: z.string().nullish(),
  usage: z.unknown().optional(),
  choices: z
    .array(
      z.object({
        finish_reason: z.string().nullish(),
        message: z.object({
          refusal: z.string().nullish(),
          content: z
            .union([z.string(), z.array(z.object({ type: z.string(), text: z.string().optional() }))])
            .nullish(),
        }),
      }),
    )
    .min(1),
});

/** Gateways such as OpenRouter report a provider's failure inside a 200. */
const ErrorBody = z.object({ error: z.object({ message: z.string(), code: z.unknown().optional() }) });

/** Makes one request. It throws only when `signal` is aborted. */
export async function complete(
  endpoint: JudgeEndpoint,
  prompt: string,
  signal: AbortSignal,
): Promise<Completion | Rejection> {
  const { url, model, temperature, timeoutMs } = endpoint;
  const where = `The judge at ${url.origin}${url.pathname}`;
  const deadline = AbortSignal.timeout(timeoutMs);
  let response: Response;
  let text: string;
  try {
    response = await fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json", ...endpoint.headers },
      body: JSON.stringify({ model, messages: [{ role: "user", content: prompt.toWellFormed() }], temperature }),
      // A redirect would take the headers to another server.
      redirect: "manual",
      signal: AbortSignal.any([signal, deadline]),
    });
    text = await response.text();
  } catch (error) {
    signal.throwIfAborted();
    if (!deadline.aborted) return connectionFault(where, error as NodeJS.ErrnoException);
    const fix = "If it needs longer, raise the judge's timeoutMs.";
    return { answer: new UserError(`${where} timed out after ${formatDuration(timeoutMs)}.`, { fix }) };
  }

  const json = objectIn(text);
  const body = response.ok ? safeParse(Body, json).data : undefined;
  if (body) return { answer: answerOf(body), usage: openAIUsage(body.usage, body.model) };

  const reported = ErrorBody.safeParse(json).data?.error;
  const status = response.ok && typeof reported?.code === "number" ? reported.code : response.status;
  const message = `${where} answered ${status}: ${clip((reported?.message ?? text).trim(), 300) || "(nothing)"}`;
  return rejection(message, status, text, response.headers, endpoint);
}

function answerOf({ choices: [choice] }: z.infer<typeof Body>): Completion["answer"] {
  const { content, refusal } = choice?.message ?? {};
  const fix = "Use another judge model, or give this one less to read with `on`.";
  if (refusal) return new UserError(`The judge refused: ${clip(refusal, 300)}`, { fix });
  if (/^(length|max_tokens|model_length|content_filter|error)$/i.test(choice?.finish_reason ?? "")) {
    return new UserError(`The judge's answer was cut off (finish_reason: ${choice?.finish_reason}).`, { fix });
  }
  return Array.isArray(content)
    ? content.map(({ type, text }) => (type === "text" ? text : "")).join("")
    : (content ?? "");
}

function rejection(
  message: string,
  status: number,
  body: string,
  headers: Headers,
  { keyEnv }: JudgeEndpoint,
): Rejection {
  const error = (fix: string, code?: string): UserError => new UserError(message, { fix, code });
  if (isQuotaExhausted(status, body))
    return { error: error("The quota is used up. Add credit, or use another key.", "quota") };
  if (status === 401 || status === 403) {
    const fix = keyEnv
      ? `Check the key in ${keyEnv}.`
      : "No key was sent. Set NICEEVAL_JUDGE_KEY, or the judge's apiKeyEnv.";
    return { error: error(fix, "auth") };
  }
  if (status === 408 || status === 429 || status >= 500) {
    return {
      error: error("Once it has recovered, grade again without the agent: niceeval exp --replay"),
      transient: status === 429 ? "busy" : "faulty",
      retryAfterMs: retryAfterMs(headers),
    };
  }
  if (status < 400 || status === 404 || status === 405) {
    const fix = "Check the judge's model, and that its baseUrl is an OpenAI-compatible API. Most end in /v1.";
    return { error: error(fix, "unreachable") };
  }
  return { error: error("Check the judge's settings. If the material is too long, choose a part of it with `on`.") };
}

function connectionFault(where: string, cause: NodeJS.ErrnoException): Rejection {
  const fix = "Start it, or correct the judge's baseUrl.";
  if (cause.code === "ECONNRESET")
    return { error: new UserError(`${where} dropped the connection.`, { fix }), transient: "faulty" };
  return {
    error: new UserError(`${where} cannot be reached (${cause.code ?? messageOf(cause)}).`, {
      fix,
      code: "unreachable",
    }),
  };
}
