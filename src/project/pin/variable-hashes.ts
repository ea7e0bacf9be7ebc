// Which environment variables count toward a result, and as what. In a pin and in a result, one is named `$NAME`.
import { contentHash } from "../../model/hash.ts";
import { isCredential } from "../../secrets/credentials.ts";
import { mask } from "../../secrets/mask.ts";

/** Stands for all variables at once, in a result whose environment was copied or passed to another program. */
export const WHOLE_ENVIRONMENT = "$*";

/** These describe the shell or the machine, and never count, even when they are read by name. */
const OF_THE_SHELL =
  /^(?:(?:NICEEVAL|BUN|XDG|SSH|TERM|npm)_.*|(?:HTTPS?|ALL|NO)_PROXY|PATH|HOME|USER|SHELL|SHLVL|(?:OLD)?PWD|TMP(?:DIR)?|TEMP|TERM|COLORTERM|(?:NO|FORCE)_COLOR|COLUMNS|LINES|_)$/i;

/** Such as PROMPT_KEY=support-v2. Masking errs toward hiding it, but a pin must err toward counting it. */
function isKeyThatUnlocksNothing(name: string, value: string): boolean {
  const isPlainKey = /_KEYS?$/i.test(name) && !/API|SECRET|ACCESS|PRIVATE|AUTH|PASS|SIGN|CRYPT/i.test(name);
  return isPlainKey && /^[a-z]+([_ .-]([a-z]+|v?\d{1,3}))*$/.test(value);
}

/** Undefined for a variable that never counts. One that is not set gives the empty text. */
export function variableHash(name: string, value: string | undefined): string | undefined {
  if (OF_THE_SHELL.test(name)) return undefined;
  if (value !== undefined && isKeyThatUnlocksNothing(name, value)) return contentHash(value).slice(0, 8);
  if (isCredential(name, value ?? "unset")) return undefined;
  // Masking leaves the host of a connection string, and drops its password.
  return value === undefined ? "" : contentHash(mask(value).replace(/\[secret:[^\]]*\]/g, "")).slice(0, 8);
}
