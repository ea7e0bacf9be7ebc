/** Turns the dollars that a customer typed into cents. */
export function parse(text) {
  const match = /^(\d+|\d{1,3}(?:,\d{3})+)(?:\.(\d{1,2}))?$/.exec(text.trim());
  if (!match) throw new RangeError(`Not an amount: ${text}`);
  const [, dollars, cents = ""] = match;
  return Number(dollars.replaceAll(",", "") + cents.padEnd(2, "0"));
}
