// The host's half of a sandbox's connection: look the name up once, decide on the addresses, and connect to one of them.
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { connect, isIP, type Socket } from "node:net";
import { networkInterfaces } from "node:os";
import type { Duplex } from "node:stream";
import { withDeadline } from "../../platform/deadline.ts";
import { hostCertificates } from "./certificates.ts";
import { allows, type Destination, mayAllow } from "./policy.ts";
import { hostOf, portOf, type Rule, ruleOf } from "./setting.ts";

const CONNECT_LIMIT_MS = 10_000;

/** A connection must pass every list, and passes one by any of its rules. */
export type Policy = readonly (readonly Rule[])[];

/** How an allowed destination is reached: at one of `addresses`, or through the company's proxy. */
export interface Route {
  addresses: string[];
  proxy: URL | undefined;
}

/** Undefined when the policy refuses it. It throws when a name that might be allowed cannot be resolved. */
export async function routeTo(destination: Destination, tunnel: boolean, policy: Policy): Promise<Route | undefined> {
  if (!policy.every((rules) => rules.some((rule) => mayAllow(rule, destination)))) return undefined;
  const proxy = companyProxy(destination, tunnel, process.env);
  const own = ownRanges();
  const allowed = (address: string | undefined): boolean =>
    policy.every((rules) => rules.some((rule) => allows(rule, destination, address, own)));
  let found: string[];
  try {
    found = await addressesOf(destination.host);
  } catch (error) {
    if (!allowed(undefined)) return undefined;
    // Many companies resolve outside names only at their proxy.
    if (proxy) return { addresses: [], proxy };
    throw error;
  }
  const addresses = found.filter(allowed);
  // A proxy is given the name, and may choose any of its addresses.
  return addresses.length >= (proxy ? found.length : 1) ? { addresses, proxy } : undefined;
}

async function addressesOf(host: string): Promise<string[]> {
  if (isIP(host)) return [host];
  const found = await lookup(host, { all: true });
  return found.toSorted((a, b) => a.family - b.family).map(({ address }) => address);
}

/** With IPv6 a home or office network has public addresses too, so there the whole link counts as this machine's. */
function ownRanges(): string[] {
  return Object.values(networkInterfaces())
    .flatMap((list) => list ?? [])
    .map(({ address, family, cidr }) => (family === "IPv4" ? `${address}/32` : (cidr ?? `${address}/128`)));
}

/** The proxy that the host's variables name for this destination. */
export function companyProxy(destination: Destination, tunnel: boolean, env: NodeJS.ProcessEnv): URL | undefined {
  const variable = (name: string): string => env[name] || env[name.toUpperCase()] || "";
  const proxy = variable(tunnel ? "https_proxy" : "http_proxy") || variable("all_proxy");
  const exempts = (entry: string): boolean => {
    const bare = entry.replace(/^\*?\./, "");
    const address = isIP(destination.host) ? destination.host : undefined;
    const rules = [ruleOf(bare), ruleOf(`*.${bare}`)].filter((rule) => rule && rule.kind !== "public") as Rule[];
    return entry === "*" || rules.some((rule) => allows(rule, destination, address, []));
  };
  if (
    !proxy ||
    variable("no_proxy")
      .split(/[\s,]+/)
      .some(exempts)
  )
    return undefined;
  const url = URL.parse(proxy.includes("://") ? proxy : `http://${proxy}`);
  if (url && /^https?:$/.test(url.protocol)) return url;
  throw new Error("the proxy that the host's variables name is not an http:// or https:// address");
}

/** Connects to the first of these hosts that answers. */
export async function connectToAny(hosts: readonly string[], port: number): Promise<Socket> {
  let fault: unknown;
  for (const host of hosts) {
    try {
      return await established(connect({ host, port, allowHalfOpen: true, noDelay: true }), "connect");
    } catch (error) {
      fault ??= error;
    }
  }
  throw fault;
}

export async function connectToProxy(proxy: URL): Promise<Duplex> {
  const socket = await connectToAny([hostOf(proxy)], portOf(proxy));
  return proxy.protocol === "http:" ? socket : secure(socket, hostOf(proxy));
}

/** Starts TLS on a connection, and checks that the far end is `host`. */
export async function secure(socket: Duplex, host: string): Promise<Duplex> {
  const tls = await import("node:tls");
  const ca = await hostCertificates();
  return established(tls.connect({ socket, host, ca, servername: isIP(host) ? undefined : host }), "secureConnect");
}

async function established(socket: Socket, event: string): Promise<Socket> {
  await withDeadline(once(socket, event), CONNECT_LIMIT_MS, () => {
    socket.destroy();
    throw new Error("the connection timed out");
  });
  return socket.on("error", () => {});
}
