// `tryConsume` and `tryConsumeSync`. Where the store answers at once and cannot fail, they skip the outage policy.

import type { Decision } from '../decision.ts';
import { HeadgateError } from '../errors.ts';
import { keyText } from '../limits/key.ts';
import type { Key } from '../limits/types.ts';
import type { Table } from '../stores/backend.ts';
import { TRY_CONSUME } from './call.ts';
import type { Core } from './core.ts';
import { decideOne } from './decide.ts';
import { decisionOf } from './figures.ts';
import { checkOutcome } from './mistakes.ts';
import type { CallOptions, Limiter } from './types.ts';

type Consumers = Pick<Limiter, 'tryConsume' | 'tryConsumeSync'>;

export function consumers(core: Core): Consumers {
  return core.table.decideNow ? atOnce(core) : awaited(core);
}

function atOnce(core: Core): Consumers {
  const table = core.table as Required<Table>;
  const tryConsumeSync = (key: Key, options: CallOptions | undefined): Decision => {
    const call = core.readCall(TRY_CONSUME, options);
    const text = keyText(key);
    const outcome = table.decideNow(text, call);
    const decision = decisionOf(core.name, call, outcome, false);
    checkOutcome(core, text, call, outcome);
    core.announce(decision, key, call, decision.reason);
    return decision;
  };
  return {
    tryConsumeSync,
    tryConsume(key, options) {
      try {
        return Promise.resolve(tryConsumeSync(key, options));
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
