// Whether a sandbox may connect to an address. Nothing here touches a network.
import { BlockList, isIP } from "node:net";
import type { Rule } from "./setting.ts";

export interface Destination {
  /** A name or an address, as `hostOf` spells it. */
  host: string;
  port: number;
}

const familyOf = (address: string): "ipv4" | "ipv6" => (address.includes(":") ? "ipv6" : "ipv4");

/** Gives a test of whether an address lies in any of these ranges, each written `address/prefix`. */
function within(...ranges: string[]): (address: string) => boolean {
  const list = new BlockList();
  for (const [address = "", prefix] of ranges.map((range) => range.split("/")))
    list.addSubnet(address, Number(prefix), familyOf(address));
  return (address) => list.check(address, familyOf(address));
}

/** This machine under any name, and what a cloud serves its credentials on. */
const isLocal = within(
  ...["0.0.0.0/8", "127.0.0.0/8", "::/127", "169.254.0.0/16", "fe80::/10"],
  ...["168.63.129.16/32", "100.100.100.200/32", "fd00:ec2::/32"],
);
/** From IANA's registries of special-purpose addresses. */
const isSpecial = within(
  ...["10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "192.0.0.0/24", "192.0.2.0/24"],
  ...["192.88.99.0/24", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3"],
  ...["2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20"],
);
const isGlobalUnicast = within("2000::/3");

/** The IPv4 address that an IPv6 one stands for, by mapping or through NAT64. Any other is given back. */
function unwrap(address: string): string {
  if (!address.includes(":")) return address;
  const short = new URL(`http://[${address.replace(/%.*/, "")}]`).hostname.slice(1, -1);
  const wrapped = /^(?:::ffff:(?=\w+:\w+$)|64:ff9b::)(?:(?:(\w+):)?(\w+))?$/.exec(short);
  if (!wrapped) return short;
  const [high = 0, low = 0] = [wrapped[1], wrapped[2]].map((group) => Number.parseInt(group ?? "0", 16));
  return [high >> 8, high & 255, low >> 8, low & 255].join(".");
}

/** `own` holds this machine's addresses as ranges. */
export function kindOfAddress(given: string, own: readonly string[]): "local" | "private" | "public" {
  const address = unwrap(given);
  if (isLocal(address) || within(...own)(address)) return "local";
  return isSpecial(address) || (address.includes(":") && !isGlobalUnicast(address)) ? "private" : "public";
}

/** Whether some address could make the rule allow it. Where none could, its name is not even looked up. */
export function mayAllow(rule: Rule, { host, port }: Destination): boolean {
  if (rule.kind === "public") return true;
  if (rule.kind === "localhost" || (rule.port ?? port) !== port) return false;
  if (rule.kind === "name") return rule.name === host;
  return rule.kind === "range" || (!isIP(host) && host.endsWith(rule.suffix));
}

/**
 * `address` is what the destination resolves to. It is undefined for a name that only a company's proxy can resolve. A
 * name that is listed in full may lead anywhere, since the user vouches for it.
 */
export function allows(
  rule: Rule,
  destination: Destination,
  address: string | undefined,
  own: readonly string[],
): boolean {
  if (!mayAllow(rule, destination)) return false;
  if (rule.kind === "name") return true;
  if (address === undefined) {
    const isInternal = /^[^.]*$|\.(internal|local|lan|corp|localdomain|home\.arpa)$/.test(destination.host);
    return rule.kind === "suffix" || (rule.kind === "public" && !isInternal);
  }
  if (rule.kind === "range") {
    const plain = unwrap(address);
    return familyOf(plain) === familyOf(rule.address) && within(`${rule.address}/${rule.prefix}`)(plain);
  }
  const kind = kindOfAddress(address, own);
  return kind === "public" || (kind === "private" && rule.kind === "suffix");
}
