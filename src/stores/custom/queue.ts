import type { Adjustment } from '../../rules/adjust.ts';
import { detached, isRequestBound, monotonicMs } from '../../runtime.ts';
import { timeOn } from '../clock.ts';
import type { Aftercare, RecordName } from '../shared/aftercare.ts';
import { Corrections } from '../shared/corrections.ts';
import type { Courier } from '../shared/corrector.ts';
import { Health } from '../shared/health.ts';
import type { SharedSettings } from '../shared/options.ts';
import type { Clock } from '../types.ts';
import { type Host, maxIdsOf, type ReportingDriver } from './driver.ts';
import { type Database, LANE, Lane } from './lane.ts';
import { Operation, type Work } from './operation.ts';
import * as work from './work.ts';

/** Each update that hangs may hold a connection. Past this many, one more is risked only now and then. */
const MAX_HUNG = 2;
const PAUSE_WHILE_HUNG_MS = 10_000;

/** Takes a store's operations to its driver. */
export class Queue implements Database, Courier {
  readonly driver: ReportingDriver;
  readonly maxIds: number;
  readonly health: Health;
  readonly corrections: Corrections;
  readonly timeoutMs: number;
  private readonly clock: Clock | undefined;
  /** Where each request has a lane of its own, the results that `close` waits for. */
  private readonly results = new Set<Promise<unknown>>();
  private currentLane: Lane | undefined;
  private hungCount = 0;
  private lastHungMs = 0;

  constructor(driver: ReportingDriver, { timeoutMs, clock }: SharedSettings, host: Host) {
    const mayProbe = (): boolean => this.hungCount < MAX_HUNG || monotonicMs() > this.lastHungMs + PAUSE_WHILE_HUNG_MS;
    this.driver = driver;
    this.maxIds = maxIdsOf(driver);
    this.health = new Health(host.name, { isReady: () => !host.isClosed(), mayProbe }, timeoutMs);
    this.corrections = new Corrections(this.health, timeoutMs, () => this.lane.probe());
    this.timeoutMs = timeoutMs;
    this.clock = clock;
  }

  request<Result>(what: Work<Result>, aftercare?: Aftercare): Promise<Result> {
    const operation = new Operation(what, this.clock && timeOn(this.clock), aftercare);
    const { result } = operation;
    this.lane.add(operation);
    if (isRequestBound) {
      const forget = (): boolean => this.results.delete(result);
      this.results.add(result);
      result.then(forget, forget);
    }
    return result as Promise<Result>;
  }

  adjust({ key }: RecordName, adjustment: Adjustment, aftercare: Aftercare): Promise<void> {
    return this.request(work.adjusting(key, adjustment), aftercare);
  }

  laneOf(): number {
    return LANE;
  }

  noteHung(change: 1 | -1): void {
    this.hungCount += change;
    if (change > 0) this.lastHungMs = monotonicMs();
  }

  /** Resolves when every operation so far has been answered, and corrections are delivered or the store is seen to be down. */
  async close(): Promise<void> {
    await Promise.allSettled([...this.results, ...(this.currentLane?.operations.map(({ result }) => result) ?? [])]);
    await this.corrections.drain();
  }

  private get lane(): Lane {
    if (this.currentLane !== undefined) return this.currentLane;
    this.currentLane = new Lane(this);
    // There one request's calls must not wait on another's I/O, which ends with it.
    if (isRequestBound) detached(() => (this.currentLane = undefined));
    return this.currentLane;
  }
}
