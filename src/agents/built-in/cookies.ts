// Each conversation keeps the cookies that its server sets, as one browser would. An agent has one origin, so their
// domains and paths are not looked at.
import type { AgentSession } from "../agent.ts";

const jars = new WeakMap<AgentSession, Map<string, string>>();

export function keepCookies(response: Headers, session: AgentSession): void {
  for (const line of response.getSetCookie()) {
    // The value goes back exactly as it came, which a parsed one would not.
    const [, name, value = ""] = /^\s*([^=;\s]+)=([^;]*)/.exec(line) ?? [];
    if (!name) continue;
    const jar = jars.getOrInsertComputed(session, () => new Map());
    if (Bun.Cookie.parse(line.replace(/^[^;]*/, "name=value")).isExpired()) jar.delete(name);
    else jar.set(name, value);
  }
}

export function addCookies(request: Headers, session: AgentSession): void {
  const pairs = Array.from(jars.get(session) ?? [], ([name, value]) => `${name}=${value}`);
  if (pairs.length > 0) request.set("cookie", [...pairs, request.get("cookie")].filter(Boolean).join("; "));
}

export function hasCookies(session: AgentSession): boolean {
  return jars.has(session);
}
