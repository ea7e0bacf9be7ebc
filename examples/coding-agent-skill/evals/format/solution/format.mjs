/** Shows an amount in cents on a statement. */
export function format(cents) {
  const digits = String(Math.abs(cents)).padStart(3, "0");
  const text = `$${Number(digits.slice(0, -2)).toLocaleString("en-US")}.${digits.slice(-2)}`;
  return cents < 0 ? `(${text})` : text;
}
