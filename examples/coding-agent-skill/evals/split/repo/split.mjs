/** Divides an amount in cents among some people. */
export function split(cents, people) {
  return Array.from({ length: people }, () => Math.floor(cents / people));
}
