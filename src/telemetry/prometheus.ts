import { Counter, Gauge, type Registry, type RegistryContentType, register } from 'prom-client';
import { HeadgateError } from '../errors.ts';
import type { Limiter } from '../limiter/types.ts';
import { describe } from '../limits/check.ts';
import { checkLimiter, DECISIONS_HELP, DEGRADED_HELP, Observer } from './observe.ts';

type AnyRegistry = Registry<RegistryContentType>;

const DECISIONS = 'headgate_decisions_total';
const DEGRADED = 'headgate_degraded';

// Kept on the metric, so that it goes with `registry.clear()` and is found by the ES module and CommonJS builds alike.
const OBSERVER = Symbol.for('headgate.observer');

/**
 * Reports `headgate_decisions_total` and `headgate_degraded`, and returns the function that stops it.
 * Any number of limiters may share a registry; the default is prom-client's global one.
 */
export function instrument(limiter: Limiter, registry: AnyRegistry = register): () => void {
  checkLimiter(limiter);
  if (typeof registry?.getSingleMetric !== 'function') {
    const advice = 'Pass a prom-client Registry, or leave it out for the global one.';
    throw new HeadgateError('INVALID_CONFIG', `registry is ${describe(registry)}. ${advice}`);
  }
  const counter = registry.getSingleMetric(DECISIONS) as { [OBSERVER]?: Observer } | undefined;
  return (counter?.[OBSERVER] ?? createObserver(registry)).add(limiter);
}

function createObserver(registry: AnyRegistry): Observer {
  const taken = [DECISIONS, DEGRADED].find((name) => registry.getSingleMetric(name));
  if (taken) {
    const advice = 'Rename that metric, or pass another registry.';
    throw new HeadgateError('INVALID_CONFIG', `The registry already has a metric named ${taken}. ${advice}`);
  }
  const registers = [registry];
  const labelNames = ['limiter', 'tier', 'outcome'];
  const decisions = new Counter({ name: DECISIONS, help: DECISIONS_HELP, labelNames, registers });
  const observer = new Observer((labels) => decisions.inc(labels));
  new Gauge({
    name: DEGRADED,
    help: DEGRADED_HELP,
    labelNames: ['limiter'],
    registers,
    collect() {
      for (const [limiter, value] of observer.degraded()) this.set({ limiter }, value);
    },
  });
  Object.defineProperty(decisions, OBSERVER, { value: observer });
  return observer;
}
