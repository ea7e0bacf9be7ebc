/** Divides an amount in cents among some people. */
export function split(cents, people) {
  return Array.from({ length: people }, (_, index) => Math.floor(cents / people) + (index < cents % people ? 1 : 0));
}
