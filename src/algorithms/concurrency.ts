import { Holders } from './holders.ts';
import {
  EMPTY_AT,
  emptySlot,
  type Gauge,
  Mechanism,
  Meter,
  type MeterSpec,
  type Slots,
  UNKNOWN_WAIT_MS,
  USED,
} from './meter.ts';

/** Places held on a lease. A holder's id is the stamp of its charge. */
export class Concurrency extends Meter {
  declare readonly leaseMs: number;

  constructor(spec: MeterSpec, leaseMs: number) {
    super(Mechanism.CONCURRENCY, spec);
    this.leaseMs = leaseMs;
  }

  read(slots: Slots, slot: number, nowMs: number, gauge: Gauge): void {
    gauge.clear();
    const lifeMs = slots.cells[slot + EMPTY_AT] - nowMs;
    if (lifeMs <= 0) return;
    gauge.lifeMs = lifeMs;
    gauge.used = slots.cells[slot + USED] - holdersOf(slots, slot).lapsedCount(nowMs);
  }

  charge(slots: Slots, slot: number, nowMs: number, gauge: Gauge, _cost: number, stamp: number): void {
    const holders = holdersOf(slots, slot);
    holders.dropLapsed(nowMs);
    holders.add(stamp, nowMs + this.leaseMs);
    save(slots, slot, holders);
    this.read(slots, slot, nowMs, gauge);
  }

  giveBack(slots: Slots, slot: number, nowMs: number, gauge: Gauge, _amount: number, charged: Gauge): boolean {
    if (gauge.used === 0) return false;
    const holders = holdersOf(slots, slot);
    if (!holders.remove(charged.mark, nowMs)) return false;
    save(slots, slot, holders);
    gauge.used--;
    return true;
  }

  /** Starts a holder's lease again. A place that has lapsed is taken back only if there is room. */
  renew(slots: Slots, slot: number, nowMs: number, gauge: Gauge, charged: Gauge): boolean {
    if (!this.giveBack(slots, slot, nowMs, gauge, 1, charged) && gauge.used >= this.limit) return false;
    this.charge(slots, slot, nowMs, gauge, 1, charged.mark);
    return true;
  }

  clamp(slots: Slots, slot: number, writtenMs: number, nowMs: number): void {
    const holders = holdersOf(slots, slot).shifted(nowMs - writtenMs);
    holders.dropLapsed(nowMs);
    slots.lists.set(slot, holders);
    save(slots, slot, holders);
  }

  markOf(_slots: Slots, _slot: number, _nowMs: number, stamp: number): number {
    return stamp;
  }

  timeToFreeMs(): number {
    return UNKNOWN_WAIT_MS;
  }

  override lifeAfterChargeMs(gauge: Gauge): number {
    return gauge.lifeMs;
  }

  shortestSpanMs(): number {
    return 0;
  }
}

function holdersOf({ lists }: Slots, slot: number): Holders {
  if (!lists.has(slot)) lists.set(slot, new Holders());
  return lists.get(slot) as Holders;
}

function save(slots: Slots, slot: number, { size, lastLapseMs }: Holders): void {
  if (size === 0) {
    emptySlot(slots, slot);
    return;
  }
  slots.cells[slot + USED] = size;
  slots.cells[slot + EMPTY_AT] = lastLapseMs;
}
