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
  const digits = [...text.replace(/^@/, "").toLowerCase()].map((character) => ALPHABET.indexOf(character));
  if (digits.length !== LENGTH || digits.includes(-1)) return undefined;
  return digits.reduce((key, digit) => key * 32 + digit, 0);
}
