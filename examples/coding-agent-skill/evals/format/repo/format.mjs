/** Shows an amount in cents on a statement. */
export function format(cents) {
  return `$${cents / 100}`;
}
