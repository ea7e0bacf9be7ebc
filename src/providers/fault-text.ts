// Agents' CLIs and SDKs pass a provider's fault on only as words.
import { isQuotaExhausted, LATER_FIX, QUOTA_FIX } from "./faults.ts";

const QUOTA =
  /quota exceeded|exceeded your current quota|exhausted your|(usage|\d-hour|weekly|session) limit|hit your [\w ]{0,20}limit|out of (extra )?usage|credit balance/i;
const RATE_LIMITED = /rate.?limit|too many requests|(status|code|error)\W{0,3}429\b/i;
const OUTAGE = /overloaded|high demand|(status|code|error)\W{0,3}5\d\d\b/i;
/** What the CLI or the provider refuses before the agent has had any part. */
const BAD_SETTING =
  /max_\w*tokens\W{1,3}\d+ > \d+|max_?\w*tokens\W{0,2} (is too large|must be|should be)|unsupported (parameter|value)|does not support|(unknown|unrecognized|unexpected) (option|argument|parameter)|no such option|model.{0,80}(not.found|does not exist|may not exist)/i;
const AUTH =
  /(status|code|error)\W{0,3}40[13]\b|unauthori[sz]ed|authenticat|not logged in|(invalid|incorrect|missing)[ _](x-)?api[ _-]?key|api key (is )?(not valid|missing|expired)/i;
const UNREACHABLE =
  /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|connection ?(refused|failed|error)|(unable to|cannot|can't) (connect|reach)|fetch failed/i;

const CAUSES: [pattern: RegExp, code: string, fix: string][] = [
  [QUOTA, "quota", QUOTA_FIX],
  [
    BAD_SETTING,
    "missing-prerequisite",
    "Check the experiment's model and reasoningEffort, and the agent's settings: this model or CLI refuses one of them.",
  ],
  [AUTH, "auth", "Check the key. An agent that has a baseUrl of its own is sent only the key in its apiKey."],
  [RATE_LIMITED, "rate-limited", LATER_FIX],
  [OUTAGE, "outage", LATER_FIX],
  [UNREACHABLE, "unreachable", "Check the agent's baseUrl, and that the sandbox's `network` allows it."],
];

/** The code and the fix for an error whose words name a cause outside the agent. */
export function outsideCauseIn(message: string): { code: string; fix: string } | undefined {
  const cause = isQuotaExhausted(undefined, message) ? CAUSES[0] : CAUSES.find(([pattern]) => pattern.test(message));
  return cause && { code: cause[1], fix: cause[2] };
}
