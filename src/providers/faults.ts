// What each way in which a request can fail means. Agents, the judge and the gateway all decide it here.
import { messageOf, RetryableError, UserError, type UserErrorOptions } from "../model/errors.ts";
import { clip } from "../secrets/mask.ts";
import { proxyVariable } from "./http.ts";

/** `busy` asks for fewer requests, and lifts with time. `faulty` may be gone at the next try. */
export type Transience = "busy" | "faulty";

/** A request that a model's provider did not answer. Its code says whether the cause lies outside the agent. */
export class ProviderFault extends UserError {
  /** Set where trying again may help. */
  readonly transient: Transience | undefined;
  readonly retryAfterMs: number | undefined;

  constructor(message: string, options: UserErrorOptions & { transient?: Transience; retryAfterMs?: number }) {
    super(message, options);
    this.transient = options.transient;
    this.retryAfterMs = options.retryAfterMs;
  }
}

/** For a send that was only this one request, and so may be repeated if the fault can pass. */
export function asRetryable(error: unknown): unknown {
  if (!(error instanceof ProviderFault && error.transient)) return error;
  return new RetryableError({ message: error.message, retryAfterMs: error.retryAfterMs, cause: error });
}

/** How errors speak of the server, and what they advise. */
export interface Server {
  /** Opens each message, as in `The judge at http://…`. */
  name: string;
  /** When it refuses the key. */
  keyFix: string;
  /** When nothing listens at its address, or something else does. */
  addressFix: string;
  /** When it refuses what was asked. */
  requestFix: string;
  /** When it is busy or down. */
  laterFix: string;
}

export const QUOTA_FIX = "The quota is used up. Add credit, or use another key.";
export const LATER_FIX = "Lower --max-concurrency, or run again later.";

/** How long a response asks its client to wait. `Retry-After` holds seconds or a date, and Gemini says it in the body. */
export function retryAfterMs(headers: Pick<Headers, "get">, body = "", now: number = Date.now()): number | undefined {
  const decimal = (text?: string | null): number => (text && /^\d+(\.\d+)?$/.test(text) ? Number(text) : Number.NaN);
  const after = headers.get("retry-after");
  const date = after?.endsWith("GMT") ? Math.max(0, Date.parse(after) - now) : Number.NaN;
  const [, delay] = /"retryDelay"\s*:\s*"([\d.]+)s"/.exec(body) ?? [];
  return [decimal(headers.get("retry-after-ms")), decimal(after) * 1000, date, decimal(delay) * 1000].find(
    Number.isFinite,
  );
}

// Gemini words its per-minute limit as an exceeded quota too, so that phrase alone proves nothing.
const EXHAUSTED =
  /insufficient[_ ](quota|balance|credits|funds)|billing_(hard_limit|not_active|error)|credit balance is too low|budget_exceeded|PerDay|usage[_ ]limit/i;

/** Whether a refusal means that the money or the day's allowance is gone, so that a retry cannot help. */
export function isQuotaExhausted(status: number | undefined, body: string): boolean {
  return status === 402 || EXHAUSTED.test(body);
}

/** Gemini answers a bad key with 400. */
const BAD_KEY = /API_KEY_INVALID|api key (is )?(not valid|expired)|valid API key/i;
/** OpenRouter answers with 403 when its moderation flags the prompt. */
const MODERATED = /flagged|moderation/i;

export function excerpt(text: string): string {
  return clip(text.trim(), 500) || "(nothing)";
}

/** The provider's own words, where the body is the usual JSON. Gemini's OpenAI endpoint wraps that in a list. */
function complaintIn(body: string): string {
  try {
    const { message } = [JSON.parse(body)].flat()[0].error;
    return typeof message === "string" ? message : body;
  } catch {
    return body;
  }
}

/** The fault in a model API's answer that is no success. */
export function statusFault(server: Server, status: number, body: string, headers = new Headers()): ProviderFault {
  const message = `${server.name} answered ${status}: ${excerpt(complaintIn(body))}`;
  const fault = (fix: string, code?: string): ProviderFault => new ProviderFault(message, { fix, code });
  if (isQuotaExhausted(status, body)) return fault(QUOTA_FIX, "quota");
  if (status === 401 || (status === 403 && !MODERATED.test(body)) || (status === 400 && BAD_KEY.test(body))) {
    return fault(server.keyFix, "auth");
  }
  if (status === 408 || status === 429 || status >= 500) {
    const wait = retryAfterMs(headers, body);
    const busy = status === 429 || status === 529 || wait !== undefined || /overloaded|loading model/i.test(body);
    return new ProviderFault(message, {
      code: status === 429 ? "rate-limited" : "outage",
      fix: server.laterFix,
      transient: busy ? "busy" : "faulty",
      retryAfterMs: wait,
    });
  }
  if (status < 400 || status === 404 || status === 405) return fault(server.addressFix, "unreachable");
  return fault(server.requestFix);
}

const MODEL: Server = {
  name: "The model's provider",
  keyFix: "Check the key.",
  addressFix: "Check the model's name and the API's URL.",
  requestFix: "Check what the agent asks of its model.",
  laterFix: LATER_FIX,
};

/** The statuses that go with the error types of Anthropic's and OpenAI's streams. */
const STATUS_OF_TYPE: [RegExp, number][] = [
  [/rate_limit|too_many_requests/, 429],
  [/overloaded/, 529],
  [/authentication|invalid_api_key/, 401],
  [/invalid|context_length|too_large|policy/, 400],
];

/** The fault in an `error` that came inside a 200: gateways send those, and so does a stream that fails midway. */
export function reportedFault(error: unknown, server: Server = MODEL): ProviderFault {
  const { code, type } = Object(error);
  const named = STATUS_OF_TYPE.find(([pattern]) => pattern.test(`${code} ${type}`))?.[1];
  const status = /^[45]\d\d$/.test(String(code)) ? Number(code) : (named ?? 502);
  return statusFault(server, status, JSON.stringify({ error: typeof error === "string" ? { message: error } : error }));
}

/** Whether the connection was made, and then broke. */
export function wasDropped(cause: unknown): boolean {
  return /^(ECONNRESET|EPIPE|ConnectionClosed)$/.test(Object(cause).code);
}

/** The fault for a request that `fetch` rejected. */
export function connectionFault(
  server: Pick<Server, "name" | "addressFix">,
  url: string,
  cause: unknown,
): ProviderFault {
  if (wasDropped(cause)) return droppedFault(server, cause);
  const code = String(Object(cause).code ?? "");
  const why = /^(ConnectionRefused|ECONNREFUSED)$/.test(code) ? "the connection was refused." : messageOf(cause);
  const proxy = proxyVariable(url);
  const fix = /CERT|SIGNATURE|ISSUER/.test(code)
    ? "Its certificate is not trusted. Add the authority to the system's store, or name its file in NODE_EXTRA_CA_CERTS."
    : proxy
      ? `${proxy} is set. Check that proxy, or add the host to NO_PROXY. Otherwise: ${server.addressFix}`
      : server.addressFix;
  return new ProviderFault(`${server.name} cannot be reached: ${why}`, { code: "unreachable", fix, cause });
}

export function droppedFault({ name }: Pick<Server, "name">, cause?: unknown): ProviderFault {
  const options = { code: "outage", fix: "Run again once it has recovered.", transient: "faulty", cause } as const;
  return new ProviderFault(`${name} dropped the connection before it had answered.`, options);
}
