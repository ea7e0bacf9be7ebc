/** The tax on an amount in cents. 825 basis points are 8.25%. */
export function tax(cents, basisPoints) {
  return (cents * basisPoints) / 10_000;
}
