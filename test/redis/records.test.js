import { readFileSync } from 'node:fs';
import { concurrency, fixedWindow, gcra, manualClock, slidingLog, slidingWindow, tokenBucket } from 'headgate';
import { describe, expect } from 'vitest';
import { EACH_RATE } from '../suite/kit.js';
import { countAllowed, hourly, limiterOn, recordKeys, test, times, watch, writes } from './harness.js';
import { readRecord, writeRecord } from './stored-records/dump.js';
import { START, setUpKind } from './stored-records/kinds.js';

const HOUR = 3_600_000;
const fixture = JSON.parse(readFileSync(new URL('stored-records/fixture.json', import.meta.url), 'utf8'));

async function onlyRecord(server) {
  const keys = await recordKeys(server);
  expect(keys).toHaveLength(1);
  return keys[0];
}

/** The version is the eighth byte of a string, or of a hash's field with the empty name. */
function asNextVersion(record) {
  if (typeof record !== 'string') return { ...record, '': asNextVersion(record['']) };
  const bytes = Buffer.from(record, 'hex');
  bytes[7]++;
  return bytes.toString('hex');
}

describe('key names', () => {
  test('are prefix:{shard}:name:key', async ({ server, client }) => {
    await limiterOn(client, { limits: ['5/s', '50/min'] }).tryConsume('user');
    await limiterOn(client, { limits: '5/s' }, { prefix: 'app' }).tryConsume('user');
    expect((await recordKeys(server)).map((key) => key.replace(/\{[^{}]+\}/, '{}'))).toEqual([
      'app:{}:api:user',
      'hg:{}:api:user',
    ]);
  });

  test('stay short for a long key', async ({ server, client }) => {
    await limiterOn(client, { limits: '5/min' }).tryConsume('k'.repeat(16_000));
    expect((await onlyRecord(server)).length).toBeLessThan(100);
  });

  test('with keySecret, the key never leaves the process', async ({ server, client }) => {
    const sent = [];
    const write = client.stream.write.bind(client.stream);
    client.stream.write = (chunk) => sent.push(String(chunk)) && write(chunk);
    const under = (keySecret) => limiterOn(client, { limits: hourly(2) }, { keySecret });

    const left = [];
    for (const secret of ['one secret', 'one secret', 'another secret']) {
      left.push((await under(secret).tryConsume('ann@example.com')).remaining);
    }
    expect(left).toEqual([1, 0, 1]);
    expect(await recordKeys(server)).toHaveLength(2);
    expect(sent.join()).toContain(':api:');
    expect(sent.join()).not.toMatch(/example|one secret/);
  });

  test.for(['ioredis 6', 'node-redis 6'])("start with %s's keyPrefix", async (name, { server, connect }) => {
    const limiter = limiterOn(await connect(name, server, { keyPrefix: 'app:' }), { limits: hourly(1) });
    expect(countAllowed(await times(40, (index) => limiter.tryConsume(index % 20)))).toBe(20);
    expect((await server.command('KEYS', '*')).filter((key) => !key.startsWith('app:hg:{'))).toEqual([]);
  });
});

describe('TTLs', () => {
  /** Checks that a key outlives `neededMs`, and not by too much. */
  async function expectTtl(server, neededMs) {
    const ttl = await server.command('PTTL', await onlyRecord(server));
    expect(ttl).toBeGreaterThan(neededMs);
    expect(ttl).toBeLessThanOrEqual(2 * neededMs + 60_000);
  }
  const onManualClock = (client, limits, clock = manualClock()) => limiterOn(client, { limits }, { clock });

  test.for(EACH_RATE)('%s outlives its usage', async ([, rate], { server, client }) => {
    const clock = manualClock();
    const limiter = onManualClock(client, rate(1, HOUR), clock);
    await limiter.tryConsume('user');
    await expectTtl(server, HOUR);

    clock.advance(2 * HOUR);
    await limiter.tryConsume('user');
    await expectTtl(server, HOUR);
  });

  test('is renewed when the usage outgrows it', async ({ server, client }) => {
    const limiter = onManualClock(client, tokenBucket({ capacity: 100, refill: 1, per: '1h' }));
    for (let used = 1; used <= 30; used++) {
      await limiter.tryConsume('user');
      await expectTtl(server, used * HOUR);
    }
  });

  test.for([
    ['the longest limit', ['5/s', slidingWindow({ limit: 5, per: '24h' })], 24 * HOUR],
    ["a bucket's time to fill", tokenBucket({ capacity: 100, refill: 1, per: '1h' }), 5 * HOUR],
    ['a lease', concurrency({ limit: 1, lease: '1h' }), HOUR],
  ])('covers %s', async ([, limits, neededMs], { server, client }) => {
    await onManualClock(client, limits).tryAcquire('user', { cost: 5 });
    await expectTtl(server, neededMs);
  });

  test('covers debt', async ({ server, client }) => {
    await (await onManualClock(client, gcra({ limit: 1, per: '1h' })).tryAcquire('user')).settle(30);
    await expectTtl(server, 30 * HOUR);
  });

  test('is not cut by a call that names only a shorter limit', async ({ server, client }) => {
    const limiter = onManualClock(client, fixedWindow({ limit: 5, per: '1d' }));
    await limiter.tryConsume('user');
    await limiter.tryConsume('user', { limits: slidingLog({ limit: 5, per: '1s' }) });
    await expectTtl(server, 24 * HOUR);
  });

  test('is absent only while an endless block or stored limits are there', async ({ server, client }) => {
    const limiter = onManualClock(client, hourly(5));
    await limiter.tryConsume('user');
    for (const [begin, end] of [
      [() => limiter.block('user', Number.POSITIVE_INFINITY), () => limiter.unblock('user')],
      [() => limiter.setLimits('user', hourly(9)), () => limiter.clearLimits('user')],
    ]) {
      await begin();
      await limiter.tryConsume('user');
      expect(await server.command('PTTL', await onlyRecord(server))).toBe(-1);
      await end();
      await expectTtl(server, HOUR);
    }
    await limiter.block('user', 5 * HOUR);
    await expectTtl(server, 5 * HOUR);
    await limiter.setLimits('user', hourly(9), { ttl: 20 * HOUR });
    await expectTtl(server, 20 * HOUR);
  });

  test('every receipt has a short one', async ({ server, client }) => {
    await limiterOn(client, { limits: hourly(5) }).tryConsume('user');
    const receipts = await server.command('KEYS', '*}::*');
    expect(receipts.length).toBeGreaterThan(0);
    for (const receipt of receipts)
      expect(await server.command('PTTL', receipt)).toSatisfy((ms) => ms > 0 && ms < 60_000);
  });
});

test.for(EACH_RATE)('%s: a refusal, a peek and a cost of 0 write nothing', async ([, rate], { server, client }) => {
  const clock = manualClock();
  const limiter = limiterOn(client, { limits: rate(2, HOUR) }, { clock });
  await limiter.tryConsume('user', { cost: 2 });
  await limiter.block('blocked', '1h');
  const before = await writes(server);
  clock.advance('1m');
  const decisions = await Promise.all([
    limiter.tryConsume('user'),
    limiter.tryAcquire('user'),
    limiter.tryConsume('blocked'),
    limiter.tryConsume('new', { cost: 3 }),
    limiter.tryConsume('new', { cost: 0 }),
    limiter.peek('new'),
  ]);
  expect(decisions.map(({ reason }) => reason)).toEqual([
    'limited',
    'limited',
    'blocked',
    'too-large',
    undefined,
    undefined,
  ]);
  expect(await writes(server)).toBe(before);
});

describe('self-healing', () => {
  const junk = {
    'a list': ['RPUSH', 'a'],
    'a set': ['SADD', 'a'],
    'a sorted set': ['ZADD', 1, 'a'],
    'a foreign hash': ['HSET', 'a', 'b'],
    'a counter': ['SET', 12],
    'an empty string': ['SET', ''],
    JSON: ['SET', '{"count":3,"resetAt":1799020800000,"padding":"0123456789012345678901234567890123456789"}'],
    'zero bytes': ['SET', Buffer.alloc(200)],
    'full bytes': ['SET', Buffer.alloc(200, 255)],
  };

  test.for(Object.keys(junk))(
    '%s is replaced, and its batch mates are unaffected',
    async (kind, { server, client }) => {
      const [command, ...args] = junk[kind];
      for (const limits of [hourly(3), slidingLog({ limit: 3, per: '1h' })]) {
        await client.flushall();
        const limiter = limiterOn(client, { limits });
        await limiter.tryConsume('user');
        const key = await onlyRecord(server);
        await limiter.tryConsume('mate');
        await client
          .multi()
          .del(key)
          .call(command, key, ...args)
          .exec();

        const decisions = await Promise.all(['mate', 'user', 'user', 'mate'].map((each) => limiter.tryConsume(each)));
        expect(decisions.map(({ remaining }) => remaining)).toEqual([1, 2, 1, 0]);
        expect((await limiter.tryConsume('user')).remaining).toBe(0);
        expect(await client.pttl(key)).toBeGreaterThan(0);
      }
    },
  );

  /** A value cut short at every length, with a bit flipped in every byte, and with a byte too many. */
  function* damagedValues(hex) {
    for (let at = 0; at < hex.length / 2; at++) {
      yield hex.slice(0, at * 2);
      const bytes = Buffer.from(hex, 'hex');
      bytes[at] ^= 1 << ((at * 3 + 6) % 8);
      yield bytes.toString('hex');
    }
    yield `${hex}00`;
  }

  function damaged(record) {
    if (typeof record === 'string') return [...damagedValues(record)];
    return Object.entries(record)
      .slice(0, 4)
      .flatMap(([field, hex]) => [
        { ...Object.fromEntries(Object.entries(record).filter(([name]) => name !== field)), '6a756e6b': '00' },
        ...[...damagedValues(hex)].map((value) => ({ ...record, [field]: value })),
      ]);
  }

  // A flipped bit may leave a record that is well-formed, so any sane decision is right.
  test.for(['fixed window', 'gcra', 'sliding window', 'several limits', 'concurrency', 'block', 'stored limits'])(
    'a damaged %s fails no call',
    async (name, { client }) => {
      const [[redisKey, record]] = Object.entries(fixture[name]);
      const { limiter, key, clock } = setUpKind(client, name);
      watch(limiter);
      for (const broken of damaged(record)) {
        await writeRecord(client, redisKey, broken);
        clock.set(START + 20_000);
        const [decision, mate] = await Promise.allSettled([limiter.tryAcquire(key), limiter.peek('mate')]);
        const context = JSON.stringify(broken);
        expect(mate.value?.allowed, context).toBe(true);
        if (/later release/.test(decision.reason?.message)) continue;
        expect(decision.reason, context).toBeUndefined();
        const { remaining, limit, retryAfterMs, resetAfterMs } = decision.value;
        expect(Number.isInteger(remaining) && remaining >= 0 && remaining <= limit, context).toBe(true);
        expect(retryAfterMs >= 0 && resetAfterMs >= 0, context).toBe(true);
        await decision.value.release();
      }
    },
  );
});

test.for([hourly(5), slidingLog({ limit: 5, per: '1h' })])(
  'a newer $algorithm record is a store error, and is left alone',
  async (limits, { server, client }) => {
    const limiter = limiterOn(client, { limits });
    watch(limiter);
    await limiter.tryConsume('user');
    const key = await onlyRecord(server);
    const newer = asNextVersion(await readRecord(client, key));
    await writeRecord(client, key, newer);

    const [decision, mate] = await Promise.allSettled([limiter.tryConsume('user'), limiter.tryConsume('mate')]);
    expect(decision.reason).toMatchObject({ code: 'STORE_ERROR', message: expect.stringContaining('later release') });
    expect(mate.value.remaining).toBe(4);
    // One such record is no outage.
    expect((await limiter.tryConsume('mate')).remaining).toBe(3);
    for (const change of [() => limiter.reset('user'), () => limiter.block('user', '1m')]) {
      await expect(change()).rejects.toMatchObject({ code: 'STORE_ERROR' });
    }
    expect(await readRecord(client, key)).toEqual(newer);
  },
);
