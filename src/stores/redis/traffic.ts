import type { Flight } from './flight.ts';
import { Distance } from './flow.ts';

/** What all of a store's lanes have in flight. They share a link, so a batch may wait behind another lane's. */
export class Traffic {
  readonly distance: Distance = new Distance();
  load = 0;
  /** When Redis last ran a batch. */
  progressMs = -Infinity;
  private readonly timeoutMs: number;
  private readonly burst = new Set<Flight>();

  constructor(timeoutMs: number) {
    this.timeoutMs = timeoutMs;
  }

  add(flight: Flight): void {
    this.load += flight.load;
  }

  remove(flight: Flight): void {
    this.load -= flight.load;
    if (flight.isInBurst) this.burst.delete(flight);
  }

  countInBurst(flight: Flight): void {
    flight.isInBurst = true;
    this.burst.add(flight);
  }

  /** In a burst, a batch's timeout runs from the last answer to one sent before it. Those run out, so it still ends. */
  noteAnswer({ deliveredMs }: Flight, nowMs: number): void {
    if (this.burst.size === 0) return;
    for (const later of this.burst) if (later.deliveredMs >= deliveredMs) later.expiresMs = nowMs + this.timeoutMs;
  }
}
