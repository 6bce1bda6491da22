import { escapeText } from '../limits/escape.ts';
import type { Align, Limit, NamedLimit } from '../limits/types.ts';
import { Concurrency } from './concurrency.ts';
import { ContinuousBucket, FixedWindow, SteppedBucket } from './counters.ts';
import { Mechanism, type Meter, type MeterSpec } from './meter.ts';
import { Sliding } from './sliding.ts';

const DEFAULT_LEASE_MS = 30_000;
const DEFAULT_SLICES = 60;

/** Stands for the algorithm in a meter's id, which Redis stores. */
const LETTERS = {
  fixedWindow: 'f',
  tokenBucket: 't',
  gcra: 'g',
  slidingWindow: 'w',
  slidingLog: 'l',
  concurrency: 'c',
};

/** The limits of a call, with all that depends on them worked out once. */
export class Plan {
  readonly limits: readonly NamedLimit[];
  readonly meters: readonly Meter[];
  readonly hasConcurrency: boolean;
  /** The log with the longest period. */
  readonly longestLog: Sliding | undefined;
  private json: string | undefined;

  constructor(limits: readonly NamedLimit[]) {
    this.limits = limits;
    this.meters = limits.map(meterOf);
    this.hasConcurrency = this.meters.some((meter) => meter.isConcurrency);
    for (const meter of this.meters) {
      if (meter instanceof Sliding && meter.isLog && meter.perMs > (this.longestLog?.perMs ?? 0))
        this.longestLog = meter;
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
  const perMs = limit.algorithm === 'concurrency' ? 0 : limit.per;
  const id = `${LETTERS[limit.algorithm]}${perMs}:${escapeText(name)}`;
  const spec = (count: number, pace: number, align?: Align): MeterSpec => ({
    id,
    name,
    limit: count,
    perMs,
    pace,
    isEpochAligned: align !== 'first-call',
  });
  switch (limit.algorithm) {
    case 'fixedWindow':
      return new FixedWindow(Mechanism.FIXED, spec(limit.limit, 0, limit.align));
    case 'tokenBucket':
      return limit.stepped
        ? new SteppedBucket(Mechanism.STEPPED, spec(limit.capacity, limit.refill, limit.align))
        : new ContinuousBucket(Mechanism.CONTINUOUS, spec(limit.capacity, limit.refill));
    case 'gcra':
      // A rate of 0 admits nothing, whatever the burst; usage from an earlier rate still has to drain.
      return new ContinuousBucket(
        Mechanism.CONTINUOUS,
        limit.limit === 0 ? spec(0, 1) : spec(limit.burst ?? limit.limit, limit.limit),
      );
    case 'slidingWindow':
      return new Sliding(
        Mechanism.SLIDING,
        spec(limit.limit, limit.precision ?? Math.max(1, Math.floor(perMs / DEFAULT_SLICES))),
      );
    case 'slidingLog':
      return new Sliding(Mechanism.SLIDING, spec(limit.limit, 0));
    case 'concurrency':
      return new Concurrency(Mechanism.CONCURRENCY, spec(limit.limit, limit.lease ?? DEFAULT_LEASE_MS));
  }
}

/** One process's share of a limit among `instances`: rounded up, and with room for `need` if the whole limit has. */
export function shareOf(limit: Limit, instances: number, need: number): Limit {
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
