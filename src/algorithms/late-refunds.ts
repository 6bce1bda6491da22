// How much a bucket takes back of a charge that it has been refilling since.
//
// A full bucket wastes its refill, so a charge that is held costs its holder nothing after a while. Were it all taken
// back, a caller could bank any amount as permits, and then spend it at once. Two rules bound that:
//
// - A charge as old as the bucket takes to fill returns nothing.
// - That alone would let old permits be swapped for new ones for ever. So once in each such time a line is drawn, and
//   the charges from before the line return at most one capacity between them.
//
// So, counting each call at its final cost, a span holds at most three capacities and its own refill. One of the three
// is the refill of a fill time, which a stepped bucket rounds up.
import { type Gauge, type List, ListKind, type PackedList, type Slots } from './meter.ts';

export class LateRefunds implements List {
  run = 0;
  /** When the line was drawn. */
  sinceMs = 0;
  /** What charges from before it have returned. */
  returned = 0;

  static unpack({ numbers }: PackedList): LateRefunds {
    return Object.assign(new LateRefunds(), { run: numbers[0], sinceMs: numbers[1], returned: numbers[2] });
  }

  get kind(): number {
    return ListKind.LATE_REFUNDS;
  }

  pack(): PackedList {
    return { numbers: [this.run, this.sinceMs, this.returned] };
  }

  copy(): LateRefunds {
    return Object.assign(new LateRefunds(), this);
  }
}

export interface Bucket {
  readonly limit: number;
  /** The time that it takes to fill from empty. */
  readonly fillMs: number;
}

/** How much of `amount` goes back, which is noted. A counter's mark is the time of its charge. */
export function admitRefund(
  { lists }: Slots,
  slot: number,
  { limit, fillMs }: Bucket,
  nowMs: number,
  amount: number,
  { run, mark: chargedMs }: Gauge,
): number {
  if (chargedMs === nowMs) return amount;
  if (nowMs - chargedMs >= fillMs) return 0;
  let refunds = lists.get(slot) as LateRefunds | undefined;
  if (refunds?.run !== run || refunds.sinceMs > nowMs || nowMs - refunds.sinceMs >= fillMs) {
    refunds = Object.assign(new LateRefunds(), { run, sinceMs: nowMs });
  }
  const isFromBefore = chargedMs < refunds.sinceMs;
  const admitted = isFromBefore ? Math.max(0, Math.min(amount, limit - refunds.returned)) : amount;
  if (isFromBefore) refunds.returned += admitted;
  if (admitted > 0) lists.set(slot, refunds);
  return admitted;
}
