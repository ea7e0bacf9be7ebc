const LOOPBACK = /^https?:\/\/([^/@]*@)?(localhost|127(\.\d+){3}|\[::1\]|0\.0\.0\.0)(:\d+)?([/?]|$)/i;

let trustingSystem: Promise<Bun.FetchSession> | undefined;

/** A company's own certificate authority is in the system's store, and not among those that Bun carries. */
async function sessionTrustingSystem(): Promise<Bun.FetchSession> {
  const { getCACertificates } = await import("node:tls");
  return new Bun.FetchSession({ tls: { ca: [...getCACertificates("default"), ...getCACertificates("system")] } });
}

export function isLoopback(url: string): boolean {
  return LOOPBACK.test(url);
}

/**
 * Makes every request to an application or a model. It honours the host's proxy, except on loopback, and its
 * certificates. Only `init.signal` limits the wait. No redirect is followed, since that would take keys to another host.
 */
export function request(url: string, init: RequestInit): Promise<Response> {
  const options = { ...init, redirect: "manual", timeout: false, proxy: isLoopback(url) ? false : undefined } as const;
  if (!/^https:/i.test(url)) return fetch(url, options);
  trustingSystem ??= sessionTrustingSystem();
  return trustingSystem.then((session) => fetch(url, { ...options, session }));
}

/** Whether requests to this URL go through a proxy that the environment names, and in which variable. */
export function proxyVariable(url: string): string | undefined {
  if (isLoopback(url)) return undefined;
  const own = /^https:/i.test(url) ? "HTTPS_PROXY" : "HTTP_PROXY";
  return [own.toLowerCase(), own, "all_proxy", "ALL_PROXY"].find((name) => process.env[name]);
}
