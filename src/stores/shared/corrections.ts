// What a store owes its records after an outage: settles, refunds and releases that it could not deliver.

import type { Adjustment } from '../../rules/adjust.ts';
import { afterMs, detached, monotonicMs, sleep, unref } from '../../runtime.ts';
import { warnOnce } from '../../warn.ts';
import type { Health } from './health.ts';

/** How long a correction waits for the store. */
export const MAX_OWED_MS = 300_000;
const MAX_OWED = 100_000;
const RETRY_MS = 100;
const DRAIN_POLL_MS = 5;

/** A correction; or a question to the store, whose answer may call for some. */
export interface Owed {
  readonly lane: number;
  /** When it is given up, on the monotonic clock. */
  readonly untilMs: number;
  /** Whether giving it up deserves a warning. */
  readonly isCorrection: boolean;
  /** Called over and over while its lane is up, until it is deleted. It must see to it that it takes effect once. */
  retry(): void;
}

/** A renewal is no correction: its holder sends the next one, and a stale one would take back a place that was freed. */
export function isRenewal({ charged, changes }: Adjustment): boolean {
  return charged.plan.meters.some((meter, index) => meter.isConcurrency && changes[index] > 0);
}

/** A queue bounded in length and age. It probes by itself, since no more calls may come, but keeps no process alive. */
export class Corrections {
  private readonly health: Health;
  private readonly timeoutMs: number;
  private readonly probe: (lane: number) => void;
  /** Each with its number in the order of arrival. */
  private readonly owed = new Map<Owed, number>();
  private addedCount = 0;
  private tickDueMs = -Infinity;
  private isRetryDue = false;

  /** `probe` tries a lane that is down. If that succeeds, the store must call `retry`. */
  constructor(health: Health, timeoutMs: number, probe: (lane: number) => void) {
    this.health = health;
    this.timeoutMs = timeoutMs;
    this.probe = probe;
  }

  add(owed: Owed): void {
    if (this.owed.has(owed)) return;
    if (this.owed.size < MAX_OWED) this.owed.set(owed, ++this.addedCount);
    else warnOfLoss(owed, `${MAX_OWED.toLocaleString('en-US')} were already waiting for the store`);
    this.tickLater();
  }

  delete(owed: Owed): void {
    this.owed.delete(owed);
  }

  isOwedTo(lane: number): boolean {
    for (const owed of this.owed.keys()) if (owed.lane === lane) return true;
    return false;
  }

  retry(): void {
    const { health } = this;
    const nowMs = monotonicMs();
    const downLanes = new Set<number>();
    for (const owed of this.owed.keys()) {
      if (nowMs >= owed.untilMs) {
        this.owed.delete(owed);
        warnOfLoss(owed, `the store did not take it within ${MAX_OWED_MS / 60_000} minutes`);
      } else if (health.isDown(owed.lane)) downLanes.add(owed.lane);
      else owed.retry();
    }
    for (const lane of downLanes) if (health.claimProbe(lane)) this.probe(lane);
    this.tickLater();
  }

  /** One `retry` for all who ask in this turn. */
  retrySoon(): void {
    if (this.isRetryDue) return;
    this.isRetryDue = true;
    detached(() => {
      this.isRetryDue = false;
      this.retry();
    });
  }

  /** Resolves when what is owed now has been delivered, or when none of it has been for the length of the timeout. */
  async drain(): Promise<void> {
    if (this.owed.size === 0) return;
    for (const lane of this.health.downLanes) this.health.hint(lane);
    this.retry();
    // Twice, since the answers to questions add corrections.
    if ((await this.outwait(this.addedCount)) && (await this.outwait(this.addedCount))) return;
    if (![...this.owed.keys()].some(({ isCorrection }) => isCorrection)) return;
    warnOnce(
      'closed with corrections',
      'The store was closed while a settle, refund or release still waited for it. If the process ends now, that ' +
        'charge stays as it was, and its slot is held until the lease ends.',
    );
  }

  /** Says whether all up to that number have left the queue. */
  private async outwait(lastNumber: number): Promise<boolean> {
    let fewest = Infinity;
    for (let idleUntilMs = Infinity; ; await sleep(DRAIN_POLL_MS)) {
      let count = 0;
      for (const number of this.owed.values()) if (number <= lastNumber) count++;
      if (count === 0) return true;
      if (count < fewest) idleUntilMs = monotonicMs() + this.timeoutMs + RETRY_MS;
      else if (monotonicMs() >= idleUntilMs) return false;
      fewest = count;
    }
  }

  private tickLater(): void {
    const nowMs = monotonicMs();
    // A time and not a flag, because on workerd a timer ends with its request.
    if (this.owed.size === 0 || nowMs < this.tickDueMs + RETRY_MS) return;
    const dueMs = nowMs + RETRY_MS;
    this.tickDueMs = dueMs;
    const tick = (): void => {
      if (this.tickDueMs !== dueMs) return;
      this.tickDueMs = -Infinity;
      this.retry();
    };
    detached(() => unref(afterMs(RETRY_MS, tick)));
  }
}

function warnOfLoss({ isCorrection }: Owed, reason: string): void {
  if (!isCorrection) return;
  warnOnce(
    `lost correction: ${reason}`,
    `A settle, refund or release was dropped, because ${reason}. Its charge stays as it was, and its slot is held ` +
      'until the lease ends. Later cases will not be shown.',
  );
}
