// What users write in a provider's `network`, and how it is read.

import * as z from "zod";
import { strict } from "../../model/parse.ts";
import { isTable } from "../../text/json.ts";

/**
 * What a sandbox may reach besides its model. `true`, the default, is the public internet and nothing on this machine
 * or a private range. `false` is nothing. `"host"` shares this machine's own network, and its ports.
 *
 * @example
 * localSandbox({ network: { allow: ["public", "registry.example.com", "localhost:5432"] } });
 */
export type NetworkSetting = boolean | "host" | { allow: readonly string[] };

/** One entry of `allow`. Without a `port` it holds for all. */
export type Rule =
  | { kind: "public" }
  | { kind: "localhost"; port: number }
  | { kind: "name"; name: string; port?: number }
  /** `suffix` starts with a dot. */
  | { kind: "suffix"; suffix: string; port?: number }
  | { kind: "range"; address: string; prefix: number; port?: number };

/** A host as URLs have it, so that each has one spelling: in lower case, and an address with no brackets or leading zeros. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$|\.$/g, "");
}

export function portOf(url: URL): number {
  return Number(url.port || (/^(https|wss):/.test(url.protocol) ? 443 : 80));
}

export const isLoopback = (host: string): boolean => /^((.+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|::1?)$/.test(host);

export const withPort = (host: string, port: number): string => `${host.includes(":") ? `[${host}]` : host}:${port}`;

/** Undefined for text that is not an entry. */
export function ruleOf(entry: string): Rule | undefined {
  if (entry === "public") return { kind: "public" };
  const bracketed = entry.replace(/^[\da-f]*:[\da-f]*:[\da-f:.]*/i, "[$&]");
  const [, star, text = "", port, prefix] =
    /^(\*\.)?([\p{L}\p{N}_.-]+|\[[\da-f:.]+\])(?::(\d{1,5})|\/(\d{1,3}))?$/iu.exec(bracketed) ?? [];
  const url = URL.parse(`http://${text}`);
  if (!url || Number(port) === 0 || Number(port) > 65535) return undefined;
  const host = hostOf(url);
  const ports = port === undefined ? {} : { port: Number(port) };
  if (isLoopback(host) && !prefix) return port && !star ? { kind: "localhost", port: Number(port) } : undefined;
  const bits = host.includes(":") ? 128 : /^[\d.]+$/.test(host) ? 32 : undefined;
  if (!bits) {
    if (prefix || host === "") return undefined;
    return star ? { kind: "suffix", suffix: `.${host}`, ...ports } : { kind: "name", name: host, ...ports };
  }
  // A URL would read "5432" or "10.1" as an address.
  if (star || Number(prefix) > bits || (bits === 32 && host !== text)) return undefined;
  return { kind: "range", address: host, prefix: Number(prefix ?? bits), ...ports };
}

const FORMS = '"public", "example.com", "*.example.com", "db.internal:5432", "10.0.0.0/8" or "localhost:5432"';
const listSchema = strict({
  allow: z.array(
    z.string().refine(ruleOf, { error: ({ input }) => `${JSON.stringify(input)} is not of the form ${FORMS}` }),
  ),
});

/** `true` is read as nothing said. A union would hide which entry of a list is wrong. */
export const networkField = z
  .unknown()
  .transform((value, context): Exclude<NetworkSetting, true> | undefined => {
    if (value === undefined || value === true) return undefined;
    if (value === false || value === "host") return value;
    const list = isTable(value) ? listSchema.safeParse(value) : undefined;
    if (list?.success) return list.data;
    const { message = 'expected false, "host" or { allow: […] }', path = [] } = list?.error.issues[0] ?? {};
    context.addIssue({ code: "custom", message, path });
  })
  .optional();

/** The settings that bind one sandbox. A connection must be allowed by both. */
export interface Networks {
  /** What its own provider says, which is the eval's where an eval and an experiment each have one. */
  own?: Exclude<NetworkSetting, true>;
  experiment?: Exclude<NetworkSetting, true>;
}

/** The `allow` lists that a connection must pass. There is none where the host's network is shared. */
export function listsOf({ own, experiment }: Networks): (readonly string[])[] {
  if (own === undefined && experiment === undefined) return [["public"]];
  return [own, experiment].flatMap((setting) =>
    setting === undefined || setting === "host" ? [] : [setting ? setting.allow : []],
  );
}

/** What a provider is asked for. `listed` is anything between nothing at all and exactly the public internet. */
export type NetworkMode = "host" | "public" | "listed" | "none";

export function modeOf(networks: Networks): NetworkMode {
  const lists = listsOf(networks);
  if (lists.length === 0) return "host";
  if (lists.some((list) => list.length === 0)) return "none";
  return lists.every((list) => list.every((entry) => entry === "public")) ? "public" : "listed";
}
