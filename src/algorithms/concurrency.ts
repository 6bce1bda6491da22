// Mirrored in lua/30-general/40-concurrency.lua.
import { EMPTY_AT, emptySlot, type Gauge, type List, Meter, type Slots, UNKNOWN_WAIT_MS, USED } from './meter.ts';

/** Who holds the places, in the order in which their leases lapse. */
class Holders implements List {
  ids: number[] = [];
  lapsesMs: number[] = [];

  lapsedCount(nowMs: number): number {
    let count = 0;
    while (count < this.ids.length && this.lapsesMs[count] <= nowMs) count++;
    return count;
  }

  remove(index: number, count: number): void {
    this.ids.splice(index, count);
    this.lapsesMs.splice(index, count);
  }

  copy(): Holders {
    return Object.assign(new Holders(), { ids: this.ids.slice(), lapsesMs: this.lapsesMs.slice() });
  }
}

/** Places held on a lease. A holder's id is the stamp of its charge. */
export class Concurrency extends Meter {
  read(slots: Slots, slot: number, nowMs: number, gauge: Gauge): void {
    gauge.clear();
    const lifeMs = slots.cells[slot + EMPTY_AT] - nowMs;
    if (lifeMs <= 0) return;
    gauge.lifeMs = lifeMs;
    gauge.used = slots.cells[slot + USED] - holdersOf(slots, slot).lapsedCount(nowMs);
  }

  charge(slots: Slots, slot: number, nowMs: number, gauge: Gauge, _cost: number, stamp: number): void {
    const holders = holdersOf(slots, slot);
    holders.remove(0, holders.lapsedCount(nowMs));
    const lapseMs = nowMs + this.pace;
    const index = holders.lapsesMs.findLastIndex((otherMs) => otherMs <= lapseMs) + 1;
    holders.ids.splice(index, 0, stamp);
    holders.lapsesMs.splice(index, 0, lapseMs);
    save(slots, slot, holders);
    this.read(slots, slot, nowMs, gauge);
  }

  giveBack(slots: Slots, slot: number, nowMs: number, gauge: Gauge, _amount: number, charged: Gauge): boolean {
    if (gauge.used === 0) return false;
    const holders = holdersOf(slots, slot);
    const index = holders.ids.indexOf(charged.mark);
    if (index < 0 || holders.lapsesMs[index] <= nowMs) return false;
    holders.remove(index, 1);
    gauge.used--;
    save(slots, slot, holders);
    return true;
  }

  /** Starts a holder's lease again. A place that has lapsed is taken back only if there is room. */
  renew(slots: Slots, slot: number, nowMs: number, gauge: Gauge, charged: Gauge): boolean {
    if (!this.giveBack(slots, slot, nowMs, gauge, 1, charged) && gauge.used >= this.limit) return false;
    this.charge(slots, slot, nowMs, gauge, 1, charged.mark);
    return true;
  }

  clamp(slots: Slots, slot: number, writtenMs: number, nowMs: number): void {
    const holders = holdersOf(slots, slot);
    holders.lapsesMs = holders.lapsesMs.map((lapseMs) => lapseMs - (writtenMs - nowMs));
    holders.remove(0, holders.lapsedCount(nowMs));
    save(slots, slot, holders);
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

function save(slots: Slots, slot: number, { lapsesMs }: Holders): void {
  if (lapsesMs.length === 0) {
    emptySlot(slots, slot);
    return;
  }
  slots.cells[slot + USED] = lapsesMs.length;
  slots.cells[slot + EMPTY_AT] = lapsesMs[lapsesMs.length - 1];
}
