import { HeadgateError, type InputCode } from '../errors.ts';
import { describe } from '../limits/check.ts';
import { parseDuration } from '../limits/duration.ts';
import type { Duration } from '../limits/types.ts';
import { detached, MAX_TIMER_MS, unref } from '../runtime.ts';
import type { Clock } from './types.ts';

/** A clock for tests. Moving it also wakes waiters and renews leases. */
export interface ManualClock extends Clock {
  /** Moves to this time, in epoch milliseconds, and wakes the waiters that are due. */
  set(ms: number): void;
  /** Moves forward, and wakes the waiters that are due. */
  advance(duration: Duration): void;
}

type SetAlarm = (delayMs: number, ring: () => void) => () => void;

const SET_ALARM = Symbol.for('headgate.setAlarm');
/** Times stay far enough below 2^53 for sums with any span to be exact. This is the year 5138. */
export const MAX_TIME_MS = 1e14;

function wholeTime(value: unknown, what: string, code: InputCode): number {
  if (typeof value === 'number' && Math.abs(value) <= MAX_TIME_MS) return Math.floor(value);
  throw new HeadgateError(code, `${what} must be epoch milliseconds, as from Date.now(), but is ${describe(value)}.`);
}

export function checkClock(clock: unknown): Clock | undefined {
  if (clock === undefined || typeof (clock as Clock | null)?.now === 'function') return clock as Clock | undefined;
  throw new HeadgateError(
    'INVALID_CONFIG',
    `clock must be an object with a now() method, but is ${describe(clock)}. Write clock: { now: () => Date.now() }.`,
  );
}

/** The time by a user's clock, or by the system's if there is none. */
export function timeOn(clock: Clock | undefined): number {
  return clock === undefined ? Date.now() : wholeTime(clock.now(), 'The result of clock.now()', 'INVALID_CONFIG');
}

/** Calls `ring` when `delayMs` has passed on the clock, however long that is. Returns the function that cancels. */
export function setAlarm(clock: Clock | undefined, delayMs: number, keepsAlive: boolean, ring: () => void): () => void {
  const setManualAlarm = (clock as { [SET_ALARM]?: SetAlarm } | undefined)?.[SET_ALARM];
  if (setManualAlarm) return setManualAlarm(delayMs, ring);

  const askedAtMs = Date.now();
  let timer: ReturnType<typeof setTimeout> | undefined;
  let isCancelled = false;
  const sleep = (leftMs: number): void => {
    if (isCancelled) return;
    timer = leftMs > MAX_TIMER_MS ? setTimeout(sleep, MAX_TIMER_MS, leftMs - MAX_TIMER_MS) : setTimeout(ring, leftMs);
    if (!keepsAlive) unref(timer);
  };
  // Fake timers may have been moved on before this microtask runs.
  detached(() => sleep(Math.max(0, delayMs - Math.max(0, Date.now() - askedAtMs))));
  return () => {
    isCancelled = true;
    clearTimeout(timer);
  };
}

/** A clock that moves only when told to. It starts at `start`, by default 0. */
export function manualClock(start: number = 0): ManualClock {
  let nowMs = wholeTime(start, 'start', 'INVALID_CONFIG');
  // Alarms count forward movement only, as real timers do when the wall clock is set back.
  let elapsedMs = 0;
  const alarms = new Set<{ dueMs: number; ring: () => void }>();

  const set = (ms: number): void => {
    const nextMs = wholeTime(ms, 'The time', 'INVALID_ARGUMENT');
    elapsedMs += Math.max(0, nextMs - nowMs);
    nowMs = nextMs;
    const due = [...alarms].filter((alarm) => alarm.dueMs <= elapsedMs).sort((a, b) => a.dueMs - b.dueMs);
    for (const alarm of due) if (alarms.delete(alarm)) alarm.ring();
  };
  const setManualAlarm: SetAlarm = (delayMs, ring) => {
    const alarm = { dueMs: elapsedMs + delayMs, ring };
    alarms.add(alarm);
    return () => alarms.delete(alarm);
  };
  const clock: ManualClock = {
    now: () => nowMs,
    set,
    advance: (duration) => set(nowMs + parseDuration(duration, 'duration', 'INVALID_ARGUMENT')),
  };
  return Object.defineProperty(clock, SET_ALARM, { value: setManualAlarm });
}
