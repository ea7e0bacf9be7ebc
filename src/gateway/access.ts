// The executor's side: where an agent's calls should go, and what its program is told.
import type { Agent } from "../agents/agent.ts";
import type { GatewayAccess, GatewayOptions } from "../model/gateway.ts";
import type { Price } from "../model/usage.ts";
import type { Grant, Route, Upstream, Vendor } from "../protocol/calls/gateway.ts";
import { proxyVariable } from "../providers/http.ts";
import { VENDORS } from "../providers/vendors.ts";
import { registerSecret } from "../secrets/mask.ts";

/** Our own origins. Once `ctx.gateway.env` is put into `process.env`, that no longer says where the providers are. */
const ownOrigins = new Set<string | undefined>();
const lastSeen = new Map<Vendor, Upstream>();

/** Undefined for a coding agent whose sign-in the gateway cannot carry. */
export async function routeOf(
  agent: Agent,
  model: string | undefined,
  pricing: Record<string, Price> | undefined,
): Promise<Route | undefined> {
  const options = typeof agent.gateway === "object" ? agent.gateway : {};
  const { reuse = false, port, token } = options;
  const upstreams = agent.upstreams
    ? await agent.upstreams(model)
    : Object.fromEntries((Object.keys(VENDORS) as Vendor[]).map((vendor) => [vendor, upstreamOf(vendor, options)]));
  return upstreams && { upstreams, reuse, pricing, fixed: port && token ? { port, token } : undefined };
}

function upstreamOf(vendor: Vendor, { upstream, apiKeyEnv }: GatewayOptions): Upstream {
  const { keys, baseUrls, defaultUrl } = VENDORS[vendor];
  const { env } = process;
  const set = (names: string[]): string | undefined => names.find((name) => env[name]?.trim());
  const hostUrl = env[set(baseUrls) ?? ""];
  const earlier = lastSeen.get(vendor);
  if (earlier && ownOrigins.has(URL.parse(hostUrl ?? "")?.origin)) return earlier;
  const baseUrl = upstream ?? hostUrl ?? defaultUrl;
  // A key from the environment goes only to its own endpoint.
  const keyEnv = apiKeyEnv ?? (baseUrl === (hostUrl ?? defaultUrl) ? (set(keys) ?? keys[0]) : undefined);
  const key = env[keyEnv ?? ""]?.trim() || undefined;
  if (keyEnv) registerSecret(keyEnv, key);
  const found = {
    baseUrl,
    key,
    keyEnv,
    bearer: keyEnv === "ANTHROPIC_AUTH_TOKEN",
    needsKey: apiKeyEnv !== undefined || baseUrl === defaultUrl,
  };
  lastSeen.set(vendor, found);
  return found;
}

export function accessOf({ origin, token }: Grant, route: Route, traceparent?: string): GatewayAccess {
  ownOrigins.add(origin);
  const env: Record<string, string> = {};
  for (const [vendor, { keys, baseUrls, path }] of Object.entries(VENDORS)) {
    for (const name of baseUrls) env[name] = origin + path;
    // Every variable that holds a real key is covered, since a child process inherits them.
    const holding = [keys[0], ...keys.filter((name) => process.env[name]), route.upstreams[vendor as Vendor]?.keyEnv];
    for (const name of holding) if (name) env[name] = token;
  }
  // Python's clients would send even a request for loopback to the host's proxy.
  const { no_proxy, NO_PROXY } = process.env;
  if (proxyVariable("http://") && no_proxy !== "*" && NO_PROXY !== "*") {
    env.no_proxy = env.NO_PROXY = [no_proxy ?? NO_PROXY, "127.0.0.1"].filter(Boolean).join(",");
  }
  return { env, url: origin, token, headers: traceparent ? { traceparent } : {} };
}

/** Access for a hook. Its token can make turns wait for each other, so `onUse` tells whether it was handed to anything. */
export function watchedAccess(access: GatewayAccess, onUse: () => void): GatewayAccess {
  const using = <Value>(value: Value): Value => {
    onUse();
    return value;
  };
  return {
    url: access.url,
    headers: {},
    get env() {
      return using(access.env);
    },
    get token() {
      return using(access.token);
    },
  };
}
