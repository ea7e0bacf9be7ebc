import * as z from "zod";
import { UserError } from "../../model/errors.ts";
import type { Ingredients } from "../../model/hash.ts";
import { callable, parse } from "../../model/parse.ts";
import {
  asRetryable,
  connectionFault,
  droppedFault,
  excerpt,
  LATER_FIX,
  ProviderFault,
  retryAfterMs,
  type Server,
  statusFault,
  wasDropped,
} from "../../providers/faults.ts";
import { request } from "../../providers/http.ts";
import { bodyText } from "../../providers/limit.ts";
import { mask, registerEmbeddedSecrets, registerHeaderSecrets } from "../../secrets/mask.ts";
import type { AgentContext } from "../agent.ts";
import { addCookies, keepCookies } from "./cookies.ts";
import { digest, forThisSend, type PerSend } from "./options.ts";

const MAX_REDIRECTS = 5;

export const HeaderMap = z.lazy(() =>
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
  postForJson(
    body: unknown,
    ctx: AgentContext,
    auth?: Record<string, string>,
  ): Promise<{ json: unknown; headers: Headers }>;
  ingredients(): Ingredients;
}

/** `modelApi` is given where the URL is a model's provider, whose faults are not the agent's, and not an application. */
export function endpoint(
  url: string,
  headers: PerSend<Record<string, string>> | undefined,
  modelApi?: Server,
): Endpoint {
  const { origin } = new URL(url);
  const server = modelApi ?? application(url);
  const what = `The response from ${url}`;
  registerEmbeddedSecrets("url", url);
  if (typeof headers === "object") registerHeaderSecrets(headers);

  async function headersFor(ctx: AgentContext, auth?: Record<string, string>): Promise<Headers> {
    const own = (await forThisSend(headers, ctx)) ?? {};
    if (typeof headers === "function") registerHeaderSecrets(parse(HeaderMap, own, "The agent's headers"));
    const all = new Headers({
      "content-type": "application/json",
      ...ctx.gateway?.headers,
      ...ctx.telemetry?.headers,
      ...auth,
    });
    for (const [name, value] of Object.entries(own)) all.set(name, value);
    addCookies(all, ctx.session);
    return all;
  }

  /** An application that drops the connection may have crashed on this very input. */
  function dropped(cause: unknown): unknown {
    if (modelApi) return asRetryable(droppedFault(server, cause));
    const fix = "Look in the application's log: it may have crashed, or a proxy may have timed out.";
    return new UserError(`${url} closed the connection before it had answered.`, { fix, cause });
  }

  async function post(body: unknown, ctx: AgentContext, auth?: Record<string, string>): Promise<Response> {
    const init = { method: "POST", signal: ctx.signal, body: JSON.stringify(body) };
    for (let target = url, redirects = 0; ; redirects++) {
      const response = await request(target, { ...init, headers: await headersFor(ctx, auth) }).catch((error) => {
        throw ctx.signal.aborted ? error : wasDropped(error) ? dropped(error) : connectionFault(server, url, error);
      });
      keepCookies(response.headers, ctx.session);
      if (response.ok) return response;
      const text = await bodyText(response, what).catch(() => "");
      const next = [307, 308].includes(response.status) && URL.parse(response.headers.get("location") ?? "", target);
      if (!next || next.origin !== origin) throw refusal(server, response, text, modelApi !== undefined);
      if (redirects === MAX_REDIRECTS) {
        throw new UserError(`${url} redirects more than ${MAX_REDIRECTS} times.`, {
          code: "unreachable",
          fix: "Use the URL at which the redirects end.",
        });
      }
      target = next.href;
    }
  }

  const postForJson: Endpoint["postForJson"] = async (body, ctx, auth) => {
    const response = await post(body, ctx, auth);
    const text = await bodyText(response, what).catch((error) => {
      throw ctx.signal.aborted || error instanceof UserError ? error : dropped(error);
    });
    try {
      return { json: JSON.parse(text), headers: response.headers };
    } catch {
      throw new UserError(`${url} did not answer with JSON: ${excerpt(text)}`, {
        fix: "Check the URL. For an AI SDK stream use uiMessageStreamAgent, and for any other format defineAgent.",
      });
    }
  };

  return { post, postForJson, ingredients: () => ({ url: mask(url), headers: digest(headers) }) };
}

function application(url: string): Server {
  return {
    name: url,
    keyFix: "Check the credentials in the agent's `headers`.",
    addressFix:
      "Start the application, or correct the agent's URL, which is sent a POST. niceeval does not start it for you.",
    requestFix: "Check that the agent is sent the body that it expects.",
    laterFix: LATER_FIX,
  };
}

function refusal(server: Server, { status, headers }: Response, body: string, isModelApi: boolean): unknown {
  if (status < 400 && headers.has("location")) {
    return new UserError(`${server.name} redirects to ${excerpt(headers.get("location") ?? "")}`, {
      code: "unreachable",
      fix: "If that is the agent, use it as the URL. If it is a sign-in page, send credentials in `headers`.",
    });
  }
  const fault = statusFault(server, status, body, headers);
  if (isModelApi || status === 429 || !fault.transient) return asRetryable(fault);
  // Of an application's faults, only 503 says that it did nothing. Any other is its answer to this input.
  if (status !== 503) return new UserError(fault.message, { fix: "Look in the application's log." });
  const wait = retryAfterMs(headers);
  return asRetryable(
    new ProviderFault(fault.message, { code: "outage", fix: LATER_FIX, transient: "busy", retryAfterMs: wait }),
  );
}
