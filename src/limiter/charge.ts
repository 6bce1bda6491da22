import { type Adjustment, refundOf } from '../rules/adjust.ts';
import type { Call, Outcome } from '../rules/call.ts';
import { chargeTo, costTo, sumOfCosts } from '../rules/cost.ts';
import { setAlarm } from '../stores/clock.ts';
import type { UserEntry } from './core.ts';
import { countPlace, wake } from './key-state.ts';
import { noteFailure } from './outage.ts';

const RENEWALS_PER_LEASE = 3;
const RETRY_MS = 500;

/** What a permit was charged on one record, and the concurrency place that it holds there. */
export class Charge {
  private readonly charged: Outcome;
  private readonly entry: UserEntry;
  private hasPlace: boolean;
  private cancelRenewal: (() => void) | undefined;

  constructor(entry: UserEntry, charged: Outcome) {
    this.entry = entry;
    this.charged = charged;
    this.hasPlace = charged.plan.hasConcurrency;
    if (!this.hasPlace) return;
    countPlace(entry.table, entry.key, charged.plan, 1);
    this.renewIn(this.charged.plan.leaseMs / RENEWALS_PER_LEASE);
  }

  /** Corrects the charge to what the record's calls really cost, and releases. */
  settle(realCalls: readonly Call[]): Promise<void> {
    const { charged, entry } = this;
    const cost = sumOfCosts(realCalls, entry.call.plan);
    const changes = charged.plan.meters.map((meter) => costTo(meter, cost) - chargeTo(meter, entry.call, charged));
    return this.finish({ charged, changes, liftsBlock: false, label: entry.call.label });
  }

  refund(): Promise<void> {
    return this.finish(refundOf(this.entry.call, this.charged, true));
  }

  release(): Promise<void> {
    return this.finish(this.placeChange(0));
  }

  private async finish(adjustment: Adjustment): Promise<void> {
    const { core, table, key } = this.entry;
    const freesPlace = this.hasPlace;
    if (freesPlace) {
      this.hasPlace = false;
      this.cancelRenewal?.();
      countPlace(table, key, this.charged.plan, -1);
    }
    const { meters } = this.charged.plan;
    const changes = adjustment.changes.map((change, index) =>
      meters[index].isConcurrency ? -Number(freesPlace) : change,
    );
    if (!adjustment.liftsBlock && changes.every((change) => change === 0)) return;
    await this.apply({ ...adjustment, changes });
    if (adjustment.liftsBlock || changes.some((change) => change < 0)) wake(core.table, key);
  }

  private renewIn(delayMs: number): void {
    this.cancelRenewal = setAlarm(this.entry.core.config.store.clock, Math.ceil(delayMs), false, async () => {
      const periodMs = this.charged.plan.leaseMs / RENEWALS_PER_LEASE;
      this.renewIn(periodMs);
      const isRenewed = await this.applyQuietly(this.placeChange(1));
      // The release may have overtaken the renewal, which then took the place back. Freeing it twice does no harm.
      if (!this.hasPlace) await this.applyQuietly(this.placeChange(-1));
      if (isRenewed || !this.hasPlace) return;
      this.cancelRenewal?.();
      this.renewIn(Math.min(periodMs, RETRY_MS));
    });
  }

  private placeChange(change: number): Adjustment {
    const { charged } = this;
    const changes = charged.plan.meters.map((meter) => (meter.isConcurrency ? change : 0));
    return { charged, changes, liftsBlock: false, label: undefined };
  }

  /** Says whether the store took it now. One that did not delivers it later, unless it is a renewal. */
  private async apply(adjustment: Adjustment): Promise<boolean> {
    try {
      await this.entry.table.adjust(this.entry.key, adjustment);
      return true;
    } catch (error) {
      noteFailure([this.entry.core], error);
      return false;
    }
  }

  /** For timers, which have no caller to tell of a broken clock. */
  private applyQuietly(adjustment: Adjustment): Promise<boolean> {
    return this.apply(adjustment).catch(() => false);
  }
}
