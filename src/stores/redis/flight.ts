import { monotonicMs } from '../../runtime.ts';
import type { Watched } from '../shared/watchdog.ts';
import type { Batch } from './batch.ts';
import type { Doubt } from './doubt.ts';
import { FULL_BATCH_LOAD, type Trip } from './flow.ts';
import type { Parcel } from './sender.ts';

/** A batch on its way. Its times are on the monotonic clock. */
export class Flight implements Trip, Watched {
  readonly batch: Batch;
  readonly parcel: Parcel;
  readonly sentMs: number;
  readonly load: number;
  readonly loadAhead: number;
  readonly allLoadAhead: number;
  deliveredMs = 0;
  /** When its callers stop waiting. */
  expiresMs: number;
  reprieves = 0;
  restarts = 0;
  /** Whether an answer to an earlier batch restarts its timeout. */
  isInBurst = false;
  isOver = false;
  /** Once it has failed, if it matters whether it ran. */
  doubt: Doubt | undefined;

  constructor(batch: Batch, parcel: Parcel, leftMs: number, loadAhead: number, allLoadAhead: number) {
    this.batch = batch;
    this.parcel = parcel;
    this.sentMs = parcel.packedMs;
    this.load = Math.ceil(batch.fullness * FULL_BATCH_LOAD);
    this.loadAhead = loadAhead;
    this.allLoadAhead = allLoadAhead;
    this.expiresMs = this.sentMs + leftMs;
  }

  get leftMs(): number {
    return this.expiresMs - monotonicMs();
  }
}
