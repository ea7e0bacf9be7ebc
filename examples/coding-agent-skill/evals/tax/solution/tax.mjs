/** The tax on an amount in cents. 825 basis points are 8.25%. */
export function tax(cents, basisPoints) {
  const scaled = cents * basisPoints;
  const whole = Math.floor(scaled / 10_000);
  const rest = scaled - whole * 10_000;
  return rest > 5000 || (rest === 5000 && whole % 2 !== 0) ? whole + 1 : whole;
}
