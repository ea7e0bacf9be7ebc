// Which names stand for a credential, and where in a text its value is masked.

const PASSWORD_NAME = /(PASSWORD|PASSWD|PASSPHRASE|(^|[_.-]|DB)PASS|[_.-]PWD?)S?([_.-]|\d|$)/i;
const KEY_NAME =
  /(KEY|TOKEN|SECRET|CREDENTIAL|COOKIE|AUTHORIZATION|(^|[_.-])(AUTH|PAT|JWT|SIG|BEARER)(?=$|\d))S?([_.-]|\d|$)/i;
/** The variable says where a secret is or how it is used, or is a count such as MIN_PASS_RATE. */
const ABOUT_A_SECRET =
  /_(PATH|FILE|DIR|ENV|NAME|RATE|THRESHOLD|LIMIT|COUNT|BUDGET|LENGTH|TTL|MODE|POLICY|STRATEGY|FORMAT|TYPE|METHOD|ALGORITHM|FIELD|PROMPT|MESSAGE|SUBJECT|SCORE)$|(^|_)(MAX|MIN|NUM)_/i;
/** With plain words for a value, such a key names something and unlocks nothing. */
const NAMING_KEY = /(PROJECT|ISSUE|SPACE|SORT|PARTITION|CACHE|FLAG)_KEYS?$/i;
const WORDS = /^[a-z]+([_ ,-][a-z]+)*$/i;

/** Whether a variable holds a credential, however short, rather than a setting. */
export function isCredential(name: string, value: string): boolean {
  if (ABOUT_A_SECRET.test(name) || /^(true|false|\d{0,3})$/i.test(value)) return false;
  if (PASSWORD_NAME.test(name)) return true;
  return KEY_NAME.test(name) && !/^\d{4,5}$/.test(value) && !(NAMING_KEY.test(name) && WORDS.test(value));
}

/**
 * Where a secret's value is masked. The more it looks like ordinary text, the fewer places:
 *
 * - `anywhere`, even inside a longer word.
 * - `alone`: as a word or number of its own, and not as part of one or of a path.
 * - `labelled`: only after a label, as in `password: test`.
 */
export type Reach = "anywhere" | "alone" | "labelled";

/** A value this long does not turn up by chance. */
const DISTINCT_LENGTH = 12;
/** A shorter word or number is in too many texts. */
const ALONE_LENGTH = 6;
/** What development setups have for a password, words that niceeval's own records use, and round numbers. */
const COMMON_VALUE =
  /^(password|secret|changeme|example|default|testing|postgres|mariadb|mongodb|elastic|localhost|sandbox|enabled|disabled|required|passed|failed|123456|\d0+)$/i;
/** Unlike other keys, these never just name something. */
const ACCESS_NAME = /(TOKEN|SECRET|API_?KEY)$/i;

/** Undefined for a value that is not masked at all, such as the `ollama` that stands in for a key. */
export function reachOf(name: string, value: string): Reach | undefined {
  if (value.length >= DISTINCT_LENGTH) return "anywhere";
  const isShort = value.length < ALONE_LENGTH;
  const isPlain = WORDS.test(value) || /^[\d.\s]*$/.test(value);
  if (!PASSWORD_NAME.test(name))
    return ACCESS_NAME.test(name) && !isShort && /\d/.test(value) && !COMMON_VALUE.test(value) ? "alone" : undefined;
  if (!isShort && !isPlain) return "anywhere";
  if (value.trim().length < 3) return undefined;
  // PASS_LABEL and the like are more often about passing.
  return isShort || COMMON_VALUE.test(value) || /^PASS_/i.test(name) ? "labelled" : "alone";
}

/** Whether a value can be taken for a secret wherever it stands by itself. */
export const isDistinct = (name: string, value: string): boolean => (reachOf(name, value) ?? "labelled") !== "labelled";
