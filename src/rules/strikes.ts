// Blocks that grow. Each strike takes the next length, and strikes are forgotten some time after the latest block ends.

import { type Growth, NO_BLOCK } from './call.ts';
import type { RecordView, Strikes } from './record.ts';

/** In place of the id of a block that is no longer known, which no permit has. */
export const UNKNOWN_BLOCK = -1;

export function strikesOf({ strikes }: RecordView, nowMs: number): Strikes | undefined {
  return strikes !== undefined && strikes.forgetAtMs > nowMs ? strikes : undefined;
}

/** Notes that a call was allowed. */
export function arm(record: RecordView, strikes: Strikes, nowMs: number): void {
  if (strikes.isArmed) return;
  record.strikes = { ...strikes, isArmed: true };
  record.timeMs = nowMs;
}

/** Notes a block that begins now, and returns its length. It is a new strike only if a call was allowed since the last. */
export function strike(record: RecordView, { lengthsMs, forgetAfterMs }: Growth, nowMs: number): number {
  const earlier = strikesOf(record, nowMs);
  const count = earlier === undefined ? 1 : earlier.count + Number(earlier.isArmed);
  const lengthMs = lengthsMs[Math.min(count, lengthsMs.length) - 1];
  record.strikes = {
    count,
    isArmed: false,
    forgetAtMs: nowMs + lengthMs + forgetAfterMs,
    forgetAfterMs,
    blockId: record.newStamp(),
    previousBlockId: earlier?.blockId ?? NO_BLOCK,
    previousForgetAtMs: earlier?.forgetAtMs ?? -Infinity,
  };
  return lengthMs;
}

/**
 * Takes back the latest strike for a permit taken while `afterBlockId` was the latest block, if that makes it one from
 * between the last two. Says whether the block is lifted.
 */
export function takeBackStrike(record: RecordView, afterBlockId: number, nowMs: number): boolean {
  const strikes = strikesOf(record, nowMs);
  if (strikes === undefined) return true;
  const { count, blockId, previousBlockId, previousForgetAtMs } = strikes;
  if (afterBlockId === blockId || (previousBlockId !== NO_BLOCK && afterBlockId !== previousBlockId)) return false;
  record.strikes =
    count === 1
      ? undefined
      : {
          ...strikes,
          count: count - 1,
          isArmed: true,
          forgetAtMs: previousForgetAtMs,
          blockId: previousBlockId,
          previousBlockId: UNKNOWN_BLOCK,
        };
  return true;
}

/** The latest block ends now, if it has not already. */
export function endBlockEarly(record: RecordView, nowMs: number): void {
  const strikes = strikesOf(record, nowMs);
  if (strikes === undefined) return;
  record.strikes = { ...strikes, forgetAtMs: Math.min(strikes.forgetAtMs, nowMs + strikes.forgetAfterMs) };
}

export function moveStrikesBack(record: RecordView, byMs: number): void {
  const { strikes } = record;
  if (strikes === undefined) return;
  const { forgetAtMs, previousForgetAtMs } = strikes;
  record.strikes = { ...strikes, forgetAtMs: forgetAtMs - byMs, previousForgetAtMs: previousForgetAtMs - byMs };
}
