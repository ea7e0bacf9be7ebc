// The only requests that a token is good for. A key can also manage files, batches and an account, and those stay shut.
import type { Upstream, Vendor } from "../protocol/calls/gateway.ts";
import { anthropic } from "./formats/anthropic.ts";
import { chatCompletions } from "./formats/chat-completions.ts";
import { embeddings } from "./formats/embeddings.ts";
import type { WireFormat } from "./formats/format.ts";
import { gemini } from "./formats/gemini.ts";
import { responses } from "./formats/responses.ts";

export interface Endpoint {
  vendor: Vendor;
  /** Absent for a free request, such as counting tokens, which is passed on and not journalled. */
  format?: WireFormat;
  /** Gemini names it in the path. */
  model?: string;
}

const geminiPath = (methods: string): RegExp => new RegExp(`^/v1(?:beta|alpha)?/models/([\\w.-]+):(?:${methods})$`);

const POSTS: [RegExp, Vendor, WireFormat?][] = [
  [/^\/v1\/chat\/completions$/, "openai", chatCompletions],
  [/^\/v1\/responses(?:\/compact)?$/, "openai", responses],
  [/^\/v1\/embeddings$/, "openai", embeddings],
  [/^\/v1\/(?:moderations|responses\/input_tokens)$/, "openai"],
  [/^\/v1\/messages$/, "anthropic", anthropic],
  [/^\/v1\/messages\/count_tokens$/, "anthropic"],
  [geminiPath("generateContent|streamGenerateContent"), "gemini", gemini],
  [geminiPath("embedContent|batchEmbedContents"), "gemini", embeddings],
  [geminiPath("countTokens"), "gemini"],
];

export function endpointOf(method: string, path: string, headers: Headers): Endpoint | undefined {
  if (method === "GET" && /^\/v1(beta)?\/models(\/[\w.-]+)?$/.test(path)) {
    return {
      vendor: path.startsWith("/v1beta") ? "gemini" : headers.has("anthropic-version") ? "anthropic" : "openai",
    };
  }
  for (const [pattern, vendor, format] of method === "POST" ? POSTS : []) {
    const match = pattern.exec(path);
    if (match) return { vendor, format, model: match[1] };
  }
  return undefined;
}

/** OpenAI's base URLs end with the API's version. The others' may, and the request's own version is then used. */
export function upstreamUrl({ baseUrl }: Upstream, vendor: Vendor, asked: URL): URL {
  const url = new URL(baseUrl);
  const root = url.pathname.replace(/\/$/, "");
  url.pathname =
    vendor === "openai"
      ? root + asked.pathname.slice("/v1".length)
      : root.replace(/\/v1(beta|alpha)?$/, "") + asked.pathname;
  for (const [name, value] of asked.searchParams) if (name !== "key") url.searchParams.set(name, value);
  return url;
}

const KEY_HEADERS = ["authorization", "x-api-key", "x-goog-api-key", "api-key"];
const HOP_HEADERS = ["connection", "keep-alive", "transfer-encoding", "content-length", "upgrade", "te", "trailer"];
const NOT_SENT = [
  ...KEY_HEADERS,
  ...HOP_HEADERS,
  "host",
  "accept-encoding",
  "expect",
  "proxy-authorization",
  "proxy-connection",
];
const NOT_RETURNED = [...HOP_HEADERS, "content-encoding", "set-cookie", "alt-svc", "date"];

/** Whatever a request offers as its key, in any vendor's way. */
export function offeredTokens(headers: Headers, url: URL): string[] {
  const offered = [
    ...KEY_HEADERS.map((name) => headers.get(name)?.replace(/^Bearer\s+/i, "")),
    url.searchParams.get("key"),
  ];
  return offered.filter((token) => typeof token === "string");
}

/** The request's own headers, with the real key in place of the token. */
export function upstreamHeaders(asked: Headers, { key, bearer }: Upstream, vendor: Vendor): Headers {
  const headers = without(asked, NOT_SENT);
  if (!key) return headers;
  if (bearer || vendor === "openai") headers.set("authorization", `Bearer ${key}`);
  else headers.set(vendor === "anthropic" ? "x-api-key" : "x-goog-api-key", key);
  return headers;
}

export function clientHeaders(answered: Headers): Headers {
  return without(answered, NOT_RETURNED);
}

function without(headers: Headers, names: string[]): Headers {
  const kept = new Headers(headers);
  for (const name of names) kept.delete(name);
  return kept;
}

/** An error of the gateway's own, in a shape that all three vendors' clients show. */
export function errorResponse(status: number, message: string): Response {
  const body = { type: "error", error: { type: "niceeval_gateway", code: status, message: `niceeval: ${message}` } };
  return Response.json(body, { status, headers: status < 500 ? { "x-should-retry": "false" } : {} });
}
