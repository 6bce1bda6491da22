// `tryConsume` and `tryConsumeSync`. In memory they are `decide` made lean: one entry, on a store that cannot fail.
import type { Gauge, Meter } from '../algorithms/meter.ts';
import type { Decision } from '../decision.ts';
import { HeadgateError } from '../errors.ts';
import { keyText } from '../limits/key.ts';
import type { Key } from '../limits/types.ts';
import { listOf } from '../runtime.ts';
import type { Table } from '../stores/backend.ts';
import { answerOne, passOf } from './answer.ts';
import { TRY_CONSUME } from './call.ts';
import type { Core } from './core.ts';
import { decide } from './decide.ts';
import type { CallOptions, Limiter } from './types.ts';

type Consumers = Pick<Limiter, 'tryConsume' | 'tryConsumeSync'>;

export function consumers(core: Core): Consumers {
  return core.table.decideNow ? inMemory(core) : onRedis(core);
}

function inMemory(core: Core): Consumers {
  const { name, events, config } = core;
  const table = core.table as Required<Table>;
  const hasSoleRate = config.plan?.meters.length === 1 && !config.plan.hasConcurrency;
  const soleMeter = config.plan?.meters[0] as Meter;

  const inFull = (key: Key, options: CallOptions | undefined): Decision => {
    const call = core.readCall(TRY_CONSUME, options);
    const decision = answerOne(name, call, table.decideNow(keyText(key), call), false);
    core.announce(decision, key, call);
    return decision;
  };

  const spendPlainly = (key: Key, options: CallOptions | undefined): Gauge | undefined =>
    options === undefined && hasSoleRate && events.decision.length === 0
      ? table.spendOne(keyText(key), soleMeter)
      : undefined;

  return {
    tryConsumeSync(key, options) {
      const gauge = spendPlainly(key, options);
      return gauge === undefined ? inFull(key, options) : passOf(name, soleMeter, 1, gauge.used, gauge.lifeMs, false);
    },
    // Not a call to the above: V8 resolves a promise much faster where it can see what kind of object it is given.
    tryConsume(key, options) {
      try {
        const gauge = spendPlainly(key, options);
        if (gauge !== undefined) return Promise.resolve(passOf(name, soleMeter, 1, gauge.used, gauge.lifeMs, false));
        return Promise.resolve(inFull(key, options));
      } catch (error) {
        return Promise.reject(error);
      }
    },
  };
}

function onRedis(core: Core): Consumers {
  return {
    tryConsumeSync() {
      const advice = 'Write await tryConsume(key).';
      throw new HeadgateError('INVALID_ARGUMENT', `tryConsumeSync works only on the memory store. ${advice}`);
    },
    tryConsume(key, options) {
      try {
        return decide(listOf(core.readPart(TRY_CONSUME, key, options))) as Promise<Decision>;
      } catch (error) {
        return Promise.reject(error);
      }
    },
  };
}
