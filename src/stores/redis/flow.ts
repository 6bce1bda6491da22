// How much a lane may have in flight, judged from how long its replies take. Load is counted in plain calls, each on a
// key of its own.

export const FULL_BATCH_LOAD = 64;
export const START_WINDOW = 16 * FULL_BATCH_LOAD;
/** A window starts wider on a long link, so that it still carries this much load a millisecond. */
const START_WINDOW_PER_MS = 20;
const MAX_WINDOW = 256 * FULL_BATCH_LOAD;
/** So little that it delays nothing behind it. */
const SLIGHT_LOAD = FULL_BATCH_LOAD / 4;
/** The most that a burst aims to add to the round trip. */
const MAX_QUEUEING_MS = 100;

/** A reply is slow if it takes this many times the quickest, and this much more. */
const SLOW_FACTOR = 1.5;
const SLOW_MARGIN_MS = 1;
/** The quickest reply is remembered for one to two of these, so that a link that has grown longer is seen as such. */
const ERA_MS = 5000;

/** What is measured of a batch. */
export interface Trip {
  /** When it was last given to the client. */
  readonly deliveredMs: number;
  readonly load: number;
  /** What was in flight when it was sent. */
  readonly loadAhead: number;
  readonly isInBurst: boolean;
}

export class Flow {
  /** What is in flight. */
  load = 0;
  private readonly timeoutMs: number;
  private readonly share: number;
  private startWindow: number;
  private window: number;
  /** The latest round trip with nothing of ours ahead of it. */
  private unqueuedMs = 0;
  private latestMs = 0;
  private quickestMs = Infinity;
  private quickestInEraMs = Infinity;
  private eraEndsMs = 0;

  /** `share` is below 1 for a lane that is one of many. */
  constructor(timeoutMs: number, share: number) {
    this.timeoutMs = timeoutMs;
    this.share = share;
    this.startWindow = share * START_WINDOW;
    this.window = this.startWindow;
  }

  get isFull(): boolean {
    return this.load >= this.window;
  }

  /** Whether Redis has work queued. One that is only far away answers as quickly as it ever did. */
  isBehind(oldestAgeMs: number): boolean {
    return Math.max(this.latestMs, oldestAgeMs) > SLOW_FACTOR * this.quickestMs + SLOW_MARGIN_MS;
  }

  /** What one burst has learned may not suit the next, whose calls may be dearer. */
  rest(): void {
    this.window = this.startWindow;
  }

  noteReply(trip: Trip, nowMs: number): void {
    const tookMs = nowMs - trip.deliveredMs;
    this.noteRoundTrip(tookMs, nowMs);
    const carried = trip.loadAhead + trip.load;
    if (trip.loadAhead <= SLIGHT_LOAD) this.unqueuedMs = tookMs;
    if (carried <= SLIGHT_LOAD) {
      this.startWindow = Math.min(MAX_WINDOW, this.share * (START_WINDOW + START_WINDOW_PER_MS * tookMs));
      this.window = Math.max(this.window, this.startWindow);
      return;
    }
    const spareMs = Math.min(MAX_QUEUEING_MS, Math.max(0, this.timeoutMs - this.unqueuedMs) / 5);
    const queuedMs = tookMs - this.unqueuedMs;
    // At the rate that this batch saw, so much would use up the time to spare.
    const fitting = (carried * (this.unqueuedMs + spareMs)) / tookMs;
    if (queuedMs <= spareMs) {
      const wider = queuedMs <= spareMs / 4 ? 2 * carried : Math.min(2 * carried, fitting);
      this.window = Math.min(MAX_WINDOW, Math.max(this.window, wider));
    } else if (trip.isInBurst) {
      this.window = Math.max(FULL_BATCH_LOAD, Math.min(this.window, fitting));
    }
  }

  private noteRoundTrip(tookMs: number, nowMs: number): void {
    if (nowMs >= this.eraEndsMs) {
      this.quickestMs = this.quickestInEraMs;
      this.quickestInEraMs = Infinity;
      this.eraEndsMs = nowMs + ERA_MS;
    }
    this.latestMs = tookMs;
    this.quickestMs = Math.min(this.quickestMs, tookMs);
    this.quickestInEraMs = Math.min(this.quickestInEraMs, tookMs);
  }
}
