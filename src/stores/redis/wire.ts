// Limits and calls as the script's general path is sent them: JSON, all in ASCII.

import type { Concurrency } from '../../algorithms/concurrency.ts';
import type { ContinuousBucket, SteppedBucket, Stepper } from '../../algorithms/counters.ts';
import { MAX_SPAN_MS, Mechanism, type Meter } from '../../algorithms/meter.ts';
import type { Plan } from '../../algorithms/plan.ts';
import type { Sliding } from '../../algorithms/sliding.ts';
import { escapeText } from '../../limits/escape.ts';
import type { Call } from '../../rules/call.ts';
import { FOREVER, NO_PRECISION } from './format.ts';

export const spanOnWire = (ms: number): number => (ms < MAX_SPAN_MS ? ms : FOREVER);

// Text that comes back starts with a letter, or Upstash's client would parse it as JSON.
export const labelOnWire = (label: string | undefined): string | false =>
  label !== undefined && `l${escapeText(label)}`;

// A meter may come from the package's other build, so its class is told by its mechanism.

/** The one number that an algorithm has beside its limit and its period. */
export function ownNumberOf(meter: Meter): number {
  if (meter.mechanism === Mechanism.SLIDING) return (meter as Sliding).precisionMs ?? NO_PRECISION;
  if (meter.mechanism === Mechanism.CONCURRENCY) return (meter as Concurrency).leaseMs;
  return (meter as Partial<ContinuousBucket | SteppedBucket>).refill ?? 0;
}

export const isEpochAligned = (meter: Meter): boolean => (meter as Partial<Stepper>).isEpochAligned ?? true;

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
        ...(meter.calendar ? [meter.calendar.key] : []),
      ]),
    );
    planTexts.set(plan, text);
  }
  return text;
}

export function callOnWire(call: Call, planNumber: number): string {
  const { plan, mode, cost, isPartial, headroom, isShadow, blockForMs, growth, label } = call;
  const start = `[${planNumber},${mode},${cost.units}`;
  const isWhole = !isPartial && headroom === 0 && cost.byLimit === undefined;
  if (isWhole && !isShadow && blockForMs === 0 && label === undefined) return `${start}]`;
  const amounts =
    cost.byLimit &&
    Array.from(cost.byLimit, ([limit, amount]) => [
      typeof limit === 'string' ? escapeText(limit) : plan.meters.indexOf(limit) + 1,
      amount,
    ]);
  const options = {
    isPartial,
    headroom: headroom > 0 && headroom,
    isShadow,
    blockForMs: spanOnWire(blockForMs),
    growth: growth && { lengthsMs: growth.lengthsMs.map(spanOnWire), forgetAfterMs: spanOnWire(growth.forgetAfterMs) },
    label: labelOnWire(label),
    amounts,
  };
  return `${start},${JSON.stringify(options, (_, value) => (value === false ? undefined : value))}]`;
}
