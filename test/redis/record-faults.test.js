// What goes wrong with one record stays with its key, and only a finding of damage may replace it.
import { createHash } from 'node:crypto';
import { slidingLog, tryConsumeAll } from 'headgate';
import { beforeEach, describe, expect, vi } from 'vitest';
import { linesOf, sourceOf } from '../../scripts/lua/assemble.js';
import { runningScript } from '../support/changed-script.js';
import { hourly, limiterOn, test, watch } from './harness.js';
import { readRecord } from './stored-records/dump.js';

let warn;
beforeEach(() => {
  warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  return () => warn.mockRestore();
});
const warnings = () => warn.mock.calls.map(([text]) => text);
const keyOf = async (client, key) => (await client.keys(`*}:*:${key}`))[0];

/** The script, with a statement that fails put at the start of a function, for the key 'user' alone. */
function withTypo(client, functionName, typo) {
  const source = sourceOf(linesOf('main'));
  const start = new RegExp(`function ${functionName}\\([^)]*\\brecord\\b[^)]*\\)`);
  expect(source).toMatch(start);
  return runningScript(
    client,
    source.replace(start, (head) => `${head} if string.find(record.key, ':user$') then ${typo} end`),
  );
}

describe('an error in the script', () => {
  test.for([
    ['decodeRecord', 'local _ = record.missing.field'],
    ['judge', 'local _ = misspelled'],
    ['Sliding.charge', 'local _ = record.timeMs + record.missing'],
    ['archive', "struct.unpack('<dd', '')"],
    ['seriesOf', "redis.call('NO-SUCH-COMMAND')"],
    ['encodeRecord', "error({ 'not text' })"],
  ])('in %s fails that call alone, and leaves its record as it was', async ([functionName, typo], { client }) => {
    const limits = { own: slidingLog({ limit: 5, per: '1h' }) };
    const sound = limiterOn(client, { limits: hourly(3) });
    for (const key of ['user', 'mate']) await Promise.all([sound.setLimits(key, limits), sound.tryConsume(key)]);
    const before = await readRecord(client, await keyOf(client, 'user'));

    const faulty = limiterOn(withTypo(client, functionName, typo), { limits: hourly(3) });
    const seen = watch(faulty);
    const keys = ['plain', 'mate', 'user', 'mate'];
    const [plain, mate, user, mateAgain] = await Promise.allSettled(keys.map((key) => faulty.tryConsume(key)));
    expect(user.reason).toMatchObject({ code: 'STORE_ERROR', message: expect.stringContaining('left as it was') });
    expect([plain, mate, mateAgain].map(({ value }) => value.remaining)).toEqual([2, 3, 2]);
    expect(seen.events).toEqual([]);

    expect(await readRecord(client, await keyOf(client, 'user'))).toEqual(before);
    const left = await Promise.all(['plain', 'mate', 'user'].map(async (key) => (await sound.peek(key)).remaining));
    expect(left).toEqual([2, 2, 4]);
  });
});

test('replacing a damaged record is reported once, and only when it happens', async ({ client }) => {
  const limiter = limiterOn(client, { limits: hourly(3) });
  await limiter.tryConsume('user');
  const key = await keyOf(client, 'user');
  await client.set(key, 'junk');
  await limiter.peek('user');
  expect([await client.get(key), warnings()]).toEqual(['junk', []]);
  for (let round = 0; round < 2; round++) {
    await client.set(key, 'junk');
    expect(await limiter.tryConsume('user')).toMatchObject({ remaining: 2, degraded: false });
    expect(warnings()).toEqual([expect.stringContaining('has been replaced')]);
  }
});

describe('stored limits from a later release', () => {
  /** Changes the JSON at the end of a record to other text of its length, and puts its SHA-1 right. */
  async function rewriteLimits(client, key, change) {
    const record = (await client.getBuffer(key)).toString('latin1');
    const jsonAt = record.lastIndexOf('[[[');
    const json = change(record.slice(jsonAt));
    expect(json).not.toBe(record.slice(jsonAt));
    const sha1 = createHash('sha1').update(json).digest('hex');
    await client.set(key, Buffer.from(record.slice(0, jsonAt - sha1.length) + sha1 + json, 'latin1'));
  }

  test.for([
    ['mechanism', (json) => json.replace(/^\[\[\[\d/, '[[[9')],
    ['algorithm', (json) => json.replace('fixedWindow', 'laterWindow')],
  ])('with an unknown %s fail only the calls on their key, and are no outage', async ([name, change], { client }) => {
    const limiter = limiterOn(client, { name, limits: hourly(9), onStoreError: 'allow' });
    const seen = watch(limiter);
    await Promise.all([limiter.setLimits('user', { own: hourly(5) }), limiter.block('blocked', '1h')]);
    const key = await keyOf(client, 'user');
    await rewriteLimits(client, key, change);
    const before = await readRecord(client, key);

    for (const remaining of [8, 7, 6]) {
      const decisions = await Promise.all(['mate', 'user', 'blocked'].map((each) => limiter.tryConsume(each)));
      expect(decisions).toMatchObject([
        { degraded: false, remaining },
        { degraded: true },
        { degraded: false, reason: 'blocked' },
      ]);
    }
    expect((await tryConsumeAll(['mate', 'user'].map((each) => ({ limiter, key: each })))).degraded).toBe(true);
    expect((await limiter.peek('mate')).remaining).toBe(6);
    await expect(limiter.getLimits('user')).rejects.toMatchObject({ code: 'STORE_ERROR' });
    expect(await readRecord(client, key)).toEqual(before);
    expect(seen.events).toEqual([]);
    expect(warnings()).toEqual([expect.stringContaining('an algorithm from a later release')]);

    await limiter.clearLimits('user');
    expect(await limiter.tryConsume('user')).toMatchObject({ degraded: false, remaining: 8 });
  });
});
