// Sees that every charge is corrected once: a correction that fails is sent again, and a permit that nobody got is
// given back.

import { HeadgateError } from '../../errors.ts';
import { type Adjustment, refundOf } from '../../rules/adjust.ts';
import { ALLOWED, type Call, HOLD, type Outcome, stopsDecision } from '../../rules/call.ts';
import { monotonicMs } from '../../runtime.ts';
import { isRecordError } from '../record-error.ts';
import type { Aftercare, CaredFor, RecordName } from './aftercare.ts';
import { type Corrections, MAX_OWED_MS, type Owed } from './corrections.ts';
import type { DenyCache } from './deny-cache.ts';

/** How corrections reach a store. */
export interface Courier {
  readonly corrections: Corrections;
  laneOf(recordName: RecordName): number;
  adjust(recordName: RecordName, adjustment: Adjustment, aftercare: Aftercare): Promise<void>;
}

/** Nearly every batch has a permit, and a charge that stays only allows less, so their receipts are not kept long. */
const PLAIN_PERMIT_MS = 30_000;

const ignore = (): void => {};
const hasPlace = ({ plan }: Call): boolean => plan.hasConcurrency;

export class Corrector {
  readonly courier: Courier;
  readonly denyCache: DenyCache | undefined;
  // Shared, so that a call makes none of its own.
  private readonly ofPlainPermit = this.ofLonePermit(PLAIN_PERMIT_MS);
  private readonly ofPlace = this.ofLonePermit(MAX_OWED_MS);

  constructor(courier: Courier, denyCache: DenyCache | undefined) {
    this.courier = courier;
    this.denyCache = denyCache;
  }

  /** Rejects if the first try fails, and goes on trying. */
  correct(recordName: RecordName, adjustment: Adjustment): Promise<void> {
    return new Correction(this, recordName, adjustment).send();
  }

  aftercareOf(call: Call): Aftercare | undefined {
    if (call.mode !== HOLD) return undefined;
    return hasPlace(call) ? this.ofPlace : this.ofPlainPermit;
  }

  /** For waiters on one record, who will ask again and must not pay twice. */
  aftercareInTurn(recordName: RecordName, calls: readonly Call[]): Aftercare {
    return this.ofPermits(calls, (outcomes) => {
      for (const [index, outcome] of outcomes.entries()) this.giveBack(recordName, calls[index], outcome);
    });
  }

  aftercareOfJoint(recordNames: readonly RecordName[], calls: readonly Call[]): Aftercare | undefined {
    if (calls[0].mode !== HOLD) return undefined;
    return this.ofPermits(calls, (outcomes) => {
      if (outcomes.some((outcome, index) => stopsDecision(calls[index], outcome))) return;
      for (const [index, outcome] of outcomes.entries()) this.giveBack(recordNames[index], calls[index], outcome);
    });
  }

  private ofLonePermit(keepMs: number): Aftercare {
    const ran = (operation: CaredFor, result: unknown): void => {
      if (result !== undefined) this.giveBack(operation, operation.call as Call, (result as Outcome[])[0]);
    };
    return { keepMs, ran, didNotRun: ignore };
  }

  private ofPermits(calls: readonly Call[], giveBack: (outcomes: Outcome[]) => void): Aftercare {
    return {
      keepMs: calls.some(hasPlace) ? MAX_OWED_MS : PLAIN_PERMIT_MS,
      ran: (_, result) => giveBack((result ?? []) as Outcome[]),
      didNotRun: ignore,
    };
  }

  private giveBack({ key, shard }: RecordName, call: Call, outcome: Outcome): void {
    if (outcome.verdict !== ALLOWED) return;
    const correction = new Correction(this, { key, shard }, refundOf(call, outcome, false));
    // At once, since `close()` must find it there.
    this.courier.corrections.add(correction);
    correction.retry();
  }
}

class Correction implements Owed, Aftercare {
  readonly keepMs = MAX_OWED_MS;
  readonly untilMs = monotonicMs() + MAX_OWED_MS;
  readonly isCorrection = true;
  private readonly corrector: Corrector;
  private readonly recordName: RecordName;
  private readonly adjustment: Adjustment;
  /** It stays `sent` while its batch is in doubt. */
  private state: 'unsent' | 'sent' | 'done' = 'unsent';

  constructor(corrector: Corrector, recordName: RecordName, adjustment: Adjustment) {
    this.corrector = corrector;
    this.recordName = recordName;
    this.adjustment = adjustment;
  }

  get lane(): number {
    return this.corrector.courier.laneOf(this.recordName);
  }

  async send(): Promise<void> {
    const { courier, denyCache } = this.corrector;
    const request = (): Promise<void> => courier.adjust(this.recordName, this.adjustment, this);
    this.state = 'sent';
    try {
      await (denyCache ? denyCache.change(this.recordName.key, request) : request());
      this.ran();
    } catch (error) {
      this.noteFailure(error);
      throw error;
    }
  }

  retry(): void {
    if (this.state === 'unsent') this.send().catch(ignore);
  }

  ran(): void {
    this.state = 'done';
    this.corrector.courier.corrections.delete(this);
  }

  didNotRun(): void {
    this.state = 'unsent';
    this.corrector.courier.corrections.add(this);
  }

  private noteFailure(error: unknown): void {
    if (this.state !== 'sent') return;
    // A broken clock, or a record that the store cannot change, will be no different next time.
    const isOutage = error instanceof HeadgateError && error.code === 'STORE_ERROR' && !isRecordError(error);
    if (isOutage) this.corrector.courier.corrections.add(this);
    else this.ran();
  }
}
