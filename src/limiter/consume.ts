// `tryConsume` and `tryConsumeSync`. Where the store answers at once and cannot fail, they skip the outage policy.

import type { Meter } from '../algorithms/meter.ts';
import type { Decision } from '../decision.ts';
import { HeadgateError } from '../errors.ts';
import { keyText } from '../limits/key.ts';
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
  const { name } = core;
  const table = core.table as Required<Table>;

  const inFull = (text: string, call: UserCall): Decision => {
    const outcome = table.decideNow(text, call);
    const decision = decisionOf(name, call, outcome, false);
    checkOutcome(core, text, call, outcome);
    return decision;
  };

  const decideNow = (text: string, call: UserCall): Decision => {
    const { leanMeter, cost } = call;
    const gauge = leanMeter && table.spendNow(text, leanMeter, cost.units);
    if (gauge === undefined) return inFull(text, call);
    return passOf(name, leanMeter as Meter, gauge, gauge.lifeMs, cost.units, false);
  };

  return {
    tryConsumeSync(key, options) {
      const call = core.readCall(TRY_CONSUME, options);
      const decision = decideNow(keyText(key), call);
      core.announce(decision, key, call, decision.reason);
      return decision;
    },
    // Not a call to the above: V8 resolves a promise much faster with an object whose fields it has just read.
    tryConsume(key, options) {
      try {
        const call = core.readCall(TRY_CONSUME, options);
        const decision = decideNow(keyText(key), call);
        core.announce(decision, key, call, decision.reason);
        return Promise.resolve(decision);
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
