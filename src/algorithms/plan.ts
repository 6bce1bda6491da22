import { CALENDAR_UNITS, calendarOf } from '../limits/calendar.ts';
import { escapeText, unescapeText } from '../limits/escape.ts';
import type { AnyLimit, NamedLimit } from '../limits/types.ts';
import { CalendarWindow, longestPeriodMs } from './calendar-window.ts';
import { Concurrency } from './concurrency.ts';
import { ContinuousBucket, FixedWindow, SteppedBucket } from './counters.ts';
import { Mechanism, type Meter, type MeterSpec } from './meter.ts';
import { Sliding } from './sliding.ts';

const DEFAULT_LEASE_MS = 30_000;
const DEFAULT_SLICES = 60;

/** Stands for the algorithm in a meter's id, which Redis stores. */
export const LETTERS = {
  fixedWindow: 'f',
  tokenBucket: 't',
  gcra: 'g',
  slidingWindow: 'w',
  slidingLog: 'l',
  concurrency: 'c',
  calendarWindow: 'q',
};

/** The limits of a call, with all that depends on them worked out once. */
export class Plan {
  readonly limits: readonly NamedLimit[];
  readonly meters: readonly Meter[];
  readonly hasConcurrency: boolean;
  /** The shortest lease of its concurrency limits. */
  readonly leaseMs: number = Infinity;
  /** The log with the longest period. */
  readonly longestLog: Sliding | undefined;
  private json: string | undefined;

  /** `meters` may be those of other plans, and so of the package's other build. */
  constructor(limits: readonly NamedLimit[], meters: readonly Meter[] = limits.map(meterOf)) {
    this.limits = limits;
    this.meters = meters;
    this.hasConcurrency = this.meters.some((meter) => meter.isConcurrency);
    for (const meter of this.meters) {
      if (meter.isConcurrency) this.leaseMs = Math.min(this.leaseMs, (meter as Concurrency).leaseMs);
      const isLog = meter.mechanism === Mechanism.SLIDING && (meter as Sliding).isLog;
      if (isLog && meter.perMs > (this.longestLog?.perMs ?? 0)) this.longestLog = meter as Sliding;
    }
  }

  /** The limits as JSON. Plans with the same text are the same plan. */
  get text(): string {
    this.json ??= JSON.stringify(this.limits);
    return this.json;
  }
}

export const NO_LIMITS: Plan = new Plan([]);

function meterOf({ name, limit }: NamedLimit): Meter {
  const per = limit.algorithm === 'concurrency' ? 0 : limit.per;
  const perMs = typeof per === 'number' ? per : longestPeriodMs(per);
  const id = `${LETTERS[limit.algorithm]}${per}:${escapeText(name)}`;
  const spec = (count: number): MeterSpec => ({ id, name, limit: count, perMs });
  switch (limit.algorithm) {
    case 'fixedWindow':
      return new FixedWindow(spec(limit.limit), limit.align);
    case 'tokenBucket':
      return limit.stepped
        ? new SteppedBucket(spec(limit.capacity), limit.refill, limit.align)
        : new ContinuousBucket(spec(limit.capacity), limit.refill);
    case 'gcra':
      // A rate of 0 admits nothing, whatever the burst; usage from an earlier rate still has to drain.
      return limit.limit === 0
        ? new ContinuousBucket(spec(0), 1)
        : new ContinuousBucket(spec(limit.burst ?? limit.limit), limit.limit);
    case 'slidingWindow':
      return new Sliding(spec(limit.limit), limit.precision ?? Math.max(1, Math.floor(perMs / DEFAULT_SLICES)));
    case 'slidingLog':
      return new Sliding(spec(limit.limit));
    case 'concurrency':
      return new Concurrency(spec(limit.limit), limit.lease ?? DEFAULT_LEASE_MS);
    case 'calendarWindow':
      return new CalendarWindow(spec(limit.limit), calendarOf(limit));
  }
}

/** A meter that can move and expire the usage of that id, though it knows no limit. Nothing for an unknown algorithm. */
export function meterOfId(id: string): Meter | undefined {
  const [, letter, period, name] = /^(.)(\w+):(.*)$/.exec(id) ?? [];
  const algorithm = Object.entries(LETTERS).find(([, each]) => each === letter)?.[0];
  const per = algorithm === 'calendarWindow' ? period : Number(period);
  if (algorithm === undefined || (typeof per === 'string' && !Object.hasOwn(CALENDAR_UNITS, per))) return undefined;
  return meterOf({ name: unescapeText(name), limit: { algorithm, per, limit: 0, capacity: 0, refill: 1 } as AnyLimit });
}

/** One process's share of a limit among `instances`: rounded up, and with room for `need` if the whole limit has. */
export function shareOf(limit: AnyLimit, instances: number, need: number): AnyLimit {
  const rate = (count: number): number => Math.ceil(count / instances);
  const room = (count: number): number => Math.max(rate(count), Math.min(need, count));
  switch (limit.algorithm) {
    case 'tokenBucket':
      return { ...limit, capacity: room(limit.capacity), refill: rate(limit.refill) };
    case 'gcra':
      return { ...limit, limit: rate(limit.limit), burst: room(limit.burst ?? limit.limit) };
    default:
      return { ...limit, limit: room(limit.limit) };
  }
}
