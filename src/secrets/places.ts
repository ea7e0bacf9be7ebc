// Credentials that are known by where they stand: in a URL, a connection string or a header. Each pattern also takes the
// text as JSON would escape it, and its last group is the secret.
import type { Found } from "./found.ts";

interface Place {
  name: string;
  /** Text that every match holds, which is far quicker to look for than the pattern. */
  hints: string[];
  pattern: RegExp;
  accepts?(secret: string): boolean;
}

/** What source code and manuals have in a secret's place: `${token}`, `<password>`, `%s` or `****`. */
const STAND_IN = /^(\$[{(]|\$[A-Z_]+$|[{<[]|%[s(]|\*+$|\.{3})/;

const isRandom = (text: string): boolean => /\d/.test(text) && /[A-Za-z]/.test(text);

const PLACES: Place[] = [
  {
    name: "url-password",
    hints: ["@"],
    pattern: /:\\*\/\\*\/[^\s/:@"'\\]*:([^\s/?#"\\]+)@/dg,
  },
  {
    name: "url-token",
    hints: ["@"],
    pattern: /:\\*\/\\*\/([\w%.~+=-]{12,})(?=(?::[^\s/?#"\\@]*)?@)/dg,
    accepts: isRandom,
  },
  {
    name: "url-parameter",
    hints: ["="],
    pattern:
      /(?:[?&]|&amp;|\\u0026)(?:sig|(?:x-amz-|x-goog-)?signature|(?:(?:access|refresh|id|auth|api|private|x-amz-security)[_-]?)?token|(?:api|access|subscription)[_-]?key|(?:client_)?secret|password|pwd|auth|jwt)=([\w%.~+=/-]{6,})/dgi,
    // In code, `f(a&token=value)` and `?token=word` are no secrets, and a real one is never just a word.
    accepts: (secret) => secret.length >= 16 || /[\d%]/.test(secret),
  },
  {
    name: "url-parameter",
    hints: ["key=", "code="],
    pattern: /(?:[?&]|&amp;|\\u0026)(?:key|code)=([\w%=-]{20,})/dg,
    accepts: isRandom,
  },
  {
    name: "connection-password",
    hints: ["="],
    pattern: /;\x20?(?:password|pwd|accountkey|accesskey|sharedaccesskey|secret)=([^\s;"'\\]+)/dgi,
  },
  {
    name: "connection-password",
    hints: [" password="],
    pattern: /(?:host|port|user|dbname)=[\w.-]+ password=(?:\\*')?([^\s"'\\,]+)/dg,
  },
  {
    name: "connection-password",
    hints: ["Password="],
    pattern: /Password=([^\s;"'\\]{1,128})(?=;\x20?[A-Z][\w ]{1,40}=)/dg,
  },
  {
    name: "http-credentials",
    hints: ["Basic "],
    pattern: /Basic ([A-Za-z0-9+/]{8,}={0,2})/dg,
    accepts: (secret) => /^[ -9;-~]+:[ -~]*$/.test(Buffer.from(secret, "base64").toString("latin1")),
  },
  {
    name: "http-credentials",
    hints: ["Bearer "],
    pattern: /Bearer ((?:[\w.~+/-]|\\+\/){20,}=*)/dg,
    accepts: isRandom,
  },
];

export const PLACE_NAMES: ReadonlySet<string> = new Set(PLACES.map(({ name }) => name));

/** Every hint holds one of these. Most texts hold none, and a search for a rare first character is the quickest. */
const SHORTEST_HINTS = ["=", "@", "Basic ", "Bearer "];

export function findByPlace(text: string): Found[] {
  const found: Found[] = [];
  if (!SHORTEST_HINTS.some((hint) => text.includes(hint))) return found;
  for (const { name, hints, pattern, accepts } of PLACES) {
    if (!hints.some((hint) => text.includes(hint))) continue;
    for (const { 1: secret = "", indices } of text.matchAll(pattern)) {
      const [start = 0, end = 0] = indices?.[1] ?? [];
      if (!STAND_IN.test(secret) && (accepts?.(secret) ?? true)) found.push({ start, end, name });
    }
  }
  return found;
}
