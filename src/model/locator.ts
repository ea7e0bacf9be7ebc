/** Crockford's base 32. */
export const ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz";
const LENGTH = 8;

/** A locator is a number below this, written as `@` and eight characters of base 32. */
export const LOCATOR_SPACE = ALPHABET.length ** LENGTH;

export function formatLocator(key: number): string {
  let text = "";
  for (let rest = key; text.length < LENGTH; rest = Math.floor(rest / 32)) text = ALPHABET[rest % 32] + text;
  return `@${text}`;
}

/** The number behind a locator, or undefined when the text is not one. */
export function parseLocator(text: string): number | undefined {
  const digits = (text.startsWith("@") ? text.slice(1) : text).toLowerCase();
  if (digits.length !== LENGTH) return undefined;
  let key = 0;
  for (let place = 0; place < LENGTH; place++) {
    const digit = ALPHABET.indexOf(digits.charAt(place));
    if (digit < 0) return undefined;
    key = key * 32 + digit;
  }
  return key;
}
