// How long Redis keeps calendar usage, merges and strikes, and what becomes of them if they are damaged.
import { calendarWindow, manualClock } from 'headgate';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import { KeyNames } from '../../src/stores/redis/keys.ts';
import { sharedRedis } from '../support/shared-redis.js';
import { freshPrefix, hourly, limiterOn, times } from './harness.js';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
const redis = sharedRedis();

function setup(options, storeOptions) {
  const prefix = freshPrefix();
  const limiter = limiterOn(redis.client, options, { prefix, shards: 1, ...storeOptions });
  return { limiter, recordKey: `${new KeyNames(prefix, 1).shardPrefixes[0]}api:k` };
}

describe("a record's TTL", () => {
  /** It covers what is left of `lifeMs`, and is longer by at most an eighth and some seconds. */
  async function expectTtlFor(recordKey, lifeMs, sinceMs) {
    const ttlMs = await redis.client.pttl(recordKey);
    expect(ttlMs).toBeGreaterThanOrEqual(lifeMs - (Date.now() - sinceMs));
    expect(ttlMs).toBeLessThanOrEqual(lifeMs * 1.125 + 15_000);
  }

  let nowMs;
  beforeEach(() => {
    nowMs = Date.now();
  });
  const endingIn = (ms) => calendarWindow({ limit: 5, per: 'week', anchor: nowMs + ms });

  it.each([
    ['lean', {}],
    ['general', { partial: true }],
  ])('ends with the period, on the %s path', async (_, options) => {
    const { limiter, recordKey } = setup({ limits: endingIn(2 * DAY) });
    await limiter.tryConsume('k', options);
    await expectTtlFor(recordKey, 2 * DAY, nowMs);
  });

  it('covers the next period while there is debt, and no longer once that is taken back', async () => {
    const { limiter, recordKey } = setup({ limits: endingIn(HOUR) });
    const [first, second] = [await limiter.tryAcquire('k'), await limiter.tryAcquire('k')];
    await first.settle(5);
    // The next period's length is not known in Redis, so it is taken for the longest that there can be.
    await expectTtlFor(recordKey, HOUR + 8 * DAY, nowMs);
    await second.refund();
    await expectTtlFor(recordKey, HOUR, nowMs);
  });

  it('ends with the last merge, as that is replaced and cleared', async () => {
    const { limiter, recordKey } = setup({ limits: { a: '1/s', b: '1/s' } });
    const merge = (name, ttl) => limiter.setLimits('k', { [name]: '5/s' }, { merge: true, ttl });
    await Promise.all([merge('a', '7d'), merge('b', '1d'), limiter.tryConsume('k')]);
    await expectTtlFor(recordKey, 7 * DAY, nowMs);
    await merge('a', '1h');
    await expectTtlFor(recordKey, DAY, nowMs);
    await merge('a', Infinity);
    expect(await redis.client.pttl(recordKey)).toBe(-1);
    await limiter.clearLimits('k');
    expect(await redis.client.pttl(recordKey)).toSatisfy((ms) => ms !== -1 && ms < 15_000);
  });

  it('ends when strikes are forgotten, which unblocking brings forward', async () => {
    const { limiter, recordKey } = setup({ limits: hourly(1), blockFor: ['2d', '9d'], forgetAfter: '1d' });
    await times(2, () => limiter.tryConsume('k'));
    await expectTtlFor(recordKey, 3 * DAY, nowMs);
    await limiter.unblock('k');
    await expectTtlFor(recordKey, DAY, nowMs);
    await limiter.reset('k');
    expect(await redis.client.exists(recordKey)).toBe(0);
  });

  it('never ends if strikes are never forgotten', async () => {
    const { limiter, recordKey } = setup({ limits: hourly(1), blockFor: ['1m'], forgetAfter: Infinity });
    await times(2, () => limiter.tryConsume('k'));
    await limiter.unblock('k');
    expect(await redis.client.pttl(recordKey)).toBe(-1);
  });
});

describe.each([
  ['merges', (limiter) => limiter.setLimits('k', { quota: '9/calendar day' }, { merge: true, ttl: '1h' })],
  ['strikes', (limiter) => times(4, () => limiter.tryConsume('k')).then(() => limiter.unblock('k'))],
])('a damaged section of %s', (section, write) => {
  beforeEach(() => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    return () => warn.mockRestore();
  });

  /** Has each of the `variantsOf` the record's last section stand in for it, on a key of its own. */
  async function expectReplaced(variantsOf) {
    const { limiter, recordKey } = setup({ limits: { quota: hourly(3) }, blockFor: ['1m'] }, { clock: manualClock() });
    await write(limiter);
    const record = await redis.client.getBuffer(recordKey);
    const contentsAt = record.lastIndexOf(section) + section.length + 4;
    expect(record.readUInt32LE(contentsAt - 4)).toBe(record.length - contentsAt);
    const variants = variantsOf(record.subarray(contentsAt));
    await times(variants.length, (index) => {
      const damaged = Buffer.concat([record.subarray(0, contentsAt), variants[index]]);
      damaged.writeUInt32LE(damaged.length, 0);
      damaged.writeUInt32LE(variants[index].length, contentsAt - 4);
      return redis.client.set(`${recordKey}${index}`, damaged);
    });
    const decisions = await times(variants.length, (index) => limiter.tryConsume(`k${index}`));
    expect(decisions).toMatchObject(variants.map(() => ({ allowed: true, limit: 3, remaining: 2 })));
    const inspections = await times(variants.length, (index) => limiter.inspect(`k${index}`));
    expect(inspections).toMatchObject(variants.map(() => ({ strikes: 0, storedLimits: undefined })));
  }

  it('has its record replaced, wherever it is cut short', () =>
    expectReplaced((contents) => Array.from(contents, (_, length) => contents.subarray(0, length))));

  // A sum of doubles cannot show a change that is too small to alter it, so these are the high bytes.
  it('has its record replaced, whichever number or word is changed', () =>
    expectReplaced((contents) =>
      Array.from({ length: contents.length >> 3 }, (_, word) => {
        const changed = Buffer.from(contents);
        changed[8 * word + 7] = contents[8 * word + 7] === 0x44 ? 0x45 : 0x44;
        return changed;
      }),
    ));
});
