import { HeadgateError, type InputCode } from '../errors.ts';

/** The largest count or cost. */
export const MAX_COUNT = 1e14;

/**
 * Longer text is refused by its length alone. Joined or repeated text takes little memory until it is read, and reading
 * any part of it lays out the whole.
 */
export const MAX_READ_LENGTH = 16_384;

const MAX_QUOTED_LENGTH = 60;
/** Printing a bigint can take seconds; comparing it takes no time. */
const QUOTED_BIGINTS_BELOW = 10n ** BigInt(MAX_QUOTED_LENGTH);

/** Options that people bring from other libraries, each with ours in the order to try them. */
const OUR_OPTIONS = new Map<string, readonly string[]>(
  (
    [
      ['windowms window duration timewindow interval period ttl', 'per limits'],
      ['max points limit rate tokens tokensperinterval reservoir', 'limit capacity limits cost'],
      ['maxconcurrent concurrency mintime', 'limit limits'],
      ['burst bucketsize size', 'capacity'],
      ['capacity maxburst', 'burst'],
      ['refillrate', 'refill'],
      ['keygenerator', 'key'],
      ['keyprefix prefix id', 'prefix name'],
      ['blockduration ban', 'blockFor'],
      ['storeclient redis sendcommand connection', 'client store'],
      ['insurancelimiter passonstoreerror skiponerror', 'onStoreError'],
      ['standardheaders legacyheaders', 'headers'],
      ['skipsuccessfulrequests skipfailedrequests requestwassuccessful', 'count'],
      ['handler message statuscode errorresponsebuilder', 'onLimited'],
      ['allowlist whitelist skipif', 'skip'],
      ['weight', 'cost'],
      ['tz zone', 'timeZone'],
      ['start startdate billingday', 'anchor'],
      ['timeout', 'maxWait'],
      ['maxretries retry', 'retries'],
    ] as const
  ).flatMap(([theirs, ours]) => theirs.split(' ').map((name) => [name, ours.split(' ')] as const)),
);

/** A value as a message shows it: short, and without running any of its code. Never pass it a key. */
export function describe(value: unknown): string {
  if (typeof value === 'string') {
    if (value.length > MAX_READ_LENGTH) return `text of ${value.length} characters`;
    const shown = value.length > MAX_QUOTED_LENGTH ? `${value.slice(0, MAX_QUOTED_LENGTH)}...` : value;
    return `'${JSON.stringify(shown).slice(1, -1)}'`;
  }
  if (typeof value === 'bigint') return isWithin(value, QUOTED_BIGINTS_BELOW) ? `${value}n` : 'a huge bigint';
  if (typeof value === 'function' || typeof value === 'symbol') return `a ${typeof value}`;
  if (typeof value !== 'object' || value === null) return String(value);
  if (Array.isArray(value)) return value.length === 0 ? 'an empty list' : 'a list';
  const kind = kindOf(value);
  if (kind === 'Promise') return 'a promise (is an await missing?)';
  return kind === 'Object' ? 'an object' : `an object of type ${kind}`;
}

// Unlike a test of the prototype, this holds for objects from another realm, such as Jest's sandbox.
function kindOf(value: object): string {
  const tag = Object.prototype.toString.call(value);
  return tag.length > MAX_QUOTED_LENGTH ? 'unknown' : tag.slice('[object '.length, -1);
}

/** Whether `value` is nearer to 0 than `bound` is. */
export function isWithin(value: bigint, bound: bigint): boolean {
  return value >= 0n ? value < bound : value > -bound;
}

/** Whether it is an object of properties, and not a list, a promise, a `Map` or the like. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && Object.prototype.toString.call(value) === '[object Object]';
}

/** Throws unless `options` is an object with no option outside `known`. `where` names what takes them. */
export function checkOptions(options: unknown, known: readonly string[], where: string, code: InputCode): void {
  if (!isRecord(options)) {
    const example = `{ ${known.slice(0, 2).join(', ')} }`;
    throw new HeadgateError(
      code,
      `${where} takes an object of options, such as ${example}, but got ${kindOnly(options)}.`,
    );
  }
  for (const option in options) {
    if (!known.includes(option)) {
      throw new HeadgateError(code, `${where} has no option ${describe(option)}. ${adviceOn(option, known)}`);
    }
  }
}

/** Like `describe`, but keeps back any text or number that may be a key, or a key passed in the wrong place. */
export function kindOnly(value: unknown): string {
  if (value === '') return 'an empty string';
  const mayBeKey = typeof value === 'string' || typeof value === 'bigint' || Number.isFinite(value);
  return mayBeKey ? `a ${typeof value}` : describe(value);
}

function adviceOn(option: string, known: readonly string[]): string {
  const lowerCase = option.slice(0, MAX_QUOTED_LENGTH).toLowerCase();
  const ours =
    known.find((name) => name.toLowerCase() === lowerCase) ??
    OUR_OPTIONS.get(lowerCase)?.find((name) => known.includes(name)) ??
    known.find((name) => isNearMiss(lowerCase.replace(/ms$/, ''), name.toLowerCase()));
  if (ours === 'limits') return "Write limits instead, which holds the count and the period: limits: '100/min'.";
  if (!ours && lowerCase === 'keygenerator') return 'Pass the key to each call instead: limiter.tryConsume(key).';
  return `${ours ? `Write ${ours} instead. ` : ''}The options are ${known.join(', ')}.`;
}

/** Whether the two differ by at most one letter, or by two neighbours swapped. */
function isNearMiss(a: string, b: string): boolean {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  const sameAfter = (skipA: number, skipB: number): boolean => a.slice(at + skipA) === b.slice(at + skipB);
  const swapped = a[at] === b[at + 1] && a[at + 1] === b[at] && sameAfter(2, 2);
  return swapped || sameAfter(1, 1) || sameAfter(1, 0) || sameAfter(0, 1);
}

/** Returns `value` if it is a whole number in range. */
export function checkCount(value: unknown, name: string, code: InputCode, min = 0, max = MAX_COUNT): number {
  // Adding 0 turns -0 into 0.
  if (typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max) return value + 0;
  throw countError(value, name, code, min, max);
}

function countError(value: unknown, name: string, code: InputCode, min: number, max: number): HeadgateError {
  const rule = `${name} must be a whole number from ${min} to ${max === MAX_COUNT ? '10^14' : max}`;
  let advice = '';
  if (isCountInDisguise(value)) {
    advice = ` Write ${name}: ${value}, or convert it with Number().`;
  } else if (typeof value === 'number' && value > min && value < max) {
    advice = ' Round it, or count in a smaller unit.';
  }
  return new HeadgateError(code, `${rule}, but is ${describe(value)}.${advice}`);
}

function isCountInDisguise(value: unknown): boolean {
  if (typeof value === 'bigint') return value >= 0 && value <= MAX_COUNT;
  return typeof value === 'string' && value.length <= `${MAX_COUNT}`.length && /^\d+$/.test(value);
}

/** Returns `value` if it is a share from 0 to under 1. */
export function checkHeadroom(value: unknown, code: InputCode): number {
  if (typeof value === 'number' && value >= 0 && value < 1) return value + 0;
  throw new HeadgateError(
    code,
    `headroom must be a share from 0 to under 1, but is ${describe(value)}. To leave 20% of each limit, write headroom: 0.2.`,
  );
}

export function checkPriority(value: unknown, code: InputCode): void {
  if (typeof value === 'number' && !Number.isNaN(value)) return;
  throw new HeadgateError(code, `priority must be a number, but is ${describe(value)}. Higher goes first.`);
}

export function checkGroup(value: unknown, code: InputCode): void {
  if (typeof value === 'string' || Number.isFinite(value)) return;
  const advice = "Pass a tenant's id, or leave it out.";
  throw new HeadgateError(code, `group must be text or a number, but is ${kindOnly(value)}. ${advice}`);
}

/** Returns `value` if it is one of `choices`. */
export function checkChoice<const Choice>(
  value: unknown,
  name: string,
  choices: readonly Choice[],
  code: InputCode,
): Choice {
  if (choices.includes(value as Choice)) return value as Choice;
  throw new HeadgateError(
    code,
    `${name} must be one of ${choices.map(describe).join(', ')}, but is ${describe(value)}.`,
  );
}

export function checkBoolean(value: unknown, name: string, code: InputCode): boolean {
  if (typeof value === 'boolean') return value;
  throw new HeadgateError(code, `${name} must be true or false, but is ${describe(value)}.`);
}

/** For an option that may be a function of the request. The limiter checks the limits' names at each call. */
export function checkCostOption(cost: unknown): void {
  if (cost === undefined || typeof cost === 'function') return;
  if (!isRecord(cost)) checkCount(cost, 'cost', 'INVALID_CONFIG');
  else for (const [name, units] of Object.entries(cost)) checkCount(units ?? 1, `cost.${name}`, 'INVALID_CONFIG');
}

/** For an option that may be a function of the request. The limiter checks the name itself at each call. */
export function checkTierOption(tier: unknown): void {
  if (tier === undefined || typeof tier === 'string' || typeof tier === 'function') return;
  throw new HeadgateError(
    'INVALID_CONFIG',
    `tier must be a tier's name or a function that gives one, but is ${describe(tier)}.`,
  );
}
