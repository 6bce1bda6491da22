function setting(name, isValid, rule) {
  const text = process.env[name] || '1';
  if (isValid(Number(text))) return Number(text);
  throw new Error(`${name} must be ${rule}, but is '${text}'. Write, for example, ${name}=7.`);
}

/** HEADGATE_SEED picks other cases, and HEADGATE_RUNS multiplies their number. */
export const SEED = setting('HEADGATE_SEED', Number.isSafeInteger, 'a whole number');
const RUNS = setting('HEADGATE_RUNS', (factor) => factor > 0 && factor < Infinity, 'a number above 0');
export const runs = (count) => Math.ceil(count * RUNS);

/** The parameters with which fast-check follows those two settings. */
export const seeded = (count) => ({ seed: SEED, numRuns: runs(count) });

/** A small seeded generator; `run` tells the cases of one seed apart. */
export function randomFor(run) {
  let state = Math.imul(SEED, 0x2c1b3c6d) ^ Math.imul(run + 1, 0x297a2d39);
  function next32() {
    state = (state + 0x9e3779b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return (mixed ^ (mixed >>> 16)) >>> 0;
  }
  const fraction = () => (next32() * 2 ** 21 + (next32() >>> 11)) / 2 ** 53;
  const int = (low, high) => Math.min(high, low + Math.floor(fraction() * (high - low + 1)));
  const pick = (choices) => choices[int(0, choices.length - 1)];
  return {
    int,
    pick,
    chance: (probability) => fraction() < probability,
    /** From 1 to `high`, with every order of magnitude as likely. */
    magnitude: (high) => Math.max(1, Math.min(high, Math.round(high ** fraction()))),
    /** A key of `weights`, as often as its value says. */
    weighted: (weights) => pick(Object.entries(weights).flatMap(([choice, weight]) => Array(weight).fill(choice))),
    list: (low, high, make) => Array.from({ length: int(low, high) }, (_, index) => make(index)),
  };
}
