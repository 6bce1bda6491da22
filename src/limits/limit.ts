import { HeadgateError, type InputCode } from '../errors.ts';
import { checkAnchor } from './anchor.ts';
import { CALENDAR_UNITS } from './calendar.ts';
import { checkBoolean, checkChoice, checkCount, checkOptions } from './check.ts';
import { DAY_MS, formatDuration, parseDuration } from './duration.ts';
import type {
  Align,
  AnyLimit,
  CalendarWindow,
  Concurrency,
  Duration,
  FixedWindow,
  Gcra,
  SlidingLog,
  SlidingWindow,
  TokenBucket,
} from './types.ts';
import { checkZone } from './zone.ts';

export const PERIOD_RANGE = { minMs: 1, maxMs: 400 * DAY_MS };

const UNIT_NAMES = Object.keys(CALENDAR_UNITS);

/** Ten years, however many leap days they hold. */
const MAX_FILL_MS = BigInt(3653 * DAY_MS);

type Algorithm = AnyLimit['algorithm'];
type Fields = Readonly<Record<string, unknown>>;

/** What a limit function takes: the limit's fields, of which the optional ones may be `undefined`. */
type Options<L> = { [F in keyof L as Exclude<F, 'algorithm'>]: undefined extends L[F] ? L[F] | undefined : L[F] };

/** Never more than `limit` in any span of `per`. A rate such as `'100/min'` means this. */
export function slidingWindow(options: Options<SlidingWindow<Duration>>): SlidingWindow {
  return build('slidingWindow', options, 'INVALID_CONFIG');
}

/** Each charge leaves exactly `per` after it was made. Keeps an entry per call, which `history` lists. */
export function slidingLog(options: Options<SlidingLog<Duration>>): SlidingLog {
  return build('slidingLog', options, 'INVALID_CONFIG');
}

/** `limit` per window. Windows start at multiples of `per`, or with `align: 'first-call'` at the first charge. */
export function fixedWindow(options: Options<FixedWindow<Duration>>): FixedWindow {
  return build('fixedWindow', options, 'INVALID_CONFIG');
}

/** `limit` per day, week, month or year of the calendar in `timeZone`, such as a monthly quota from a billing day. */
export function calendarWindow(options: Options<CalendarWindow<Date | number | string>>): CalendarWindow {
  return build('calendarWindow', options, 'INVALID_CONFIG');
}

/** Starts with `capacity` and gains `refill` per `per`: continuously, or all at once if `stepped`. */
export function tokenBucket(options: Options<TokenBucket<Duration>>): TokenBucket {
  return build('tokenBucket', options, 'INVALID_CONFIG');
}

/** One unit each `per / limit`, and up to `burst` at once. */
export function gcra(options: Options<Gcra<Duration>>): Gcra {
  return build('gcra', options, 'INVALID_CONFIG');
}

/** At most `limit` permits held at once. A dead process's slots lapse after `lease`. */
export function concurrency(options: Options<Concurrency<Duration>>): Concurrency {
  return build('concurrency', options, 'INVALID_CONFIG');
}

/** A checked copy of a limit that came as data, with its durations in milliseconds. */
export function checkLimit({ algorithm, ...options }: Fields, code: InputCode): AnyLimit {
  return build(checkChoice(algorithm, 'algorithm', Object.keys(ALGORITHMS) as Algorithm[], code), options, code);
}

function build<A extends Algorithm>(
  algorithm: A,
  options: Fields,
  code: InputCode,
): Extract<AnyLimit, { algorithm: A }> {
  const { known, read } = ALGORITHMS[algorithm];
  // So that a limit can be spread into its own function: gcra({ ...base, burst: 1 }).
  checkOptions(options, options?.algorithm === algorithm ? [...known, 'algorithm'] : known, algorithm, code);
  const fields = Object.entries(read(options, code)).filter(([, value]) => value !== undefined);
  return { algorithm, ...Object.fromEntries(fields) } as Extract<AnyLimit, { algorithm: A }>;
}

export const ALGORITHMS: Record<Algorithm, { known: string[]; read(options: Fields, code: InputCode): Fields }> = {
  slidingWindow: {
    known: ['limit', 'per', 'precision'],
    read(options, code) {
      const rate = readRate(options, code);
      const range = { minMs: 1, maxMs: rate.per };
      return { ...rate, precision: optional(options.precision, (ms) => parseDuration(ms, 'precision', code, range)) };
    },
  },
  slidingLog: { known: ['limit', 'per'], read: readRate },
  fixedWindow: {
    known: ['limit', 'per', 'align'],
    read: (options, code) => ({ ...readRate(options, code), align: readAlign(options, code) }),
  },
  tokenBucket: { known: ['capacity', 'refill', 'per', 'stepped', 'align'], read: readTokenBucket },
  gcra: { known: ['limit', 'per', 'burst'], read: readGcra },
  concurrency: {
    known: ['limit', 'lease'],
    read: (options, code) => ({
      limit: checkCount(options.limit, 'limit', code),
      lease: optional(options.lease, (lease) => parseDuration(lease, 'lease', code, PERIOD_RANGE)),
    }),
  },
  calendarWindow: {
    known: ['limit', 'per', 'timeZone', 'anchor'],
    read: (options, code) => ({
      limit: checkCount(options.limit, 'limit', code),
      per: checkChoice(options.per, 'per', UNIT_NAMES, code),
      timeZone: optional(options.timeZone, (name) => checkZone(name, code)),
      anchor: optional(options.anchor, (anchor) => checkAnchor(anchor, code)),
    }),
  },
};

function optional<T>(value: unknown, read: (value: unknown) => T): T | undefined {
  return value === undefined ? undefined : read(value);
}

function readRate(options: Fields, code: InputCode): { limit: number; per: number } {
  return {
    limit: checkCount(options.limit, 'limit', code),
    per: parseDuration(options.per, 'per', code, PERIOD_RANGE),
  };
}

function readAlign(options: Fields, code: InputCode): Align | undefined {
  return optional(options.align, (align) => checkChoice(align, 'align', ['epoch', 'first-call'], code));
}

function readTokenBucket(options: Fields, code: InputCode): Fields {
  const capacity = checkCount(options.capacity, 'capacity', code);
  if (Number.isFinite(options.refill) && !Number.isInteger(options.refill)) {
    const advice = "Use a longer period: for 5 a minute, write refill: 5, per: '1m'.";
    throw new HeadgateError(code, `refill must be a whole number, but is ${options.refill}. ${advice}`);
  }
  const refill = checkCount(options.refill, 'refill', code, 1);
  const per = parseDuration(options.per, 'per', code, PERIOD_RANGE);
  const stepped = optional(options.stepped, (value) => checkBoolean(value, 'stepped', code));
  const align = readAlign(options, code);
  if (align !== undefined && stepped === undefined) {
    throw new HeadgateError(code, 'align applies only to a stepped bucket. Add stepped: true, or leave align out.');
  }
  if (!fillsInTime(capacity, refill, per, stepped)) {
    const bucket = `A capacity of ${capacity} at ${refill} per ${formatDuration(per)}`;
    throw new HeadgateError(code, `${bucket} takes over 10 years to fill. Lower capacity, or raise refill.`);
  }
  return { capacity, refill, per, stepped, align };
}

function readGcra(options: Fields, code: InputCode): Fields {
  const { limit, per } = readRate(options, code);
  const burst = optional(options.burst, (value) => checkCount(value, 'burst', code));
  if (burst !== undefined && !fillsInTime(burst, limit, per)) {
    const bucket = `A burst of ${burst} at ${limit} per ${formatDuration(per)}`;
    throw new HeadgateError(code, `${bucket} takes over 10 years to come back. Lower burst, or raise limit.`);
  }
  return { limit, per, burst };
}

function fillsInTime(capacity: number, refill: number, perMs: number, stepped = false): boolean {
  const [gain, per] = [BigInt(refill), BigInt(perMs)];
  const gainedInTime = stepped ? (MAX_FILL_MS / per) * gain : (MAX_FILL_MS * gain) / per;
  return BigInt(capacity) <= gainedInTime;
}
