import { isRequestBound } from '../../runtime.ts';
import { setAlarm } from '../../stores/clock.ts';
import { dueAtMs, type Refusal } from './hold.ts';
import type { Line } from './line.ts';
import { MAX_PAUSE_MS, type Polls, pollsOf } from './polls.ts';

/** A line's one timer. */
export class Alarm {
  private readonly line: Line;
  private polls: Polls | undefined = undefined;
  private cancel: (() => void) | undefined = undefined;
  private ringAtMs = Infinity;
  /** The refusals since a waiter last passed. */
  private refusalCount = 0;

  constructor(line: Line) {
    this.line = line;
  }

  /** While the store is asked. The line still counts among those that may poll it. */
  pause(): void {
    this.cancel?.();
    this.cancel = undefined;
    this.ringAtMs = Infinity;
    if (this.line.store.isShared) this.pollsJoined();
  }

  stop(): void {
    this.cancel?.();
    this.polls?.remove(this.line);
    this.cancel = this.polls = undefined;
    this.ringAtMs = Infinity;
  }

  notePass(): void {
    this.refusalCount = 0;
  }

  /** Returns the longest that the refusal may be trusted. */
  noteRefusal({ isPolled }: Refusal): number {
    const pollCount = this.refusalCount++;
    if (isPolled) return this.pollsJoined().pauseMs(pollCount);
    return this.line.store.isShared ? MAX_PAUSE_MS : Infinity;
  }

  /** Rings no later than the line's queues need. Newcomers cannot put it off. */
  set(nowMs: number): void {
    // There a timer would end with the request that set it, so each waiter looks for itself.
    if (isRequestBound) return;
    const { line } = this;
    let dueMs = Infinity;
    let pollMs = Infinity;
    let isStoreDown = false;
    for (const [queue, { refusal, pollAtMs }] of line.heldQueues()) {
      const deadlineMs = queue.mostUrgent?.byDeadline.major ?? Infinity;
      dueMs = Math.min(dueMs, refusal.waitMs > 0 ? dueAtMs(refusal) : deadlineMs);
      pollMs = Math.min(pollMs, pollAtMs);
      const own = queue.hold;
      if (own) [dueMs, pollMs] = [Math.min(dueMs, dueAtMs(own.refusal)), Math.min(pollMs, own.pollAtMs)];
      isStoreDown ||= refusal.decision.reason === 'unavailable';
    }
    if (this.cancel !== undefined && this.ringAtMs <= Math.min(dueMs, pollMs)) return;
    this.cancel?.();
    this.ringAtMs = Math.min(dueMs, pollMs);
    // A store comes back in real time, whatever clock it has.
    const clock = isStoreDown ? undefined : line.store.clock;
    const ring = (): void => {
      this.cancel = undefined;
      line.ring(pollMs < dueMs);
    };
    const polls = this.pollsJoined();
    this.cancel =
      dueMs <= pollMs ? setAlarm(clock, dueMs - nowMs, true, ring) : polls.schedule(clock, pollMs - nowMs, ring);
  }

  private pollsJoined(): Polls {
    if (this.polls === undefined) {
      this.polls = pollsOf(this.line.store);
      this.polls.add(this.line);
    }
    return this.polls;
  }
}
