/** Turns the dollars that a customer typed into cents. */
export function parse(text) {
  return Math.floor(Number.parseFloat(text) * 100);
}
