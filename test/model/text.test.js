import fc from 'fast-check';
import { createLimiter, HeadgateError, manualClock, slidingLog } from 'headgate';
import { describe, expect, it } from 'vitest';
import { MEMORY, useRedis } from './play.js';
import { runs, SEED } from './random.js';
import { START } from './scenarios.js';

const redis = useRedis();
const timeout = runs(60_000);
const check = (count, ...property) => fc.assert(fc.asyncProperty(...property), { seed: SEED, numRuns: runs(count) });

const awkward = fc.constantFrom(...':{}%\\"\',|/*#@~=[] \0\n\x1fa1é', '\ud800', '\udc00', '\ufffd', '😀', '__proto__');
const text = fc.oneof(fc.string({ unit: awkward, minLength: 1 }), fc.string({ unit: 'binary', minLength: 1 }));
const log = slidingLog({ limit: 5, per: '1m' });

function limiterOn({ makeStore }, options) {
  const store = makeStore({ clock: manualClock(START) });
  return createLimiter({ name: 'text', limits: log, store, onStoreError: 'throw', ...options });
}

/** Gives the result, or `undefined` for bad input. Any other failure is thrown. */
async function unlessInvalid(call) {
  try {
    return await call();
  } catch (error) {
    if (!(error instanceof HeadgateError && error.code.startsWith('INVALID_'))) throw error;
  }
}

describe.each([MEMORY, redis])('any text on $name', { timeout }, (subject) => {
  it('as a name and a key shares usage with no other', () => {
    const short = fc.string({ unit: awkward, minLength: 1, maxLength: 2 });
    const key = fc.oneof(short, text, fc.array(short, { minLength: 2, maxLength: 3 }));
    const pairs = fc.uniqueArray(fc.tuple(short, key), { minLength: 40, maxLength: 80, selector: JSON.stringify });
    return check(20, pairs, async (calls) => {
      const store = subject.makeStore({ clock: manualClock(START) });
      const limiters = calls.map(([name]) => createLimiter({ name, limits: log, store, onStoreError: 'throw' }));
      const round = () => Promise.all(calls.map(([, each], index) => limiters[index].tryConsume(each)));
      await round();
      expect((await round()).map(({ remaining }) => remaining)).toEqual(calls.map(() => 3));
    });
  });

  it('as a label and the name of a stored limit comes back unchanged', () =>
    check(100, text, text, async (label, name) => {
      const limiter = limiterOn(subject);
      await limiter.setLimits('k', { [name]: log });
      expect(
        (await limiter.tryConsume('k', { label, limits: { [name]: '9/s' }, cost: { [name]: 2 } })).limits,
      ).toMatchObject([{ name, used: 2 }]);
      expect(Object.entries(await limiter.getLimits('k'))).toEqual([[name, log]]);
      expect(await limiter.history('k')).toEqual([{ at: START, cost: 2, label }]);
    }));

  it('and any other value, as any argument, gives a result or a coded error', () => {
    const value = fc.oneof(text, fc.anything({ withBigInt: true, withNullPrototype: true, withMap: true }));
    const option = fc.constantFrom('cost', 'tier', 'limits', 'label', 'partial', 'headroom', 'max', 'offset', 'ttl');
    return check(150, value, option, async (anything, name) => {
      const limiter = limiterOn(subject);
      const calls = [
        ...['tryConsume', 'peek', 'tryAcquire', 'history', 'reset', 'block', 'setLimits'].flatMap((method) => [
          () => limiter[method](anything),
          () => limiter[method]('k', anything),
          () => limiter[method]('k', { [name]: anything }),
        ]),
        () => limiter.setLimits('k', '1/s', { [name]: anything }),
        async () => (await limiter.tryAcquire('other')).settle(anything),
        () => limiterOn(subject, { name: anything }).tryConsume('k'),
      ];
      await Promise.all(calls.map(unlessInvalid));
      expect(await limiter.tryConsume('untouched')).toMatchObject({ allowed: true, remaining: 4 });
    });
  });
});

describe('a damaged record on Redis', { timeout }, () => {
  const limits = {
    window: '5/min',
    bucket: { algorithm: 'gcra', limit: 5, per: 60_000 },
    fixed: { algorithm: 'fixedWindow', limit: 5, per: 60_000 },
    places: { algorithm: 'concurrency', limit: 5 },
  };
  const edits = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.constantFrom(0, 0x7f, 0xf0, 0xff), fc.nat(255))), {
    maxLength: 4,
  });
  const damage = fc.oneof(
    fc.record({ replacement: fc.uint8Array({ maxLength: 200 }) }),
    fc.record({ edits, cut: fc.nat(40) }),
    fc.record({ edits, cut: fc.constant(0) }),
  );

  function damaged(bytes, { replacement, edits, cut }) {
    if (replacement) return Buffer.from(replacement);
    for (const [position, byte] of edits) bytes[position % bytes.length] = byte;
    return bytes.subarray(0, Math.max(0, bytes.length - cut));
  }

  it('gives a sane decision or a store error, spares its batch mates, and can be reset', () => {
    let count = 0;
    return check(200, damage, fc.boolean(), fc.boolean(), fc.nat(), async (how, hasLog, isStored, fieldIndex) => {
      const { client } = redis;
      const prefix = `damaged${count++}`;
      const store = redis.makeStore({ prefix, clock: { now: () => START } });
      const all = hasLog ? { ...limits, log } : limits;
      const limiter = createLimiter({ name: 'text', limits: all, store, onStoreError: 'throw' });
      limiter.on('degraded', () => {});
      if (isStored) await limiter.setLimits('victim', all);
      const permit = await limiter.tryAcquire('victim', { label: 'first' });
      const [key] = await client.keys(`${prefix}:*victim`);
      if ((await client.type(key)) === 'hash') {
        const fields = await client.hkeysBuffer(key);
        const field = fields[fieldIndex % fields.length];
        await client.hset(key, field, damaged(await client.hgetBuffer(key, field), how));
      } else await client.set(key, damaged(await client.getBuffer(key), how));

      const [victim, mate] = await Promise.allSettled([limiter.tryAcquire('victim'), limiter.tryAcquire('mate')]);
      expect(mate.value).toMatchObject({ allowed: true, remaining: 4 });
      await Promise.all([permit.refund(), mate.value.release(), victim.value?.release()]);
      if (victim.reason)
        expect(victim.reason).toMatchObject({ code: 'STORE_ERROR', message: expect.stringMatching(/later release/) });
      else {
        const { remaining, retryAfterMs, resetAfterMs } = victim.value;
        for (const number of [remaining, retryAfterMs, resetAfterMs]) expect(number).toBeGreaterThanOrEqual(0);
        await Promise.all([limiter.reset('victim'), limiter.clearLimits('victim')]);
        expect(await limiter.peek('victim')).toMatchObject({ allowed: true, remaining: 5 });
      }
      await client.flushall();
    });
  });
});
