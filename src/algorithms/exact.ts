// Whole-number arithmetic that stays exact when a product passes 2^53.

/** Below this, a product and its quotient are exact as floats. */
export const EXACT_BELOW: number = 2 ** 52;

/** `floor((a * b + c) / divisor)`. Only a quotient above 2^53 is rounded. */
export function floorOfProduct(a: number, b: number, c: number, divisor: number): number {
  const product = a * b;
  if (product < EXACT_BELOW) return Math.floor((product + c) / divisor);
  return Number((BigInt(a) * BigInt(b) + BigInt(c)) / BigInt(divisor));
}

/** `(a * b + c) mod divisor`. */
export function remainderOfProduct(a: number, b: number, c: number, divisor: number): number {
  const product = a * b;
  if (product < EXACT_BELOW) return product + c - floorToMultiple(product + c, divisor);
  return Number((BigInt(a) * BigInt(b) + BigInt(c)) % BigInt(divisor));
}

export function floorToMultiple(value: number, step: number): number {
  return Math.floor(value / step) * step;
}
