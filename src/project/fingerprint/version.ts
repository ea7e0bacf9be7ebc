import { UserError } from "../../model/errors.ts";
import { withDeadline } from "../../platform/deadline.ts";
import { written } from "../../scoring/finding.ts";
import { attemptScope } from "../scope.ts";

type Ask = () => string | Promise<string>;

const TIMEOUT_MS = 30_000;

export async function askVersion(ask: Ask): Promise<string> {
  const version = await withDeadline(ask(), TIMEOUT_MS, () => {
    throw new UserError(`No answer came within ${TIMEOUT_MS / 1000} s.`, {
      fix: "Check that the application is up, and that `version` returns.",
    });
  });
  if (typeof version === "string" && version !== "") return version;
  throw new UserError(`\`version\` returned ${written(version)}.`, {
    fix: "Return text that changes whenever the deployment does.",
  });
}

const asking = new WeakMap<Ask, { current: Promise<unknown>; next?: Promise<string> }>();

/**
 * The version as of now or later, or the empty text if it cannot be had. One question is out at a time, and all who come
 * meanwhile share the next.
 */
export function versionNow(ask: Ask): Promise<string> {
  const line = asking.getOrInsert(ask, { current: Promise.resolve() });
  line.next ??= line.current.then(() => {
    const answer = attemptScope.exit(() => askVersion(ask)).catch(() => "");
    Object.assign(line, { current: answer, next: undefined });
    return answer;
  });
  return line.next;
}
