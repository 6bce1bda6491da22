// Limits and calls as the script's general path is sent them: JSON, all in ASCII.

import { Concurrency } from '../../algorithms/concurrency.ts';
import { ContinuousBucket, SteppedBucket, Stepper } from '../../algorithms/counters.ts';
import { MAX_SPAN_MS, type Meter } from '../../algorithms/meter.ts';
import type { Plan } from '../../algorithms/plan.ts';
import { Sliding } from '../../algorithms/sliding.ts';
import { escapeText } from '../../limits/escape.ts';
import type { Call } from '../../rules/call.ts';
import { FOREVER, NO_PRECISION } from './format.ts';

export const spanOnWire = (ms: number): number => (ms < MAX_SPAN_MS ? ms : FOREVER);

// Text that comes back starts with a letter, or Upstash's client would parse it as JSON.
export const labelOnWire = (label: string | undefined): string | false =>
  label !== undefined && `l${escapeText(label)}`;

/** The one number that an algorithm has beside its limit and its period. */
export function ownNumberOf(meter: Meter): number {
  if (meter instanceof Sliding) return meter.precisionMs ?? NO_PRECISION;
  if (meter instanceof Concurrency) return meter.leaseMs;
  return meter instanceof ContinuousBucket || meter instanceof SteppedBucket ? meter.refill : 0;
}

export const isEpochAligned = (meter: Meter): boolean => !(meter instanceof Stepper) || meter.isEpochAligned;

const planTexts = new WeakMap<Plan, string>();

/** Stored limits hold this, so it is part of the stored format. */
export function planOnWire(plan: Plan): string {
  let text = planTexts.get(plan);
  if (text === undefined) {
    text = JSON.stringify(
      plan.meters.map((meter) => [
        meter.mechanism,
        meter.limit,
        meter.perMs,
        ownNumberOf(meter),
        isEpochAligned(meter),
        meter.id,
        escapeText(meter.name),
      ]),
    );
    planTexts.set(plan, text);
  }
  return text;
}

/** Stored limits: in the script's form, and as the limits were given, for clients to read back. */
export function storedPlanOnWire(plan: Plan): string {
  const ascii = plan.text.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return `[${planOnWire(plan)},${JSON.stringify(`p${ascii}`)}]`;
}

export function callOnWire(call: Call, planNumber: number): string {
  const { plan, mode, cost, isPartial, isShadow, blockForMs, label } = call;
  const start = `[${planNumber},${mode},${cost.units}`;
  if (!isPartial && !isShadow && blockForMs === 0 && label === undefined && cost.byLimit === undefined) {
    return `${start}]`;
  }
  const amounts =
    cost.byLimit &&
    Array.from(cost.byLimit, ([limit, amount]) => [
      typeof limit === 'string' ? escapeText(limit) : plan.meters.indexOf(limit) + 1,
      amount,
    ]);
  const options = { isPartial, isShadow, blockForMs: spanOnWire(blockForMs), label: labelOnWire(label), amounts };
  return `${start},${JSON.stringify(options, (_, value) => (value === false ? undefined : value))}]`;
}
