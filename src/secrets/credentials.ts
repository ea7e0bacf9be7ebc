// Which names stand for a credential, and which values are distinct enough to be masked wherever they appear.

const PASSWORD_NAME = /(PASSWORD|PASSWD|PASSPHRASE|(^|[_.-]|DB)PASS|[_.-]PWD?)S?([_.-]|\d|$)/i;
const KEY_NAME =
  /(KEY|TOKEN|SECRET|CREDENTIAL|COOKIE|AUTHORIZATION|(^|[_.-])(AUTH|PAT|JWT|SIG|BEARER)(?=$|\d))S?([_.-]|\d|$)/i;
/** The variable says where a secret is or how it is used, or is a count such as MIN_PASS_RATE. */
const ABOUT_A_SECRET = /_(PATH|FILE|DIR|ENV|NAME|RATE|THRESHOLD|LIMIT|COUNT|BUDGET|LENGTH|TTL)$|(^|_)(MAX|MIN|NUM)_/i;
/** With plain words for a value, such a key names something and unlocks nothing. */
const NAMING_KEY = /(PROJECT|ISSUE|SPACE|SORT|PARTITION|CACHE|FLAG)_KEYS?$/i;
const WORDS = /^[a-z]+([_ ,-][a-z]+)*$/i;

/** Shorter values turn up in ordinary text, which masking them would ruin. */
const MIN_LENGTH = 12;
/** A password is often shorter, and still distinct where it is more than words or a number. */
const MIN_PASSWORD_LENGTH = 6;

/** Whether a variable holds a credential, however short, rather than a setting. */
export function isCredential(name: string, value: string): boolean {
  if (ABOUT_A_SECRET.test(name) || /^(true|false|\d{0,5})$/i.test(value)) return false;
  return PASSWORD_NAME.test(name) || (KEY_NAME.test(name) && !(NAMING_KEY.test(name) && WORDS.test(value)));
}

export function isDistinct(name: string, value: string): boolean {
  if (value.length >= MIN_LENGTH) return true;
  const ordinary = WORDS.test(value) || /^[\d.\s]*$/.test(value);
  return value.length >= MIN_PASSWORD_LENGTH && PASSWORD_NAME.test(name) && !ordinary;
}
