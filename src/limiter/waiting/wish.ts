// Checks the options of a call that waits.

import { HeadgateError } from '../../errors.ts';
import { checkGroup, checkPriority, describe } from '../../limits/check.ts';
import { parseDuration } from '../../limits/duration.ts';
import { timeOn } from '../../stores/clock.ts';
import type { UserEntry } from '../core.ts';
import { groupsOf, mergedOf } from '../decide.ts';
import type { WaitOptions } from '../types.ts';
import type { Wish } from './waiter.ts';

const CODE = 'INVALID_ARGUMENT';
const MAX_CLOCK_GAP_MS = 1000;

export function readWish(entries: readonly UserEntry[], options: WaitOptions): Wish {
  const { maxWait = Infinity, signal, priority = 0, group } = options;
  const maxWaitMs = parseDuration(maxWait, 'maxWait', CODE, { maxMs: Infinity });
  if (signal !== undefined && (typeof signal?.addEventListener !== 'function' || typeof signal.aborted !== 'boolean')) {
    throw new HeadgateError(CODE, `signal is ${describe(signal)}. Pass an AbortSignal, such as controller.signal.`);
  }
  checkPriority(priority, CODE);
  if (group !== undefined) checkGroup(group, CODE);
  const merged = entries.length === 1 ? entries : mergedOf(groupsOf(entries));
  const deadlineMs = maxWaitMs === Infinity ? Infinity : timeOnAll(merged) + maxWaitMs;
  return {
    entries,
    merged,
    priority,
    group: group === undefined ? undefined : `${group}`,
    maxWaitMs,
    deadlineMs,
    signal,
  };
}

/** Memory stores can be decided together, each with its own clock. */
function timeOnAll(entries: readonly UserEntry[]): number {
  const { clock } = entries[0].core.config.store;
  const nowMs = timeOn(clock);
  for (const { core, call } of entries) {
    const other = core.config.store.clock;
    if (other === clock || call.isShadow || Math.abs(timeOn(other) - nowMs) <= MAX_CLOCK_GAP_MS) continue;
    throw new HeadgateError(CODE, "maxWait needs one time, but the limiters' clocks disagree. Give them one clock.");
  }
  return nowMs;
}
