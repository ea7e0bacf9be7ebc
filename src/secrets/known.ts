// The values that this process knows to be secret, and where they stand in a text in any spelling.
import { isCredential, type Reach, reachOf } from "./credentials.ts";
import type { Found } from "./found.ts";
import { findByPlace } from "./places.ts";

interface Known {
  name: string;
  /** Its longest run of letters and digits, which no escaping changes. */
  needle: string;
  reach: Reach;
  pattern?: RegExp;
}

const byValue = new Map<string, Known>();
const valueByName = new Map<string, string>();
/** The values of other variables. A password that is also the name of the user or the database is an ordinary word. */
const settings = new Set<string>();
/** Each variable as it was when it was last looked at. */
const examined = new Map<string, string | undefined>();
let listener: ((name: string, value: string) => void) | undefined;

const ESCAPES: Record<string, string> = { "\n": "n", "\r": "r", "\t": "t" };
const ENTITIES: Record<string, string> = { "&": "amp", '"': "quot", "'": "apos", "<": "lt", ">": "gt" };
/** JSON inside JSON inside JSON puts seven before a quote. */
const BACKSLASHES = "\\\\{0,7}";

function hex(code: number, digits: number): string {
  return code
    .toString(16)
    .padStart(digits, "0")
    .replace(/[a-f]/g, (digit) => `[${digit}${digit.toUpperCase()}]`);
}

/** A pattern for a character as it is, and as JSON, a shell, a URL, a form or HTML would write it. */
function spellingsOf(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  const spellings = [
    character.replace(/[\s\S]/g, (unit) => `\\\\${BACKSLASHES}u${hex(unit.charCodeAt(0), 4)}`),
    [...Buffer.from(character)].map((byte) => `%(?:25)?${hex(byte, 2)}`).join(""),
    `&(?:#0*${code}|#x${hex(code, 2)}${ENTITIES[character] ? `|${ENTITIES[character]}` : ""});`,
    BACKSLASHES + RegExp.escape(character),
    ESCAPES[character] && `\\\\${BACKSLASHES}${ESCAPES[character]}`,
    character === " " && "\\+",
  ];
  return `(?:${spellings.filter(Boolean).join("|")})`;
}

/** A word starts here. Escapes, colour codes and MySQL's `-p` end in a letter or digit, but are no part of it. */
const WORD_START = String.raw`(?<=(?<![A-Za-z\d]|[A-Za-z\d][._-])|\\[nrt]|\\u[\da-fA-F]{4}|%[\dA-F]{2}|\[[\d;]*m|\s-p)`;
const WORD_END = String.raw`(?![A-Za-z\d/]|[._-][A-Za-z\d])`;
const LABEL = String.raw`(?<=(?i:pass(?:word|wd|phrase)?|pwd?)[\\"'\s]{0,8}(?:[:=]|\sis\s)[\\"'\s]{0,8})`;

const SURROUNDINGS: Record<Reach, [before: string, after: string]> = {
  anywhere: ["", ""],
  alone: [WORD_START, WORD_END],
  labelled: [LABEL, WORD_END],
};

function patternOf(value: string, reach: Reach): RegExp {
  const [before, after] = SURROUNDINGS[reach];
  return new RegExp(before + value.replace(/[^A-Za-z0-9]/gu, spellingsOf) + after, "g");
}

function add(name: string, value: string, reach: Reach): string {
  const base = name.replace(/[^\w.-]/g, "_");
  let unique = base;
  for (let n = 2; valueByName.has(unique); n++) unique = `${base}-${n}`;
  const needle = value.split(/[^A-Za-z0-9]/).reduce((a, b) => (b.length > a.length ? b : a));
  valueByName.set(unique, value);
  byValue.set(value, { name: unique, needle, reach });
  return unique;
}

/** Marks a value as secret, so that it is replaced by `[secret:NAME]` in all that is stored or printed. */
export function registerSecret(name: string, value: string | undefined): void {
  const reach = value === undefined || byValue.has(value) ? undefined : reachOf(name, value);
  if (value === undefined || !reach) return;
  const unique = add(name, value, reach === "alone" && settings.has(value) ? "labelled" : reach);
  listener?.(unique, value);
  // Output is masked line by line, and a key that was pasted with its newline is sent without it.
  for (const line of value.split("\n")) registerSecret(`${name}.part`, line.trim());
}

/** Registers the credentials inside a URL, a connection string or an authorization header's value. */
export function registerEmbeddedSecrets(name: string, text: string): void {
  for (const { start, end, name: place } of findByPlace(text)) {
    const value = text.slice(start, end);
    const part = `${name}.${place.replace("url-", "")}`;
    registerSecret(part, value);
    registerSecret(part, new URLSearchParams(`value=${value.replace(/[&+]/g, encodeURIComponent)}`).get("value") ?? "");
  }
}

/** Registers the values of variables that are named like a credential, and the credentials inside the others. */
export function registerEnvSecrets(env: Record<string, string | undefined>): void {
  const fresh = Object.entries(env).filter(([name, value]) => examined.get(name) !== value);
  for (const [name, value] of fresh) examined.set(name, value);
  const { credentials = [], others = [] } = Object.groupBy(fresh, ([name, value = ""]) =>
    isCredential(name, value) ? "credentials" : "others",
  );
  for (const [, value = ""] of others) settings.add(value);
  for (const [name, value] of credentials) registerSecret(name, value);
  for (const [name, value = ""] of [...credentials, ...others]) {
    registerEmbeddedSecrets(name, value);
    if (value.startsWith("{")) registerJsonSecrets(name, value);
    // Whoever has a webhook's address can post to it.
    else if (/HOOK/i.test(name)) registerSecret(`${name}.token`, value.match(WEBHOOK_TOKEN)?.[1]);
  }
}

const WEBHOOK_TOKEN = /^https?:\/\/.*\/((?=[\w-]*[\dA-Z])[\w-]{16,})(?:[/?]|$)/;

/** Such as the `client_secret` of a service account that is kept in one variable. */
function registerJsonSecrets(name: string, json: string): void {
  try {
    JSON.parse(json, (field, value) => {
      if (typeof value === "string" && isCredential(field, value)) registerSecret(`${name}.${field}`, value);
      return value;
    });
  } catch {
    // It only starts like JSON.
  }
}

/** Registers the credentials among HTTP headers, without their `Bearer` or `Basic`. */
export function registerHeaderSecrets(headers: Record<string, string>): void {
  for (const [header, value] of Object.entries(headers)) {
    if (!/auth|cookie|key|token|secret|password|signature/i.test(header)) continue;
    const name = header.toLowerCase();
    const credential = value.replace(/^(Bearer|Basic|Token)\s+/i, "");
    registerSecret(name, credential);
    if (/^Basic\s/i.test(value)) {
      const [user, ...password] = Buffer.from(credential, "base64").toString().split(":");
      // A key is often sent as the user, with no password.
      registerSecret(`${name}.password`, password.join(":") || user);
    } else if (name === "cookie") {
      for (const cookie of value.split(";")) registerSecret(name, cookie.slice(cookie.indexOf("=") + 1));
    }
  }
}

/** Lets the executor tell the supervisor of each secret that only project code has seen. */
export function onSecret(callback: (name: string, value: string) => void): void {
  listener = callback;
}

export function secretNamed(name: string): string | undefined {
  return valueByName.get(name);
}

export function findKnown(text: string): Found[] {
  const found: Found[] = [];
  for (const [value, known] of byValue) {
    if (text.length < value.length || !text.includes(known.needle)) continue;
    known.pattern ??= patternOf(value, known.reach);
    for (const { index, 0: match } of text.matchAll(known.pattern)) {
      found.push({ start: index, end: index + match.length, name: known.name });
    }
  }
  return found;
}
