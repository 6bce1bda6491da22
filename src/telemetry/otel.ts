import { type Meter, metrics } from '@opentelemetry/api';
import { HeadgateError } from '../errors.ts';
import type { Limiter } from '../limiter/types.ts';
import { describe } from '../limits/check.ts';
import { checkLimiter, DECISIONS_HELP, DEGRADED_HELP, Observer } from './observe.ts';

const observers = new WeakMap<Meter, Observer>();

/**
 * Reports `headgate.decisions` and `headgate.degraded`, and returns the function that stops it.
 * With no `meter`, call it after the global meter provider is set.
 */
export function instrument(limiter: Limiter, meter: Meter = metrics.getMeter('headgate')): () => void {
  checkLimiter(limiter);
  if (typeof meter?.createCounter !== 'function') {
    const advice = "Write provider.getMeter('headgate'), or leave it out for the global one.";
    throw new HeadgateError('INVALID_CONFIG', `meter must be a Meter, but is ${describe(meter)}. ${advice}`);
  }
  return (observers.get(meter) ?? createObserver(meter)).add(limiter);
}

function createObserver(meter: Meter): Observer {
  const decisions = meter.createCounter('headgate.decisions', { description: DECISIONS_HELP, unit: '{decision}' });
  const observer = new Observer((labels) => decisions.add(1, labels));
  meter.createObservableGauge('headgate.degraded', { description: DEGRADED_HELP }).addCallback((gauge) => {
    for (const [limiter, value] of observer.degraded()) gauge.observe(value, { limiter });
  });
  observers.set(meter, observer);
  return observer;
}
