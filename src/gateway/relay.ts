// Passes one request to its provider, and the answer back as it comes, while keeping a copy.
import { UserError } from "../model/errors.ts";
import { connectionFault, droppedFault, type Server, statusFault } from "../providers/faults.ts";
import { request } from "../providers/http.ts";
import { bodyText, byteLimit } from "../providers/limit.ts";
import { clientHeaders, errorResponse } from "./endpoints.ts";
import { usageFrameFilter } from "./stream-usage.ts";

/** How long an answer is still read once nobody waits for it. Its usage comes last, and it is billed either way. */
export const DRAIN_MS = 5000;

export interface Outgoing {
  url: string;
  method: string;
  headers: Headers;
  body: string | undefined;
  /** The body to try first, which asks for a usage frame that the client must not see. */
  bodyWithUsage?: string;
  key: string | undefined;
  server: Server;
}

export interface Chunk {
  bytes: Buffer;
  /** Milliseconds since the request was sent. */
  atMs: number;
}

/** What came back. */
export interface Exchange {
  status?: number;
  contentType: string;
  /** A successful answer's body, as the provider sent it and as the client was sent it. */
  received: Chunk[];
  passedOn: Buffer[];
  fault?: UserError;
  /** The provider did no work, so nothing is billed. */
  free?: boolean;
  durationMs: number;
}

/** Servers that have refused `stream_options`. */
const refusingUsage = new Set<string>();

/** Gives the response for the client as soon as it begins, and the whole exchange when it has ended. Neither rejects. */
export function relay(
  outgoing: Outgoing,
  clientGone: AbortSignal,
  cutOff: AbortController,
): { response: Promise<Response>; ended: Promise<Exchange> } {
  const { url, method, headers, server, key } = outgoing;
  const { promise: response, resolve: respond } = Promise.withResolvers<Response>();
  const exchange: Exchange = { contentType: "", received: [], passedOn: [], durationMs: 0 };
  const start = performance.now();
  let client: ReadableStreamDefaultController<Uint8Array> | undefined;
  let draining: Timer | undefined;

  function hungUp(): void {
    client = undefined;
    draining ??= setTimeout(() => cutOff.abort(), DRAIN_MS);
  }

  async function send(withUsage: boolean): Promise<void> {
    const body = withUsage ? outgoing.bodyWithUsage : outgoing.body;
    const answer = await request(url, { method, headers, body, signal: cutOff.signal });
    exchange.status = answer.status;
    if (answer.ok) return passOn(answer, withUsage);
    const text = await bodyText(answer, `The answer of ${server.name}`);
    if (withUsage && answer.status < 500 && /stream_options|include_usage/.test(text)) {
      refusingUsage.add(url);
      return send(false);
    }
    // A provider may quote the key that it refuses.
    const safe = key ? text.replaceAll(key, "[the key]") : text;
    const fault = statusFault(server, answer.status, safe, answer.headers);
    Object.assign(exchange, { fault, free: true });
    const redirected = answer.status < 400;
    respond(
      redirected
        ? errorResponse(502, fault.message)
        : new Response(safe, { status: answer.status, headers: clientHeaders(answer.headers) }),
    );
  }

  async function passOn(answer: Response, withUsage: boolean): Promise<void> {
    exchange.contentType = answer.headers.get("content-type") ?? "";
    const filter = withUsage && isEventStream(exchange.contentType) ? usageFrameFilter() : undefined;
    const stream = new ReadableStream<Uint8Array>({
      start(controller) {
        if (!draining) client = controller;
      },
      cancel: hungUp,
    });
    respond(new Response(stream, { status: answer.status, headers: clientHeaders(answer.headers) }));
    function write(bytes: Buffer | undefined): void {
      if (!bytes?.length) return;
      client?.enqueue(bytes);
      exchange.passedOn.push(bytes);
    }
    const count = byteLimit(`The answer of ${server.name}`);
    for await (const chunk of answer.body ?? []) {
      count(chunk);
      const bytes = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length);
      write(filter ? filter(bytes) : bytes);
      exchange.received.push({ bytes, atMs: performance.now() - start });
    }
    write(filter?.());
    client?.close();
  }

  function failed(error: unknown): void {
    if (cutOff.signal.aborted)
      exchange.fault = new UserError("The call was cut off, since nothing waited for it any more.");
    else if (error instanceof UserError) exchange.fault = error;
    else exchange.fault = exchange.status ? droppedFault(server, error) : connectionFault(server, url, error);
    exchange.free = exchange.fault.code === "unreachable";
    respond(errorResponse(502, exchange.fault.message));
    // A client must see that the answer broke off, and not take what it has for the whole.
    client?.error();
  }

  clientGone.addEventListener("abort", hungUp);
  const ended = send(outgoing.bodyWithUsage !== undefined && !refusingUsage.has(url))
    .catch(failed)
    .then(() => {
      clientGone.removeEventListener("abort", hungUp);
      clearTimeout(draining);
      return Object.assign(exchange, { durationMs: performance.now() - start });
    });
  return { response, ended };
}

export function isEventStream(contentType: string): boolean {
  return contentType.includes("text/event-stream");
}
