/** Shorter values turn up in ordinary text, which masking them would ruin. */
const MIN_LENGTH = 12;
const SECRET_NAME = /(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)S?(_|\d|$)/i;
const POINTS_AT_SECRET = /_(PATH|FILE|DIR|ENV|NAME)$/i;
const URL_PASSWORD = /(:\/\/[^\s/:@"'\\]*:)(?!\[secret:)([^\s/?#"\\]+)@/g;
const PLACEHOLDER = /\[secret:([\w.-]+)\]/g;

const valueByName = new Map<string, string>();
const nameBySpelling = new Map<string, string>();
let spellings: RegExp | undefined;
let listener: ((name: string, value: string) => void) | undefined;

const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);

/** Marks a value as secret, so that it is replaced by `[secret:NAME]` in all that is stored or printed. */
export function registerSecret(name: string, value: string | undefined): void {
  if (value === undefined || value.length < MIN_LENGTH || nameBySpelling.has(value)) return;
  const base = name.replace(/[^\w.-]/g, "_");
  let unique = base;
  for (let n = 2; valueByName.has(unique); n++) unique = `${base}-${n}`;
  valueByName.set(unique, value);
  for (const spelling of [value, inJson(value), inJson(inJson(value)), encodeURIComponent(value.toWellFormed())]) {
    nameBySpelling.set(spelling, unique);
  }
  spellings = undefined;
  listener?.(unique, value);
  // Output is masked line by line, and a key that was pasted with its newline is sent without it.
  for (const line of value.split("\n")) registerSecret(`${base}.part`, line.trim());
}

/** Registers the values of variables named like a key, token, secret or password, and passwords inside URLs. */
export function registerEnvSecrets(env: Record<string, string | undefined>): void {
  for (const [name, value] of Object.entries(env)) {
    if (SECRET_NAME.test(name) && !POINTS_AT_SECRET.test(name)) registerSecret(name, value);
    for (const [, , password] of value?.matchAll(URL_PASSWORD) ?? []) registerSecret(`${name}.password`, password);
  }
}

/** Registers the credentials among HTTP headers, without their `Bearer` or `Basic`. */
export function registerHeaderSecrets(headers: Record<string, string>): void {
  for (const [name, value] of Object.entries(headers)) {
    if (/auth|cookie|key|token|secret|password/i.test(name)) {
      registerSecret(name.toLowerCase(), value.replace(/^(Bearer|Basic|Token)\s+/i, ""));
    }
  }
}

/** Lets the executor tell the supervisor of each secret that only project code has seen. */
export function onSecret(callback: (name: string, value: string) => void): void {
  listener = callback;
}

export function mask(text: string): string {
  if (nameBySpelling.size > 0) {
    spellings ??= new RegExp(
      [...nameBySpelling.keys()]
        .sort((a, b) => b.length - a.length)
        .map((spelling) => RegExp.escape(spelling))
        .join("|"),
      "g",
    );
    text = text.replace(spellings, (spelling) => `[secret:${nameBySpelling.get(spelling)}]`);
  }
  return text.includes("://") ? text.replace(URL_PASSWORD, "$1[secret:url-password]@") : text;
}

/** False when nothing in the text needs masking, even if it is JSON and its strings are escaped. */
export function mayHoldSecret(text: string): boolean {
  return mask(text) !== text;
}

/** Masks the strings in JSON text, one by one, so that a secret made of digits cannot break a number. */
export function maskJson(json: string): string {
  return mask(json) === json ? json : JSON.stringify(mapStrings(JSON.parse(json), mask));
}

/** Puts the real values back. Calls `onUnknown` with the name of a secret that this process does not hold. */
export function unmask<T>(value: T, onUnknown: (name: string) => string): T {
  const restore = (text: string): string =>
    text.replace(PLACEHOLDER, (_, name: string) => valueByName.get(name) ?? onUnknown(name));
  return mapStrings(value, restore) as T;
}

/** Shortens text to about `max` characters. It masks first, since half a secret would no longer be recognised. */
export function clip(text: string, max: number): string {
  if (text.length <= max) return text;
  const masked = mask(text);
  return masked.length <= max
    ? masked
    : `${masked.slice(0, max).toWellFormed()}… (${masked.length - max} more characters)`;
}

function mapStrings(value: unknown, map: (text: string) => string): unknown {
  if (typeof value === "string") return map(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, map));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [map(key), mapStrings(item, map)]));
}
