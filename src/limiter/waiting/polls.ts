// When lines ask about what gives no sign: a place or a change in another process, or a store that is down.

import { afterMs, detached, isRequestBound, unref } from '../../runtime.ts';
import type { Backend } from '../../stores/backend.ts';
import { setAlarm, timeOn } from '../../stores/clock.ts';
import type { Clock } from '../../stores/types.ts';
import type { Wakeable } from '../key-state.ts';

const MIN_PAUSE_MS = 100;
/** A waiter sees another process's change within 5 s, which must leave time for the answer. */
export const MAX_PAUSE_MS = 4600;
/** Each line of a store lengthens every line's pause by this, which bounds their polls to about 2,000 a second. */
const PAUSE_PER_LINE_MS = 0.5;
/** A line that has just moved is likely to move again, so its first pauses are these shares of the whole. */
const FIRST_PAUSE_SHARES = [1 / 8, 1 / 2];
/** Long pauses end on a multiple of this, so that their polls reach the store in batches. */
const TICK_MS = 100;
const CLOSED_CHECK_MS = 250;

interface Tick {
  readonly rings: Set<() => void>;
  readonly cancel: () => void;
}

const pollsByStore = new WeakMap<Backend, Polls>();

export function pollsOf(store: Backend): Polls {
  // There a timer ends with the request that set it, so lines share none.
  if (isRequestBound) return new Polls(store);
  if (!pollsByStore.has(store)) pollsByStore.set(store, new Polls(store));
  return pollsByStore.get(store) as Polls;
}

/** Paces the lines of one store. */
export class Polls {
  private readonly store: Backend;
  private readonly lines = new Set<Wakeable>();
  private readonly ticks = new Map<number, Tick>();
  private isWatching = false;

  constructor(store: Backend) {
    this.store = store;
  }

  add(line: Wakeable): void {
    this.lines.add(line);
    if (this.isWatching || !this.store.isShared || isRequestBound) return;
    this.isWatching = true;
    detached(() => this.watchForClose());
  }

  remove(line: Wakeable): void {
    this.lines.delete(line);
  }

  /** The pause of a line that has polled this often since it last moved. */
  pauseMs(pollCount: number): number {
    const wholeMs = Math.min(MAX_PAUSE_MS, this.lines.size * PAUSE_PER_LINE_MS);
    return Math.max(MIN_PAUSE_MS, wholeMs * (FIRST_PAUSE_SHARES[pollCount] ?? 1));
  }

  /** Calls `ring` in at most `pauseMs`. Polls are spread out, so that processes do not keep meeting. */
  schedule(clock: Clock | undefined, pauseMs: number, ring: () => void): () => void {
    const delayMs = Math.ceil(pauseMs - Math.random() * Math.max(Math.min(pauseMs, MIN_PAUSE_MS) / 2, pauseMs / 8));
    if (delayMs < 2 * TICK_MS || clock !== this.store.clock) return setAlarm(clock, delayMs, true, ring);
    const nowMs = timeOn(clock);
    const dueMs = Math.floor((nowMs + delayMs) / TICK_MS) * TICK_MS;
    const { rings, cancel } = this.ticks.get(dueMs) ?? this.startTick(dueMs, nowMs);
    rings.add(ring);
    return () => {
      if (!rings.delete(ring) || rings.size > 0) return;
      cancel();
      this.ticks.delete(dueMs);
    };
  }

  private startTick(dueMs: number, nowMs: number): Tick {
    const rings = new Set<() => void>();
    const cancel = setAlarm(this.store.clock, dueMs - nowMs, true, () => {
      this.ticks.delete(dueMs);
      const due = [...rings];
      rings.clear();
      for (const ring of due) ring();
    });
    this.ticks.set(dueMs, { rings, cancel });
    return { rings, cancel };
  }

  /** Sleeping lines would hold the process open after its client is closed. Woken, they find that out and end. */
  private watchForClose(): void {
    this.isWatching = this.lines.size > 0;
    if (!this.isWatching) return;
    if (this.store.isClosed) for (const line of this.lines) line.wake();
    unref(afterMs(CLOSED_CHECK_MS, () => this.watchForClose()));
  }
}
