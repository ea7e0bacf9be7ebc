import { UserError } from "../../model/errors.ts";
import { isQuotaExhausted, LATER_FIX, QUOTA_FIX } from "../../providers/faults.ts";
import { clip, mask } from "../../secrets/mask.ts";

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
const CANNOT_START = /exec format error|error while loading shared|GLIBC_|no suitable shell|cannot be used with root/i;
const OWN_LIMIT =
  /max(imum)?[ _a-z]{0,20}(turns|steps)|loop detected|context[ _]?(window|length|overflow)|prompt is too long|output token|OutputLength|usage policy/i;

/** Whether the agent ran into a limit of its own. That is a result, where any other fault says nothing about it. */
export function hitOwnLimit(message: string): boolean {
  return OWN_LIMIT.test(message) && ![QUOTA, RATE_LIMITED, BAD_SETTING].some((other) => other.test(message));
}

/**
 * Says why a CLI died. The error's code is `auth`, `quota`, `unreachable` or `missing-prerequisite` where one of those
 * is the cause, which stops an experiment whose every attempt would meet it. `reported` is the CLI's own account of the
 * fault, where its output had one.
 *
 * @example
 * if (result.exitCode !== 0) throw shared.diagnoseFailure("aider", result);
 */
export function diagnoseFailure(
  title: string,
  result: { exitCode?: number; stdout?: string; stderr?: string },
  reported?: string,
): Error {
  const reason = reported || lastLines(result.stderr) || lastLines(result.stdout) || "It printed nothing.";
  const ending = reported || !result.exitCode ? "stopped" : `exited with code ${result.exitCode}`;
  const message = `${title} ${ending}: ${clip(reason, 2000)}`;
  if (/MCP servers? .*failed to (start|init)/i.test(reason)) {
    const fix = "Run the server's command inside the sandbox, or check its URL, to see why.";
    return new UserError(message, { code: "missing-prerequisite", fix });
  }
  if (QUOTA.test(reason) || isQuotaExhausted(undefined, reason)) {
    return new UserError(message, { code: "quota", fix: QUOTA_FIX });
  }
  if (BAD_SETTING.test(reason)) {
    const fix =
      "Check the experiment's model and reasoningEffort, and the agent's args and env: this model or CLI refuses one of them.";
    return new UserError(message, { code: "missing-prerequisite", fix });
  }
  if (AUTH.test(reason)) {
    const fix = "Check the key. An agent that has a baseUrl of its own is sent only the key in its apiKey.";
    return new UserError(message, { code: "auth", fix });
  }
  if (RATE_LIMITED.test(reason)) return new UserError(message, { code: "rate-limited", fix: LATER_FIX });
  if (OUTAGE.test(reason)) return new UserError(message, { code: "outage", fix: LATER_FIX });
  if (UNREACHABLE.test(reason)) {
    const fix = "Check the agent's baseUrl, and that the sandbox's `network` allows it.";
    return new UserError(message, { code: "unreachable", fix });
  }
  if (CANNOT_START.test(reason) || result.exitCode === 126 || result.exitCode === 127) {
    const fix = "Use an image that this CLI runs on, such as node:24-slim, and an executable built for it.";
    return new UserError(message, { code: "missing-prerequisite", fix });
  }
  const fix =
    result.exitCode === 137
      ? "It was killed, most likely for want of memory. Give the sandbox more."
      : "Check the experiment's model. To look around, run again with --keep-sandbox and use: niceeval sandbox enter";
  return new UserError(message, { fix });
}

export function serverFailed(title: string, server: string): Error {
  return diagnoseFailure(title, {}, `the MCP server ${server} failed to start.`);
}

function lastLines(output = ""): string {
  const lines = Bun.stripANSI(mask(output)).split("\n");
  return lines
    .filter((line) => line.trim() && !/^\s+at /.test(line))
    .slice(-10)
    .join("\n");
}
