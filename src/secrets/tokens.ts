// Tokens that are known by their shape, from secretlint's recommended rules. Those take far too long over a whole
// transcript, so they see only the words that look random.
import type { Found } from "./found.ts";

/** The part of secretlint's interface for rules that its scanners use. Its own runner is asynchronous. */
interface Rule {
  meta: { id: string };
  create(context: object, options: object): { file(source: { content: string }): void };
}

interface Report {
  /** What the rule puts in its message. */
  message: Record<string, unknown> | undefined;
  range: [number, number];
}

export const TOKEN_PREFIX = "token.";

/** These read whole files or comments, or look for what `places.ts` finds. */
const LEFT_OUT = new Set(["gcp", "filter-comments", "basicauth", "database-connection-string"]);

/** Common among agents, and not among those rules: JSON web tokens, Google's API keys, and `sk-` keys of other providers. */
const MORE = {
  jwt: /\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}/g,
  google: /\bAIza[\w-]{35}(?![\w-])/g,
  "api-key": /(?<![\w-])sk-(?:[a-z0-9]{1,8}-){0,2}(?=[\w-]*\d)[A-Za-z0-9][\w-]{31,}/g,
};

let scan: ((content: string) => Found[]) | undefined;

function loadRules(): (content: string) => Found[] {
  const { rules } = require("@secretlint/secretlint-rule-preset-recommend") as { rules: Rule[] };
  let [content, found]: [string, Found[]] = ["", []];
  const scanners = rules.flatMap((rule) => {
    const id = rule.meta.id.replace("@secretlint/secretlint-rule-", "");
    function report({ message = {}, range: [start, end] }: Report): void {
      // The AWS rule gives the length of the key, but the start of the name before it.
      const key = String(message.KEY ?? "");
      const at = key ? content.indexOf(key, start) : -1;
      found.push({ name: TOKEN_PREFIX + id, ...(at >= 0 ? { start: at, end: at + key.length } : { start, end }) });
    }
    const createTranslator = () => (_: string, values: unknown) => values;
    return LEFT_OUT.has(id) ? [] : rule.create({ createTranslator, report }, {});
  });
  return (text) => {
    [content, found] = [text, []];
    for (const scanner of scanners) scanner.file({ content });
    for (const [id, pattern] of Object.entries(MORE)) {
      for (const { index, 0: match } of text.matchAll(pattern)) {
        found.push({ name: TOKEN_PREFIX + id, start: index, end: index + match.length });
      }
    }
    return found;
  };
}

/** Every token holds this many letters, digits and `_-+/` in a row. */
const SHORTEST = 20;
/** A longer word is a file in base64. */
const LONGEST = 12_000;
/** Some rules need what comes before the token, such as `aws_secret_access_key = `. */
const CONTEXT = 40;

const tableOf = (pattern: RegExp): Uint8Array =>
  Uint8Array.from({ length: 128 }, (_, code) => Number(pattern.test(String.fromCharCode(code))));
const IN_WORD = tableOf(/[\w+/-]/);
const REST_OF_WORD = /[\w+/-]*/y;
const IN_TOKEN = tableOf(/[\w+/=.-]/);

/** Names and paths have few digits and capitals, and no token is a bare hash or a UUID. */
function looksRandom(word: string): boolean {
  if (word.length > LONGEST || !/[^\da-f-]/.test(word) || !/[a-z]/.test(word)) return false;
  return word.replace(/[^A-Z0-9]+/g, "").length * 5 >= word.length;
}

/** A text's random words, as start and end. It looks at about one character in four of ordinary prose. */
function randomWords(text: string): [number, number][] {
  const words: [number, number][] = [];
  for (let start = 0; start + SHORTEST <= text.length; ) {
    let before = start + SHORTEST - 1;
    while (before >= start && IN_WORD[text.charCodeAt(before)] === 1) before--;
    if (before >= start) {
      start = before + 1;
      continue;
    }
    REST_OF_WORD.lastIndex = start + SHORTEST;
    REST_OF_WORD.test(text);
    let end = REST_OF_WORD.lastIndex;
    if (looksRandom(text.slice(start, end))) {
      while (start > 0 && IN_TOKEN[text.charCodeAt(start - 1)] === 1) start--;
      while (end < text.length && IN_TOKEN[text.charCodeAt(end)] === 1) end++;
      words.push([start, end]);
    }
    start = end;
  }
  return words;
}

const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\w+/=\s\\]{100,10000}-----END [A-Z ]*-----/g;

export function findTokens(text: string): Found[] {
  const found: Found[] = [];
  for (const [start, end] of randomWords(text)) {
    const from = Math.max(0, start - CONTEXT);
    // An escape such as \n before a token would make it the end of a longer word.
    const window = text.slice(from, end).replace(/\\+[nrt"]/g, (escaped) => " ".repeat(escaped.length));
    scan ??= loadRules();
    for (const one of scan(window)) found.push({ ...one, start: from + one.start, end: from + one.end });
  }
  // It is many words long, so no rule has seen the whole of it.
  if (scan && text.includes("PRIVATE KEY")) {
    for (const { index, 0: match } of text.matchAll(PRIVATE_KEY)) {
      found.push({ name: `${TOKEN_PREFIX}privatekey`, start: index, end: index + match.length });
    }
  }
  return found;
}
