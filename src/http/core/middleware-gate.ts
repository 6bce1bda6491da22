import type { Origin } from './client-address.ts';
import { createGate, type Gate, type GateOptions } from './gate.ts';
import { checkForMistakes } from './mistakes.ts';
import { RemakingWatch } from './remaking.ts';

/** The gate of a middleware that the user makes and mounts, as on every adapter but Fastify and Nest. */
export function createMiddlewareGate<Args extends unknown[]>(
  options: GateOptions<Args>,
  origin: Origin<Args>,
): Gate<Args> {
  const gate = createGate(options, origin);
  checkForMistakes(gate);
  const hasNewStore = (options.rules ?? [options]).some(({ store, limiter }) => (store ?? limiter) === undefined);
  const watch = new RemakingWatch(hasNewStore, gate.mayRefund);

  const watched: Gate<Args> = {
    ...gate,
    get limiter() {
      return gate.limiter;
    },
    async decide(args) {
      const isFirst = watch.noteRequest();
      if (!isFirst) watched.decide = gate.decide;
      const admission = await gate.decide(args);
      if (isFirst && typeof admission === 'object') watch.noteFirstDecision(admission.firstEntry, admission.permit);
      return admission;
    },
  };
  return watched;
}
