// Turns an HTTP request into the one to send on, or says why there can be none.
import { UserError } from "../model/errors.ts";
import type { RequestBody } from "../model/packed-request.ts";
import type { Route, Upstream } from "../protocol/calls/gateway.ts";
import { LATER_FIX } from "../providers/faults.ts";
import { bodyText } from "../providers/limit.ts";
import { parseKeepingDigits } from "../text/long-integers.ts";
import { type Endpoint, upstreamHeaders, upstreamUrl } from "./endpoints.ts";
import type { Outgoing } from "./relay.ts";
import { askingForUsage } from "./stream-usage.ts";

export async function readBody(request: Request): Promise<{ text: string | undefined; body: RequestBody }> {
  if (request.method === "GET") return { text: undefined, body: {} };
  const text = await bodyText(request, "A request to the model");
  try {
    const body = parseKeepingDigits(text);
    if (typeof body === "object" && body !== null && !Array.isArray(body)) return { text, body: body as RequestBody };
  } catch {}
  throw new UserError("The body of a model call must be a JSON object, and not compressed.");
}

export function outgoingOf(
  request: Request,
  asked: URL,
  { vendor, format }: Endpoint,
  route: Route,
  { text, body }: Awaited<ReturnType<typeof readBody>>,
): { outgoing: Outgoing; missingKey: UserError | undefined } {
  const upstream = route.upstreams[vendor];
  if (!upstream) throw new UserError(`This agent has no endpoint that serves ${asked.pathname}.`);
  const url = upstreamUrl(upstream, vendor, asked);
  const { key, keyEnv } = upstream;
  const server = {
    name: `The model at ${url.origin}${url.pathname}`,
    keyFix: key
      ? `Check the key${keyEnv ? ` in ${keyEnv}` : ""}.`
      : "Check the key: none was sent. A key from the environment goes only to the base URL that is set beside it.",
    addressFix: "Start that server, or check its URL and the model's name.",
    requestFix: "Check what the agent asks of its model.",
    laterFix: LATER_FIX,
  };
  const headers = upstreamHeaders(request.headers, upstream, vendor);
  const bodyWithUsage = text && format?.name === "chat-completions" ? askingForUsage(text, body) : undefined;
  return {
    outgoing: { url: url.href, method: request.method, headers, body: text, bodyWithUsage, key, server },
    missingKey: missingKey(upstream),
  };
}

function missingKey({ key, keyEnv, needsKey }: Upstream): UserError | undefined {
  if (key || !needsKey) return undefined;
  return new UserError(`The agent called its model, and ${keyEnv} is not set.`, {
    code: "missing-env",
    fix: `Export it, or add a line ${keyEnv}=… to the .env file in the project root.`,
  });
}
