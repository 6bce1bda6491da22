import { afterMs, detached, monotonicMs } from '../../runtime.ts';

const MAX_TICK_MS = 50;
const MIN_STALL_MS = 10;
/** So that a loop that stalls on every turn still sees an outage. */
const MAX_REPRIEVES = 3;

export interface Watched {
  expiresMs: number;
  reprieves: number;
}

/** Times out flights with one timer. It ticks, so as to tell a stalled event loop from a silent store. */
export class Watchdog<Flight extends Watched> {
  private readonly flights: ReadonlySet<Flight>;
  private readonly timeoutMs: number;
  private readonly onExpiry: (flight: Flight) => void;
  private readonly onTick: (() => void) | undefined;
  /** When the next tick is due, while there is one. */
  private dueMs: number | undefined;

  constructor(
    flights: ReadonlySet<Flight>,
    timeoutMs: number,
    onExpiry: (flight: Flight) => void,
    onTick?: () => void,
  ) {
    this.flights = flights;
    this.timeoutMs = timeoutMs;
    this.onExpiry = onExpiry;
    this.onTick = onTick;
  }

  /** Ticks until no flight is left. */
  start(): void {
    if (this.dueMs !== undefined) return;
    const delayMs = this.tickMs;
    this.dueMs = monotonicMs() + delayMs;
    detached(() => afterMs(delayMs, () => this.tick()));
  }

  /** If the tick is overdue, the loop has stalled: a request may not have been written yet, or its reply not read. */
  allowForStall(): void {
    const nowMs = monotonicMs();
    const stallMs = nowMs - (this.dueMs ?? nowMs);
    if (stallMs < MIN_STALL_MS) return;
    this.dueMs = nowMs;
    const expiresMs = nowMs + Math.min(stallMs + MIN_STALL_MS, this.timeoutMs);
    for (const flight of this.flights) {
      if (flight.expiresMs < expiresMs && flight.reprieves++ < MAX_REPRIEVES) flight.expiresMs = expiresMs;
    }
  }

  /** The longest time between ticks. */
  get tickMs(): number {
    return Math.ceil(Math.min(MAX_TICK_MS, this.timeoutMs / 4));
  }

  private tick(): void {
    this.allowForStall();
    const nowMs = monotonicMs();
    for (const flight of this.flights) if (flight.expiresMs <= nowMs) this.onExpiry(flight);
    this.onTick?.();
    this.dueMs = undefined;
    if (this.flights.size === 0) return;
    let delayMs = this.tickMs;
    for (const flight of this.flights) delayMs = Math.min(delayMs, Math.ceil(flight.expiresMs - nowMs));
    this.dueMs = monotonicMs() + delayMs;
    afterMs(delayMs, () => this.tick());
  }
}
