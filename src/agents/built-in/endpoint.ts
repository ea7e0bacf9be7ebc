import * as z from "zod";
import { messageOf, RetryableError, UserError } from "../../model/errors.ts";
import type { Ingredients } from "../../model/hash.ts";
import { callable, parse } from "../../model/parse.ts";
import { isQuotaExhausted, retryAfterMs } from "../../providers/formats/openai-usage.ts";
import { MAX_BYTES, readText } from "../../providers/limit.ts";
import { clip, mask, registerHeaderSecrets } from "../../secrets/mask.ts";
import type { AgentContext } from "../agent.ts";
import { digest, forThisSend, type PerSend } from "./options.ts";

const MAX_REDIRECTS = 5;

export const urlSchema = z.lazy(() =>
  z.url({ protocol: /^https?$/, error: "expected a full URL, such as http://127.0.0.1:3000/chat" }),
);

const HeaderMap = z.lazy(() =>
  z.record(
    z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/),
    z.string().regex(/^[\t -~\xa0-\xff]*\s*$/, "a header holds one line of Latin-1 text"),
  ),
);

export const headersSchema = z.lazy(() =>
  z.union([callable, HeaderMap], "expected an object of one-line strings, or a function").optional(),
);

/** A URL that takes JSON, with each way of failing turned into the error that the runner acts on. */
export interface Endpoint {
  /** Resolves only with a successful response. */
  post(body: unknown, ctx: AgentContext): Promise<Response>;
  postForJson(body: unknown, ctx: AgentContext, auth?: Record<string, string>): Promise<unknown>;
  ingredients(): Ingredients;
}

/** `authFix` says where this adapter's credentials come from. */
export function endpoint(
  url: string,
  headers: PerSend<Record<string, string>> | undefined,
  authFix = "Check the credentials in the agent's `headers`.",
): Endpoint {
  const { origin, searchParams } = new URL(url);
  registerHeaderSecrets(Object.fromEntries(searchParams));
  if (typeof headers === "object") registerHeaderSecrets(headers);

  async function headersFor(ctx: AgentContext, auth?: Record<string, string>): Promise<Headers> {
    const own = (await forThisSend(headers, ctx)) ?? {};
    if (typeof headers === "function") registerHeaderSecrets(parse(HeaderMap, own, "The agent's headers"));
    const all = new Headers({ "content-type": "application/json", ...ctx.telemetry?.headers, ...auth });
    for (const [name, value] of Object.entries(own)) all.set(name, value);
    return all;
  }

  async function post(body: unknown, ctx: AgentContext, auth?: Record<string, string>): Promise<Response> {
    // Left to itself, fetch would follow a redirect to another host with the agent's keys, or turn it into a GET.
    const init = { method: "POST", redirect: "manual", signal: ctx.signal, body: JSON.stringify(body) } as const;
    const request = { ...init, headers: await headersFor(ctx, auth) };
    for (let target = url, redirects = 0; ; redirects++) {
      const response = await fetch(target, request).catch((error) => {
        throw ctx.signal.aborted ? error : connectionFault(url, error);
      });
      if (response.ok) return response;
      const text = await textOf(response, url).catch(() => "");
      const next = [307, 308].includes(response.status) && URL.parse(response.headers.get("location") ?? "", target);
      if (!next || next.origin !== origin) throw refusal(url, response, text, authFix);
      if (redirects === MAX_REDIRECTS) {
        throw new UserError(`${url} redirects more than ${MAX_REDIRECTS} times.`, {
          code: "unreachable",
          fix: "Use the URL at which the redirects end.",
        });
      }
      target = next.href;
    }
  }

  async function postForJson(body: unknown, ctx: AgentContext, auth?: Record<string, string>): Promise<unknown> {
    const response = await post(body, ctx, auth);
    const text = await textOf(response, url).catch((error) => {
      throw ctx.signal.aborted || error instanceof UserError ? error : droppedConnection(url, error);
    });
    try {
      return JSON.parse(text);
    } catch {
      throw new UserError(`${url} did not answer with JSON: ${excerpt(text)}`, {
        fix: "Check the URL. For an AI SDK stream use uiMessageStreamAgent, and for any other format defineAgent.",
      });
    }
  }

  return { post, postForJson, ingredients: () => ({ url: mask(url), headers: digest(headers) }) };
}

function textOf(response: Response, url: string): Promise<string> {
  const { headers } = response;
  // Reading it in one call is faster, where the size is known to be within the limit.
  const bounded = Number(headers.get("content-length") ?? Number.NaN) <= MAX_BYTES && !headers.has("content-encoding");
  return bounded ? response.text() : readText(response.body, `The response from ${url}`);
}

export function excerpt(text: string): string {
  return clip(text.trim(), 500) || "(nothing)";
}

function connectionFault(url: string, cause: Error & { code?: string }): UserError {
  if (cause.code === "ECONNRESET") return droppedConnection(url, cause);
  const refused = cause.code === "ConnectionRefused" || cause.code === "ECONNREFUSED";
  return new UserError(`Cannot reach ${url}: ${refused ? "the connection was refused." : messageOf(cause)}`, {
    code: "unreachable",
    fix: "Start the application, or correct the agent's URL. niceeval does not start it for you.",
    cause,
  });
}

function droppedConnection(url: string, cause: unknown): UserError {
  return new UserError(`${url} closed the connection before it had answered.`, {
    fix: "Look in the application's log: it may have crashed, or a proxy may have timed out.",
    cause,
  });
}

function refusal(url: string, { status, headers }: Response, body: string, authFix: string): Error {
  const message = `${url} answered ${status}: ${excerpt(body)}`;
  if (isQuotaExhausted(status, body)) {
    return new UserError(message, { code: "quota", fix: "The quota is used up. Add credit, or use another key." });
  }
  if (status === 429 || status === 503) return new RetryableError({ message, retryAfterMs: retryAfterMs(headers) });
  if (status === 401 || status === 403) return new UserError(message, { code: "auth", fix: authFix });
  if (status === 404 || status === 405) {
    return new UserError(message, {
      code: "unreachable",
      fix: "Check the path in the agent's URL. It is sent a POST.",
    });
  }
  if (status < 400 && headers.has("location")) {
    return new UserError(`${url} redirects to ${excerpt(headers.get("location") ?? "")}`, {
      code: "unreachable",
      fix: "If that is the agent, use it as the URL. If it is a sign-in page, send credentials in `headers`.",
    });
  }
  return new UserError(message, {
    fix: status < 500 ? "Check that the agent is sent the body that it expects." : "Look in the application's log.",
  });
}
