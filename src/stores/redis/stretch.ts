// What the script's lean path is sent: one call on neighbouring keys, as bytes, which Redis reads faster than text.

import { Mechanism, type Meter } from '../../algorithms/meter.ts';
import type { Plan } from '../../algorithms/plan.ts';
import { type Call, HOLD, PEEK } from '../../rules/call.ts';
import { costTo } from '../../rules/cost.ts';
import { CHECKSUM_AND_TIME_SIZE, ENDS_SIZE, FORMAT_VERSION, RECORD_MARK, SIZE_SIZE, SLOT_SIZE } from './format.ts';
import { JOINT_HEADER_SIZE } from './protocol.ts';
import { isEpochAligned, ownNumberOf } from './wire.ts';

// What `struct.unpack` gives for each format, by the names that the Lua uses. Text comes after its length.
export const STRETCH_FORMAT = '<HHBBdBHHc0Hc0Hc0';
export const STRETCH_FIELDS = [
  ...['FIRST_KEY', 'LAST_KEY', 'IS_HELD', 'MAY_BLOCK', 'CLOCK_MS'],
  ...['METER_COUNT', 'HEAD_SIZE', 'HEAD_PREFIX', 'HEAD_FORMAT', 'CHECKSUM_OFFSET', 'STRETCH_END'],
] as const;
/**
 * `NEED` is what one call costs the limit, and `AMOUNT` what all the like calls on a key do. A calendar window has the
 * start and end of a period in place of `PER_MS` and `OWN_NUMBER`.
 */
export const METER_FORMAT = '<BdddBBddHc0';
export const METER_FIELDS = [
  ...['NEXT_METER', 'MECHANISM', 'LIMIT', 'PER_MS', 'OWN_NUMBER', 'ALIGNMENT'],
  ...['HAS_OWN_PHASE', 'NEED', 'AMOUNT', 'SERIES_NAME', 'METER_END'],
] as const;

// Alignments.
export const TO_FIRST_CALL = 0;
export const TO_EPOCH = 1;

/** Few enough that the script's checksum is exact in any order of adding. */
const MAX_METERS = 6;

/** Whether the lean path can take the call. */
export function isLean({ plan, mode, cost, isPartial, headroom }: Call): boolean {
  const { meters } = plan;
  if (mode === PEEK || isPartial || headroom > 0 || plan.hasConcurrency || plan.longestLog !== undefined) return false;
  for (const meter of meters) {
    const need = costTo(meter, cost);
    if (need === 0 || need > meter.limit) return false;
  }
  return meters.length > 0 && meters.length <= MAX_METERS;
}

/** Whether the lean path reports the meter's phase. If not, the time tells it. */
export const hasOwnPhase = (meter: Meter): boolean =>
  meter.calendar === undefined && meter.commonPhase(0) === undefined;

export interface Stretch {
  readonly firstKey: number;
  lastKey: number;
  readonly call: Call;
  /** How many times it is made on each key. */
  readonly count: number;
  readonly clockMs: number | undefined;
}

/** The bytes of a plan's stretches, and where in them each meter's need goes. */
interface Template {
  readonly bytes: Uint8Array;
  readonly needOffsets: readonly number[];
}

const templates = new WeakMap<Plan, Template>();

function templateOf(plan: Plan): Template {
  let template = templates.get(plan);
  if (template === undefined) {
    template = makeTemplate(plan.meters);
    templates.set(plan, template);
  }
  return template;
}

const short = (value: number): number[] => [value & 0xff, value >> 8];
const text = (latin1: string): number[] => [...short(latin1.length), ...Array.from(latin1, (c) => c.charCodeAt(0))];
const scratch = new DataView(new ArrayBuffer(8));

function double(value: number): number[] {
  scratch.setFloat64(0, value, true);
  return [...new Uint8Array(scratch.buffer)];
}

/** The bytes from `FIRST_KEY` to `CLOCK_MS`. */
const CALL_SIZE = 14;
/** The bytes from `PER_MS` up to `NEED`. */
const PER_TO_NEED_SIZE = 18;

function makeTemplate(meters: readonly Meter[]): Template {
  const prefix = `${RECORD_MARK}${String.fromCharCode(FORMAT_VERSION)}${meters.map(({ id }) => `${id} `).join('')};`;
  const checksumOffset = SIZE_SIZE + prefix.length + ENDS_SIZE;
  const headSize = checksumOffset + CHECKSUM_AND_TIME_SIZE + meters.length * SLOT_SIZE;
  // The head as far as the end of its first slot.
  const headFormat = `<I4c${prefix.length}ddddddddd`;
  const bytes: number[] = new Array(CALL_SIZE).fill(0);
  bytes.push(meters.length, ...short(headSize), ...text(prefix), ...text(headFormat), ...text(`${checksumOffset}`));
  const needOffsets: number[] = [];
  // The last goes first, since the script links each to the one that it read before.
  for (let index = meters.length - 1; index >= 0; index--) {
    const meter = meters[index];
    bytes.push(meter.mechanism, ...double(meter.limit), ...double(meter.perMs), ...double(ownNumberOf(meter)));
    bytes.push(isEpochAligned(meter) ? TO_EPOCH : TO_FIRST_CALL, Number(hasOwnPhase(meter)));
    needOffsets[index] = bytes.length;
    // A section's name comes after its own length too.
    const seriesName = meter.mechanism === Mechanism.SLIDING ? String.fromCharCode(...text(`list:${meter.id}`)) : '';
    bytes.push(...double(0), ...double(0), ...text(seriesName));
  }
  return { bytes: Uint8Array.from(bytes), needOffsets };
}

export function sizeOfStretch({ call }: Stretch): number {
  return templateOf(call.plan).bytes.length;
}

/** `view` is of `target`, and Redis's time is about `redisMs`. Returns the offset after the stretch. */
export function writeStretch(
  target: Uint8Array,
  view: DataView,
  offset: number,
  stretch: Stretch,
  redisMs: number,
): number {
  const { call } = stretch;
  const { bytes, needOffsets } = templateOf(call.plan);
  target.set(bytes, offset);
  view.setUint16(offset, stretch.firstKey, true);
  view.setUint16(offset + 2, stretch.lastKey, true);
  target[offset + 4] = Number(call.mode === HOLD);
  target[offset + 5] = Number(call.blockForMs > 0);
  view.setFloat64(offset + 6, stretch.clockMs ?? 0, true);
  for (let index = 0; index < needOffsets.length; index++) {
    const meter = call.plan.meters[index];
    const needAt = offset + needOffsets[index];
    const need = costTo(meter, call.cost);
    view.setFloat64(needAt, need, true);
    view.setFloat64(needAt + 8, need * stretch.count, true);
    if (meter.calendar === undefined) continue;
    const { startMs, endMs } = meter.calendar.periodAt(stretch.clockMs ?? redisMs);
    view.setFloat64(needAt - PER_TO_NEED_SIZE, startMs, true);
    view.setFloat64(needAt - PER_TO_NEED_SIZE + 8, endMs, true);
  }
  return offset + bytes.length;
}

/** As `writeStretch`, for those of one joint decision. */
export function writeJoint(
  target: Uint8Array,
  view: DataView,
  offset: number,
  joint: readonly Stretch[],
  redisMs: number,
): number {
  let end = offset + JOINT_HEADER_SIZE;
  for (const stretch of joint) end = writeStretch(target, view, end, stretch, redisMs);
  view.setUint16(offset, joint[0].firstKey, true);
  target[offset + 2] = joint.length;
  // Lua counts from 1.
  view.setUint32(offset + 3, end + 1, true);
  return end;
}
