// A company that inspects TLS has its own certificate authority, which a sandbox must trust as the host does.
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import { contentHash } from "../../model/hash.ts";
import type { Machine } from "../driver.ts";
import { createWhole, toolsFolder } from "../folders.ts";
import { shareWith } from "../share.ts";
import { BUNDLE_VARIABLES } from "./variables.ts";

/** Where Debian's and Red Hat's administrators add one. */
const ADDED = ["/usr/local/share/ca-certificates", "/etc/pki/ca-trust/source/anchors"];
const FILE_LIMIT = 16 * 2 ** 20;

/** Only certificates are taken, since such a file may also hold a private key. Each is given as its base64. */
function certificatesIn(text: string): string[] {
  const found = text.matchAll(/-----BEGIN CERTIFICATE-----([\w\s+/=]+)-----END/g);
  return [...found].map(([, body = ""]) => body.replace(/\s/g, ""));
}

const asPem = (certificates: Iterable<string>): string =>
  [...certificates]
    .map((body) => `-----BEGIN CERTIFICATE-----\n${body.replace(/.{1,64}/g, "$&\n")}-----END CERTIFICATE-----\n`)
    .join("");

function readCertificates(path: string): string[] {
  try {
    const stats = statSync(path);
    return stats.isFile() && stats.size <= FILE_LIMIT ? certificatesIn(readFileSync(path, "latin1")) : [];
  } catch {
    // The host's own tools cannot use it either.
    return [];
  }
}

/** A folder of the files that tools inside are pointed at. Undefined when the host trusts nothing unusual. */
async function writeBundle(): Promise<string | undefined> {
  const files = new Set([
    ...[...BUNDLE_VARIABLES, "NODE_EXTRA_CA_CERTS"].flatMap((name) => process.env[name] || []),
    ...ADDED.filter(existsSync).flatMap((folder) =>
      readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => join(folder, name)),
    ),
  ]);
  const trusted = new Set([...files].flatMap(readCertificates));
  if (trusted.size === 0) return undefined;
  const folder = join(toolsFolder(), "certificates", `c${contentHash(Bun.version + [...trusted].join())}`);
  if (existsSync(folder)) return folder;
  const usual = new Set((await import("node:tls")).rootCertificates.flatMap(certificatesIn));
  await createWhole(folder, async (draft) => {
    mkdirSync(draft);
    writeFileSync(join(draft, "all.pem"), asPem(usual.union(trusted)));
    writeFileSync(join(draft, "extra.pem"), asPem(trusted.difference(usual)));
  });
  return folder;
}

let bundle: Promise<string | undefined> | undefined;

function bundleFolder(): Promise<string | undefined> {
  bundle ??= writeBundle();
  return bundle;
}

/** All that the host trusts, if that is more than usual. */
export async function hostCertificates(): Promise<string | undefined> {
  const folder = await bundleFolder();
  return folder && Bun.file(join(folder, "all.pem")).text();
}

const byMount = new Map<string | undefined, Promise<Record<string, string>>>();

/** Puts the host's certificates inside, and gives the variables that make programs use them. */
export function certificateVariables(machine: Machine): Promise<Record<string, string>> {
  return machine.sharesFiles ? byMount.getOrInsertComputed(machine.toolsDir, () => share(machine)) : share(machine);
}

async function share(machine: Machine): Promise<Record<string, string>> {
  const folder = await bundleFolder();
  if (!folder) return {};
  const inside = await shareWith(machine, folder);
  const all = posix.join(inside, "all.pem");
  // apt reads no such variable, only a file of settings, and that must hold the path as this provider has it.
  const apt = join(toolsFolder(), "certificates", `apt-${contentHash(all)}`);
  if (!existsSync(apt)) await createWhole(apt, (draft) => Bun.write(draft, `Acquire::https::CaInfo "${all}";\n`));
  return {
    ...Object.fromEntries(BUNDLE_VARIABLES.map((name) => [name, all])),
    NODE_EXTRA_CA_CERTS: posix.join(inside, "extra.pem"),
    APT_CONFIG: await shareWith(machine, apt),
  };
}
