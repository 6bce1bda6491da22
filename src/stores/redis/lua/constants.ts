// The build puts these values in place of their names in the Lua, so that each number has one home.

import { MAX_SHIFT_MS } from '../../../algorithms/calendar-window.ts';
import { EXACT_BELOW } from '../../../algorithms/exact.ts';
import { AT, EMPTY_AT, EXTRA, MAX_SPAN_MS, MAX_USED, Mechanism, RUN, USED } from '../../../algorithms/meter.ts';
import { LETTERS } from '../../../algorithms/plan.ts';
import * as call from '../../../rules/call.ts';
import { MAX_SKEW_MS } from '../../../rules/clock.ts';
import { CHECK, REFUSE, SPEND } from '../../../rules/decide.ts';
import { MAX_MERGES } from '../../../rules/limits.ts';
import { MAX_OTHER_LIMITS } from '../../../rules/slots.ts';
import { UNKNOWN_BLOCK } from '../../../rules/strikes.ts';
import * as format from '../format.ts';
import * as protocol from '../protocol.ts';
import * as stretch from '../stretch.ts';

/** A list stands for the set of its items. */
type Constant = number | string | readonly (number | string)[];

const plainValuesOf = (module: object): Record<string, Constant> =>
  Object.fromEntries(Object.entries(module).filter(([, value]) => ['number', 'string'].includes(typeof value)));

/** Lua counts from 1. */
const positionsOf = (names: readonly string[]): Record<string, number> =>
  Object.fromEntries(names.map((name, index) => [name, index + 1]));

const meterFields = positionsOf(stretch.METER_FIELDS);

export const CONSTANTS: Record<string, Constant> = {
  ...plainValuesOf(call),
  ...plainValuesOf(format),
  ...plainValuesOf(protocol),
  ...plainValuesOf(stretch),
  ...Mechanism,
  ...{ CHECK, REFUSE, SPEND, EXACT_BELOW, MAX_OTHER_LIMITS, MAX_SKEW_MS, MAX_SPAN_MS, MAX_USED },
  ...{ MAX_MERGES, MAX_SHIFT_MS, UNKNOWN_BLOCK },
  ...{ USED: USED + 1, AT: AT + 1, EXTRA: EXTRA + 1, RUN: RUN + 1, EMPTY_AT: EMPTY_AT + 1 },
  ...positionsOf(stretch.STRETCH_FIELDS),
  ...meterFields,
  // Each algorithm has one number of its own, in the same position.
  ...{ REFILL: meterFields.OWN_NUMBER, PRECISION_MS: meterFields.OWN_NUMBER, LEASE_MS: meterFields.OWN_NUMBER },
  ...{ PERIOD_START_MS: meterFields.PER_MS, PERIOD_END_MS: meterFields.OWN_NUMBER },
  // On the general path these come after the alignment: see `planOnWire`.
  ...{ ID: meterFields.ALIGNMENT + 1, NAME: meterFields.ALIGNMENT + 2, CALENDAR_KEY: meterFields.ALIGNMENT + 3 },
  WINDOW_LETTER: LETTERS.slidingWindow,
  LOG_LETTER: LETTERS.slidingLog,
  CONCURRENCY_LETTER: LETTERS.concurrency,
  CALENDAR_LETTER: LETTERS.calendarWindow,
  KNOWN_ALGORITHMS: Object.keys(LETTERS),
  KNOWN_MECHANISMS: Object.values(Mechanism),
};
