import type { AssertionRecord } from "../model/attempt.ts";
import type { OutsideCause } from "../model/outside.ts";
import { maskedJson, splitsSecret } from "../secrets/content.ts";
import { clip } from "../secrets/mask.ts";
import { toJson } from "../text/json.ts";

/** What an assertion found, before any threshold is applied. */
export interface Finding {
  /** From 0 to 1, or null when the evidence is not there. */
  score: number | null;
  expected?: string;
  received?: string;
  reason?: string;
  /** Each test of a verifier's report. */
  tests?: AssertionRecord["tests"];
  judgeCall?: number;
  kind?: AssertionRecord["kind"];
  /** How it missed, in a few words that are the same for attempts that missed alike. Reports group by it. */
  gist?: string;
  /** Of an unavailable one: the kind of fault, such as `auth`, and what to do about it. */
  code?: string;
  fix?: string;
  outside?: OutsideCause;
}

export function unavailable(reason: string): Finding {
  return { score: null, reason };
}

/** The most that is stored of one expected or received value. */
const MAX_SHOWN = 1024 * 1024;

/** A received value as it is stored: text as itself, anything else as JSON. */
export function shown(value: unknown): string {
  if (typeof value === "string" && value !== "") return clip(value, MAX_SHOWN);
  // As one text, a list's chunks would be apart, and a secret that they hold between them would not be found.
  return clip(splitsSecret(value) ? maskedJson(JSON.parse(toJson(value))) : written(value), MAX_SHOWN);
}

/** A value much as it would be written in a test. */
export function written(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "number" || value instanceof RegExp) return String(value);
  return toJson(value);
}

/** JSON in which each string stands as itself, so that a quote or a line break in one can be searched for. */
export function unescaped(json: string): string {
  return json.replace(/\\(?:u[\da-f]{4}|.)/g, (sequence) => JSON.parse(`"${sequence}"`));
}

/** A long conversation may be asserted on after every turn, and each assertion would otherwise hold all of it. */
const MAX_LISTED = 50;

/** The last of a list, as a received value. */
export function shownList<T>(items: readonly T[], describe: (item: T) => string, separator: string): string {
  const earlier = items.length > MAX_LISTED ? [`(${items.length - MAX_LISTED} earlier)`] : [];
  return clip([...earlier, ...items.slice(-MAX_LISTED).map(describe)].join(separator), MAX_SHOWN);
}

/** The name of an assertion with one argument: `includes("refunded")`. */
export function callName(name: string, argument: unknown): string {
  return `${name}(${typeof argument === "string" ? JSON.stringify(clip(argument, 80)) : clip(written(argument), 80)})`;
}
