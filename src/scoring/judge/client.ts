import { UserError } from "../../model/errors.ts";
import type { HostedUsage } from "../../providers/cost.ts";
import { asRetryable, connectionFault, ProviderFault, type Server, statusFault } from "../../providers/faults.ts";
import { type ChatAnswer, readChatCompletion } from "../../providers/formats/chat-completion.ts";
import { requireAnswer } from "../../providers/formats/result.ts";
import { request } from "../../providers/http.ts";
import { bodyText } from "../../providers/limit.ts";
import { retrying, type Waiter } from "../../providers/retrying.ts";
import { Throttle } from "../../providers/throttle.ts";
import { clip } from "../../secrets/mask.ts";
import { formatDuration } from "../../text/format.ts";
import { objectIn } from "../../text/json.ts";
import type { JudgeEndpoint } from "./settings.ts";

/** The judge did the work, so it is paid for, whether or not there is an answer to read. */
export interface Completion {
  answer: string | UserError;
  usage?: HostedUsage;
}

/** The judge did nothing. */
export interface Rejection {
  error: ProviderFault;
  status?: number;
}

const throttles = new Map<string, Throttle>();

/** Asks the judge, and repeats while its fault may pass. It throws the fault that does not. */
export function askWithRetries<T extends object>(
  waiter: Waiter,
  { url, maxConcurrency }: JudgeEndpoint,
  request: () => Promise<T | Rejection>,
): Promise<T> {
  const throttle = throttles.getOrInsertComputed(`${url} ${maxConcurrency}`, () => new Throttle(maxConcurrency));
  return retrying(waiter, "judge", throttle, async () => {
    const result = await request();
    if ("error" in result) throw asRetryable(result.error);
    return result;
  });
}

export function complete(endpoint: JudgeEndpoint, body: object, signal: AbortSignal): Promise<Completion | Rejection> {
  const { url } = endpoint;
  return post(endpoint, url, body, signal, (json, server): Completion => {
    const read = readChatCompletion(json, server);
    return { answer: answerOf(read), usage: read.usage && { ...read.usage, host: url.host } };
  });
}

/**
 * Makes one request to the judge's server. `read` throws for JSON that is not what it expects. An `answer` that is an
 * error means that the request may have been billed. It throws only when `signal` is aborted.
 */
export async function post<T>(
  endpoint: JudgeEndpoint,
  url: URL,
  body: object,
  signal: AbortSignal,
  read: (json: unknown, server: Server) => T,
): Promise<T | { answer: UserError } | Rejection> {
  const server = judgeServer(endpoint, url);
  const deadline = AbortSignal.timeout(endpoint.timeoutMs);
  let response: Response;
  let text: string;
  try {
    response = await request(url.href, {
      method: "POST",
      headers: { "content-type": "application/json", ...endpoint.headers },
      body: JSON.stringify(body),
      signal: AbortSignal.any([signal, deadline]),
    });
    text = await bodyText(response, "The judge's answer");
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof UserError) return { answer: new UserError(error.message, { fix: server.addressFix }) };
    if (!deadline.aborted) return { error: connectionFault(server, url.href, error) };
    const fix = "If it needs longer, raise the judge's timeoutMs.";
    return { answer: new UserError(`${server.name} timed out after ${formatDuration(endpoint.timeoutMs)}.`, { fix }) };
  }

  const { ok, status, headers } = response;
  const refusal = (): Rejection => ({ error: statusFault(server, status, text, headers), status });
  if (!ok) return refusal();
  try {
    const json = objectIn(text);
    requireAnswer(Object(json).error, undefined, server);
    return read(json, server);
  } catch (error) {
    return error instanceof ProviderFault ? { error } : refusal();
  }
}

function judgeServer({ keyEnv }: JudgeEndpoint, url: URL): Server {
  return {
    name: `The judge at ${url.origin}${url.pathname}`,
    keyFix: keyEnv
      ? `Check the key in ${keyEnv}.`
      : "No key was sent. Set NICEEVAL_JUDGE_KEY, or the judge's apiKeyEnv.",
    addressFix:
      "Start it, or check the judge's model, and that its baseUrl is an OpenAI-compatible API. Most end in /v1.",
    requestFix: "Check the judge's settings. If the material is too long, choose a part of it with `on`.",
    laterFix: "Run again once it has recovered. Only the judge is then asked.",
  };
}

function answerOf({ text, refusal, cutOffBy }: ChatAnswer): Completion["answer"] {
  const fix = "Use another judge model, or give this one less to read with `on`.";
  if (refusal) return new UserError(`The judge refused: ${clip(refusal, 300)}`, { fix });
  return cutOffBy ? new UserError(`The judge's answer was cut off (finish_reason: ${cutOffBy}).`, { fix }) : text;
}
