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
/** Replies must be slow for this many round trips on end, which a long link's jitter seldom makes them. */
const SLOW_TRIPS = 3;
/** The quickest reply is remembered for one to two of these, so that a link that has grown longer is seen as such. */
const ERA_MS = 5000;

/** What is measured of a batch. */
export interface Trip {
  /** When it was last given to the client. */
  readonly deliveredMs: number;
  readonly load: number;
  /** What its lane had in flight when it was sent. */
  readonly loadAhead: number;
  /** The same for all lanes. */
  readonly allLoadAhead: number;
  readonly isInBurst: boolean;
}

/** The latest round trips with nothing of ours ahead. Lanes share them, since in a burst most never see one. */
export class Distance {
  anyBatchMs = 0;
  slightBatchMs = 0;
}

export class Flow {
  /** What is in flight. */
  load = 0;
  private readonly timeoutMs: number;
  private readonly share: number;
  private readonly distance: Distance;
  private window: number;
  /** Since when every reply has been slow, and for how long that was at the latest. */
  private slowSinceMs = Infinity;
  private slowForMs = 0;
  private quickestMs = Infinity;
  private quickestInEraMs = Infinity;
  private eraEndsMs = 0;

  /** `share` is below 1 for a lane that is one of many. */
  constructor(timeoutMs: number, share: number, distance: Distance) {
    this.timeoutMs = timeoutMs;
    this.share = share;
    this.distance = distance;
    this.window = this.startWindow;
  }

  private get startWindow(): number {
    return Math.min(MAX_WINDOW, this.share * (START_WINDOW + START_WINDOW_PER_MS * this.distance.slightBatchMs));
  }

  get isFull(): boolean {
    return this.load >= this.window;
  }

  /** Whether Redis has work queued. One that is only far away answers as quickly as it ever did. */
  isBehind(oldestAgeMs: number): boolean {
    return Math.max(this.slowForMs, this.overdueMs(oldestAgeMs)) > SLOW_TRIPS * this.quickestMs;
  }

  private overdueMs(ageMs: number): number {
    return ageMs - SLOW_FACTOR * this.quickestMs - SLOW_MARGIN_MS;
  }

  /** What one burst has learned may not suit the next, whose calls may be dearer. */
  rest(): void {
    this.window = this.startWindow;
  }

  /** `isLate` if the batch missed its deadline. */
  noteReply(trip: Trip, nowMs: number, isLate: boolean): void {
    const tookMs = nowMs - trip.deliveredMs;
    this.noteRoundTrip(tookMs, nowMs);
    const carried = trip.loadAhead + trip.load;
    const { distance } = this;
    if (trip.allLoadAhead <= SLIGHT_LOAD) distance.anyBatchMs = tookMs;
    if (trip.allLoadAhead + trip.load <= SLIGHT_LOAD) {
      distance.slightBatchMs = tookMs;
      this.window = Math.max(this.window, this.startWindow);
      return;
    }
    // A busy process reads a reply late. Taken for the distance, that time would have the window aim past the deadline.
    if (isLate) distance.anyBatchMs = Math.min(distance.anyBatchMs, this.timeoutMs / 2);
    const unqueuedMs = distance.anyBatchMs;
    const spareMs = Math.min(MAX_QUEUEING_MS, Math.max(0, this.timeoutMs - unqueuedMs) / 5);
    const queuedMs = tookMs - unqueuedMs;
    // At the rate that this batch saw, so much would use up the time to spare.
    const fitting = (carried * (unqueuedMs + spareMs)) / tookMs;
    if (isLate) {
      this.window = Math.max(FULL_BATCH_LOAD, Math.min(this.window, fitting, carried / 2));
    } else if (queuedMs <= spareMs) {
      const wider = queuedMs <= spareMs / 4 ? 2 * carried : Math.min(2 * carried, fitting);
      this.window = Math.min(MAX_WINDOW, Math.max(this.window, wider));
    } else if (trip.isInBurst) {
      // A slow reply may be none of our doing, and a narrow window would then queue a steady load. So it takes a missed
      // deadline to go below the start.
      const least = this.window < this.startWindow ? FULL_BATCH_LOAD : this.startWindow;
      this.window = Math.max(least, Math.min(this.window, fitting));
    }
  }

  private noteRoundTrip(tookMs: number, nowMs: number): void {
    if (nowMs >= this.eraEndsMs) {
      this.quickestMs = this.quickestInEraMs;
      this.quickestInEraMs = Infinity;
      this.eraEndsMs = nowMs + ERA_MS;
    }
    this.quickestMs = Math.min(this.quickestMs, tookMs);
    this.quickestInEraMs = Math.min(this.quickestInEraMs, tookMs);
    const overdueMs = this.overdueMs(tookMs);
    this.slowSinceMs = overdueMs > 0 ? Math.min(this.slowSinceMs, nowMs - overdueMs) : Infinity;
    this.slowForMs = Math.max(0, nowMs - this.slowSinceMs);
  }
}
