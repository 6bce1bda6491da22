import { HeadgateError } from '../errors.ts';
import { checkCount, checkOptions, describe, MAX_COUNT } from '../limits/check.ts';
import { parseDuration } from '../limits/duration.ts';
import { keyText } from '../limits/key.ts';
import type { Key, Limit, Limits } from '../limits/types.ts';
import type { MaybePromise } from '../stores/backend.ts';
import { ACQUIRE, PEEK_AT, readPlan, TRY_ACQUIRE } from './call.ts';
import { readConfig } from './config.ts';
import { consumers } from './consume.ts';
import { CORE, Core } from './core.ts';
import { decideOne } from './decide.ts';
import { inspect } from './inspect.ts';
import { wake } from './key-state.ts';
import { list } from './list.ts';
import { withApartKey } from './shadow.ts';
import { setLimits, writtenLimits } from './stored-limits.ts';
import type { AcquireOptions, Limiter, LimiterOptions, LimitNames, Permit } from './types.ts';
import { acquire } from './waiting/acquire.ts';

const CODE = 'INVALID_ARGUMENT';

/** Makes a limiter. With no `store` it keeps usage in this process's memory. */
export function createLimiter<
  const L extends Limits = never,
  const T extends Record<string, Limits> = Record<never, never>,
>(options: LimiterOptions<L, T>): Limiter<Extract<keyof T, string>, LimitNames<L | T[keyof T]>>;
export function createLimiter(options: LimiterOptions): Limiter {
  const config = readConfig(options);
  const core = new Core(config);
  const { name, table } = core;

  /** Makes a change that may give the key's waiters room. */
  const change = async (key: Key, apply: (text: string) => MaybePromise<unknown>): Promise<void> => {
    const text = keyText(key);
    await apply(text);
    wake(table, text);
  };

  const acquireOne = (key: Key, options: AcquireOptions | undefined): Promise<Permit> =>
    acquire(() => [core.readEntry(ACQUIRE, key, options)], options);

  const limiter: Limiter = {
    name,
    shadow: config.isShadow,
    ...consumers(core),
    peek: (key, options) => decideOne(core, PEEK_AT, key, options),
    tryAcquire: (key, options) => decideOne(core, TRY_ACQUIRE, key, options) as Promise<Permit>,
    acquire: acquireOne,

    async run(key, work, options): Promise<Awaited<ReturnType<typeof work>>> {
      if (typeof work !== 'function') {
        throw new HeadgateError(CODE, `run needs a function, but got ${describe(work)}. Write run(key, () => work()).`);
      }
      const permit = await acquireOne(key, options);
      try {
        return await work(permit);
      } finally {
        await permit.release();
      }
    },

    reset: (key) => change(key, (text) => Promise.all(withApartKey(table, text).map((each) => table.reset(each)))),
    unblock: (key) => change(key, (text) => Promise.all(withApartKey(table, text).map((each) => table.unblock(each)))),
    async block(key, duration) {
      const text = keyText(key);
      const durationMs = parseDuration(duration, 'duration', CODE, { maxMs: Infinity });
      if (durationMs > 0) await table.block(text, durationMs);
    },

    setLimits: (key, limits, options) => change(key, (text) => setLimits(core, text, limits, options)),
    clearLimits: (key) => change(key, (text) => table.setLimits(text, undefined, Infinity)),
    async getLimits(key) {
      const stored = await table.getLimits(keyText(key));
      // The released type is narrower than what can now be stored.
      return stored && (writtenLimits(stored) as Record<string, Limit>);
    },

    inspect: (key, options) => inspect(core, key, options),
    list: (options) => list(core, options),

    async history(key, options = {}) {
      checkOptions(options, ['tier', 'limits', 'max', 'offset'], 'history', CODE);
      const { tier, limits, max = MAX_COUNT, offset = 0 } = options;
      const entries = await table.history(keyText(key), {
        plan: readPlan(config, tier, limits),
        max: checkCount(max === Infinity ? MAX_COUNT : max, 'max', CODE),
        offset: checkCount(offset, 'offset', CODE),
      });
      if (entries !== undefined) return entries;
      throw new HeadgateError(
        CODE,
        'Only a sliding log keeps a history. Add slidingLog({ limit, per }) to the limits.',
      );
    },

    on: (event, listener) => core.events.on(event, listener),
  };
  return Object.defineProperty(limiter, CORE, { value: core });
}
