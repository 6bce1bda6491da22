// `tryConsume` and `tryConsumeSync`. Where the store answers at once and cannot fail, they skip the outage policy.

import type { Gauge, Meter } from '../algorithms/meter.ts';
import type { Decision } from '../decision.ts';
import { HeadgateError } from '../errors.ts';
import { keyText } from '../limits/key.ts';
import type { Key } from '../limits/types.ts';
import type { Table } from '../stores/backend.ts';
import { TRY_CONSUME, type UserCall } from './call.ts';
import type { Core } from './core.ts';
import { decideOne } from './decide.ts';
import { decisionOf, passOf } from './figures.ts';
import { checkOutcome } from './mistakes.ts';
import type { Limiter } from './types.ts';

type Consumers = Pick<Limiter, 'tryConsume' | 'tryConsumeSync'>;

export function consumers(core: Core): Consumers {
  return core.table.decideNow ? atOnce(core) : awaited(core);
}

function atOnce(core: Core): Consumers {
  const { name, events } = core;
  const table = core.table as Required<Table>;

  const inFull = (key: Key, call: UserCall): Decision => {
    const text = keyText(key);
    const outcome = table.decideNow(text, call);
    const decision = decisionOf(name, call, outcome, false);
    checkOutcome(core, text, call, outcome);
    core.announce(decision, key, call, decision.reason);
    return decision;
  };

  const spendLeanly = (key: Key, { leanMeter, cost }: UserCall): Gauge | undefined =>
    leanMeter === undefined || events.decision.length > 0
      ? undefined
      : table.spendNow(keyText(key), leanMeter, cost.units);

  const passed = ({ leanMeter, cost }: UserCall, gauge: Gauge): Decision =>
    passOf(name, leanMeter as Meter, gauge, gauge.lifeMs, cost.units, false);

  return {
    tryConsumeSync(key, options) {
      const call = core.readCall(TRY_CONSUME, options);
      const gauge = spendLeanly(key, call);
      return gauge === undefined ? inFull(key, call) : passed(call, gauge);
    },
    // Not a call to the above: V8 resolves a promise much faster where it can see what kind of object it is given.
    tryConsume(key, options) {
      try {
        const call = core.readCall(TRY_CONSUME, options);
        const gauge = spendLeanly(key, call);
        return gauge === undefined ? Promise.resolve(inFull(key, call)) : Promise.resolve(passed(call, gauge));
      } catch (error) {
        return Promise.reject(error);
      }
    },
  };
}

function awaited(core: Core): Consumers {
  return {
    tryConsumeSync() {
      const advice = 'Write await tryConsume(key).';
      throw new HeadgateError('INVALID_ARGUMENT', `tryConsumeSync works only on the memory store. ${advice}`);
    },
    tryConsume: (key, options) => decideOne(core, TRY_CONSUME, key, options),
  };
}
