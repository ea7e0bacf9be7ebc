import { ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import { messageOf, UserError } from "../model/errors.ts";
import { clip, mask, registerHeaderSecrets } from "../secrets/mask.ts";
import { plural } from "../text/format.ts";
import { attemptTrace, type ExportSpan, type TracedAttempt } from "./attempt-trace.ts";
import { PROTOBUF } from "./otlp.ts";

export type { TracedAttempt };

const SPANS_A_REQUEST = 512;
/** Collectors commonly refuse more than 4 MiB. */
const BYTES_A_REQUEST = 3 * 2 ** 20;
const RETRYABLE = new Set([429, 502, 503, 504]);
const TRIES = 5;
const TIMEOUT_MS = 30_000;

/** Sends stored attempts to an OTLP/HTTP backend, one trace each. */
export async function exportOtlp(
  url: string,
  attempts: Iterable<TracedAttempt>,
): Promise<{ attempts: number; spans: number }> {
  const endpoint = tracesUrl(url);
  const headers = exportHeaders(process.env);
  const sent = { attempts: 0, spans: 0 };

  async function send(spans: ExportSpan[]): Promise<void> {
    const body = ProtobufTraceSerializer.serializeRequest(spans) ?? new Uint8Array();
    if (spans.length > SPANS_A_REQUEST || (spans.length > 1 && body.length > BYTES_A_REQUEST)) {
      await send(spans.slice(0, spans.length >> 1));
      await send(spans.slice(spans.length >> 1));
      return;
    }
    const fault = await post(endpoint, headers, body);
    if (fault) {
      throw new UserError(`${endpoint} ${fault.what}. ${plural(sent.spans, "span")} had been sent.`, {
        fix: fault.fix,
      });
    }
    sent.spans += spans.length;
  }

  let waiting: ExportSpan[] = [];
  for (const attempt of attempts) {
    const trace = attemptTrace(attempt);
    if (waiting.length > 0 && waiting.length + trace.length > SPANS_A_REQUEST) await send(waiting.splice(0));
    waiting = waiting.concat(trace);
    sent.attempts++;
  }
  if (waiting.length > 0) await send(waiting);
  return sent;
}

/** A URL with no path is a collector's base; any other is used as it is. */
function tracesUrl(text: string): string {
  const url = URL.parse(text);
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw new UserError(`--otlp needs an http or https URL, not "${text}".`, {
      fix: "For a local collector: niceeval export --otlp http://localhost:4318",
    });
  }
  if (url.pathname === "/") url.pathname = "/v1/traces";
  return url.href;
}

/** The variables hold `name=value` pairs between commas, with the values percent-encoded. */
function exportHeaders(env: Record<string, string | undefined>): Headers {
  const variable = env.OTEL_EXPORTER_OTLP_TRACES_HEADERS
    ? "OTEL_EXPORTER_OTLP_TRACES_HEADERS"
    : "OTEL_EXPORTER_OTLP_HEADERS";
  const headers = new Headers();
  for (const [index, pair] of (env[variable] ?? "").split(",").entries()) {
    if (!pair.trim()) continue;
    const [, name = "", value = ""] = /^([^=]*)=(.*)$/s.exec(pair) ?? [];
    try {
      headers.set(name.trim(), decodeURIComponent(value.trim()));
    } catch {
      // The entry is not quoted: it is likely to hold a key.
      throw new UserError(`Entry ${index + 1} of ${variable} is not a header.`, {
        fix: `Write name=value pairs between commas, percent-encoded: ${variable}="authorization=Bearer%20KEY"`,
      });
    }
  }
  registerHeaderSecrets(headers.toJSON());
  headers.set("content-type", PROTOBUF);
  return headers;
}

interface Fault {
  what: string;
  fix: string;
}

async function post(endpoint: string, headers: Headers, body: Uint8Array, tries = 1): Promise<Fault | undefined> {
  let response: Response;
  let answer: Uint8Array;
  try {
    // A redirect is not followed, since it would carry the headers to another host.
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    response = await fetch(endpoint, { method: "POST", headers, body, redirect: "manual", signal });
    answer = await response.bytes();
  } catch (error) {
    return { what: `could not be reached: ${messageOf(error)}`, fix: "Check the URL, and that the backend is up." };
  }
  const { status } = response;
  if (RETRYABLE.has(status) && tries < TRIES) {
    const seconds = Number(response.headers.get("retry-after") ?? Number.NaN);
    await Bun.sleep(Math.min(seconds >= 0 ? seconds * 1000 : 250 * 2 ** tries, TIMEOUT_MS));
    return post(endpoint, headers, body, tries + 1);
  }
  const fix =
    status === 401 || status === 403
      ? 'Give it its key: OTEL_EXPORTER_OTLP_HEADERS="authorization=Bearer%20KEY"'
      : "Check that the URL is the backend's OTLP/HTTP traces endpoint, which usually ends in /v1/traces.";
  const type = response.headers.get("content-type") ?? "";
  if (!response.ok) return { what: `answered ${status} ${printable(new TextDecoder().decode(answer))}`.trim(), fix };
  if (type.startsWith("text/html")) return { what: "answered with a web page", fix };
  const rejected = type.startsWith(PROTOBUF) ? rejection(answer) : undefined;
  return rejected ? { what: rejected, fix: "Look in the backend's own log, then export again." } : undefined;
}

function rejection(answer: Uint8Array): string | undefined {
  try {
    const { rejectedSpans, errorMessage = "" } =
      ProtobufTraceSerializer.deserializeResponse(answer).partialSuccess ?? {};
    return rejectedSpans ? `rejected ${plural(rejectedSpans, "span")}: ${printable(errorMessage)}` : undefined;
  } catch {
    return "gave an answer that is not OTLP";
  }
}

const printable = (text: string): string =>
  clip(mask(text), 300)
    .replace(/[\p{Cc}\s\ufffd]+/gu, " ")
    .trim();
