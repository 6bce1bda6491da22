// Lua has no time zones, so each batch brings the periods that it may need: those of its calendars, around its time.
// A key's stored limits may have other calendars. The script then asks for them, and they are sent with that key from
// then on.

import type { Plan } from '../../algorithms/plan.ts';
import { Cache } from '../../limits/cache.ts';
import { type Calendar, calendarWithKey } from '../../limits/calendar.ts';
import { MAX_LIMITS } from '../../limits/resolve.ts';
import { MAX_MERGES } from '../../rules/limits.ts';
import { unknownZoneError } from './faults.ts';

/** How far the time at which a batch runs may be from the estimate. Further, and it takes a second trip. */
const MARGIN_MS = 60_000;
const MAX_REMEMBERED = 100_000;

/** By the name of a record. Weighed so that a key and a calendar come to about 100 bytes for each unit. */
const storedCalendars = new Cache<readonly string[]>(MAX_REMEMBERED, (_, keys) => 1 + keys.length);

const NONE: readonly string[] = [];

/** The keys of the calendars that are sent with a record. */
export function calendarsStoredOn(recordKey: string): readonly string[] {
  return storedCalendars.isEmpty ? NONE : (storedCalendars.get(recordKey) ?? NONE);
}

/** Notes, by their keys, all the calendars that a record's stored limits have. */
export function rememberCalendars(recordKey: string, calendarKeys: readonly string[]): void {
  if (calendarKeys.length === 0 && calendarsStoredOn(recordKey).length === 0) return;
  storedCalendars.set(recordKey, [...new Set(calendarKeys)].slice(0, MAX_LIMITS + MAX_MERGES));
}

/**
 * Remembers what the script has asked for. For each key, between semicolons, it gives its index, the calendar that it
 * needs now, and those that are stored. Returns an error if this runtime cannot answer.
 */
export function takeQuestion(fault: string, recordKeyAt: (index: number) => string): Error | undefined {
  for (const question of fault.split(';')) {
    const [, index, ...calendarKeys] = question.split('|');
    // This key only waits for another.
    if (index === undefined) continue;
    const calendars = calendarKeys.map(calendarWithKey);
    if (!calendars[0].isKnown) return unknownZoneError(calendars[0].timeZone);
    // A calendar's own key does not keep the reply alive.
    const keys = calendars.map(({ key }) => key);
    rememberCalendars(recordKeyAt(Number(index)), keys);
  }
  return undefined;
}

export function calendarKeysOf(plans: readonly Plan[]): string[] {
  return plans.flatMap(({ meters }) => meters.flatMap(({ calendar }) => calendar?.key ?? []));
}

/** The calendars of a batch's plans and records. */
export function calendarsFor(plans: readonly Plan[], recordKeys: readonly string[]): Calendar[] | undefined {
  let calendars: Set<Calendar> | undefined;
  const add = (calendar: Calendar): void => {
    calendars ??= new Set();
    if (calendar.isKnown) calendars.add(calendar);
  };
  for (const { meters } of plans) for (const { calendar } of meters) if (calendar !== undefined) add(calendar);
  for (const recordKey of recordKeys) for (const key of calendarsStoredOn(recordKey)) add(calendarWithKey(key));
  return calendars && [...calendars];
}

/** As JSON, by each calendar's key, the start and end of each of its periods near one of the times. */
export function periodsOnWire(calendars: readonly Calendar[], timesMs: readonly number[]): string {
  const lists = calendars.map((calendar) => {
    let bounds = '';
    let lastEndMs = Number.NaN;
    for (const timeMs of timesMs) {
      // No period is as short as the margin, so these two are all that are near.
      for (const nearMs of [timeMs - MARGIN_MS, timeMs + MARGIN_MS]) {
        const { startMs, endMs } = calendar.periodAt(nearMs);
        if (endMs !== lastEndMs) bounds += `,${startMs},${endMs}`;
        lastEndMs = endMs;
      }
    }
    return `"${calendar.key}":[${bounds.slice(1)}]`;
  });
  return `{${lists}}`;
}
