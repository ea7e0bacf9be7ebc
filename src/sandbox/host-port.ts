import { machineOf } from "./api.ts";
import { hostOf, isLoopback, portOf } from "./network/setting.ts";
import type { Sandbox } from "./sandbox.ts";

/** Undefined for a URL that is not on this machine's loopback. */
export function loopbackAddress(url: string): { hostname: string; port: number } | undefined {
  const target = URL.parse(url);
  return target && isLoopback(hostOf(target)) ? { hostname: hostOf(target), port: portOf(target) } : undefined;
}

/**
 * Lets a sandbox reach the server at `url`, whatever its `network` says, and gives the URL to use inside. One on the
 * host's loopback gets a port of the sandbox's own, and any other is given back as it is.
 */
export async function reachHost(sandbox: Sandbox, url: string): Promise<string> {
  const { network, reach } = machineOf(sandbox);
  const target = URL.parse(url);
  if (!target || reach === "host") return url;
  const [host, port] = [hostOf(target), portOf(target)];
  if (!isLoopback(host)) {
    await network.admit({ host, port });
    return url;
  }
  const inside = `${host === "localhost" ? host : "127.0.0.1"}:${await network.forward(host, port)}`;
  return url.replace(/(?<=\/\/(?:[^/?#]*@)?)[^/?#@]+(?=[/?#]|$)/, inside);
}
