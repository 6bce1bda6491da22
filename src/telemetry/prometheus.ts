import { Counter, Gauge, type Registry, register } from 'prom-client';
import { HeadgateError } from '../errors.ts';
import type { Limiter } from '../limiter/types.ts';
import { describe } from '../limits/check.ts';
import { checkLimiter, DECISIONS_HELP, DEGRADED_HELP, Observer } from './observe.ts';

/** A `Registry` of either content type. That class is generic only from prom-client 15, so it cannot be named here. */
interface AnyRegistry {
  /** Lets limiters share the metrics that are already there. */
  getSingleMetric(name: string): unknown;
  /** Adds those that are not. */
  registerMetric(metric: never): void;
}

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
  if (!gaugesCollect()) {
    const problem = 'This prom-client is too old: it would never show an outage.';
    throw new HeadgateError('INVALID_CONFIG', `${problem} Install prom-client 14 or later.`);
  }
  const taken = [DECISIONS, DEGRADED].find((name) => registry.getSingleMetric(name));
  if (taken) {
    const advice = 'Rename that metric, or pass another registry.';
    throw new HeadgateError('INVALID_CONFIG', `The registry already has a metric named ${taken}. ${advice}`);
  }
  const registers = [registry as Registry];
  const labelNames = ['limiter', 'tier', 'outcome'];
  const decisions = new Counter({ name: DECISIONS, help: DECISIONS_HELP, labelNames, registers });
  const observer = new Observer((labels) => decisions.inc(labels));
  new Gauge({
    name: DEGRADED,
    help: DEGRADED_HELP,
    labelNames: ['limiter'],
    registers,
    // For the workers of a node:cluster, whose values would otherwise be added up.
    aggregator: 'max',
    collect() {
      for (const [limiter, value] of observer.degraded()) this.set({ limiter }, value);
    },
  });
  Object.defineProperty(decisions, OBSERVER, { value: observer });
  return observer;
}

/** Whether a gauge calls its `collect` when it is read. Old releases ignore it without a word. */
function gaugesCollect(): boolean {
  let isCalled = false;
  const collect = (): void => {
    isCalled = true;
  };
  void new Gauge({ name: DEGRADED, help: DEGRADED_HELP, registers: [], collect }).get();
  return isCalled;
}
