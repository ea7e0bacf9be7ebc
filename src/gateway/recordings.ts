// The answers that one slot has had before, by the request that got them.
import { contentHash } from "../model/hash.ts";
import type { ModelCall, RecordedAttempt } from "../model/model-call.ts";
import { type RequestBody, requestUnpacker } from "../model/packed-request.ts";
import { firstDifference } from "../scoring/difference.ts";
import { maskContent } from "../secrets/content.ts";
import { clip } from "../secrets/mask.ts";

/** Fields that name a session or a user to the provider. They are new in each run, and do not change the answer. */
const UNSEEN_BY_MODEL = ["metadata", "client_metadata", "user", "safety_identifier", "prompt_cache_key"];

function essentials(body: RequestBody): RequestBody {
  return Object.fromEntries(Object.entries(body).filter(([name]) => !UNSEEN_BY_MODEL.includes(name)));
}

export function requestHash(url: string, headers: Headers, body: RequestBody): string {
  return contentHash(JSON.stringify([url, headers.get("anthropic-beta"), essentials(body)]));
}

export type Recorded = ModelCall & Required<Pick<ModelCall, "recording">>;

export class Recordings {
  /** For each request, its first answer, its second and so on, each from the newest attempt that got that far. */
  readonly #answers = new Map<string, Recorded[]>();
  readonly #newest: RecordedAttempt | undefined;

  /** `attempts` has the newest first. */
  constructor(attempts: RecordedAttempt[]) {
    this.#newest = attempts[0];
    for (const { calls } of attempts) {
      const answered = calls.filter((call): call is Recorded => call.recording !== undefined);
      for (const [hash, same] of Map.groupBy(answered, (call) => call.requestHash)) {
        const known = this.#answers.getOrInsertComputed(hash, () => []);
        known.push(...same.slice(known.length));
      }
    }
  }

  get isEmpty(): boolean {
    return this.#newest === undefined;
  }

  /** Each recording is given once, so that a request which is repeated for another sample gets one. */
  take(hash: string): Recorded | undefined {
    return this.#answers.get(hash)?.shift();
  }

  /** Says how a request that has no recording differs from the nearest that has. */
  explainMiss(hash: string, url: string, body: RequestBody): string {
    if (!this.#newest) return "Nothing was recorded for this eval.";
    if (this.#answers.has(hash)) return "The same request was recorded fewer times than it is made now.";
    const { locator, calls } = this.#newest;
    const asked = essentials(maskContent(body));
    const own = new Set(partsOf(asked).map(([name, part]) => `${name} ${JSON.stringify(part)}`));
    const texts = new Map<unknown, string>();
    const unpack = requestUnpacker();
    let nearest = { distance: Number.POSITIVE_INFINITY, number: 0, body: asked };
    for (const [index, call] of calls.entries()) {
      const recorded = essentials(unpack(call.request));
      const parts = partsOf(recorded);
      const shared = parts.filter(([name, part]) =>
        own.has(`${name} ${texts.getOrInsertComputed(part, () => JSON.stringify(part))}`),
      );
      const distance = Math.max(own.size, parts.length) - shared.length;
      if (distance < nearest.distance) nearest = { distance, number: index + 1, body: recorded };
    }
    const was = calls[nearest.number - 1] as ModelCall;
    const difference =
      firstDifference(nearest.body, asked, "request")?.replace(": expected", ": recorded") ??
      (was.url !== url
        ? `it went to ${was.url}, and this goes to ${url}`
        : was.requestHash === hash
          ? "its answer was an error or held a secret, and was not kept"
          : "a secret, a header or the order of the fields differs");
    return `The nearest recording is call ${nearest.number} of ${locator}: ${clip(difference, 600)}`;
  }
}

/** Each field of a body, or each item where the field is a list. */
function partsOf(body: RequestBody): [field: string, part: unknown][] {
  return Object.entries(body).flatMap(([name, value]) => [value].flat().map((part): [string, unknown] => [name, part]));
}
