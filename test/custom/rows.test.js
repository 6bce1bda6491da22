import { calendarWindow, manualClock, slidingLog, tryConsumeAll } from 'headgate';
import { expect, it } from 'vitest';
import { ByteWriter } from '../../src/stores/custom/bytes.ts';
import { atOnce, DAY, START } from '../suite/kit.js';
import { hourly, setup, watchWarnings } from './harness.js';

/** The row with its contents changed by `edit`, and its checksum put right. */
function rewrite(rows, id, edit) {
  const writer = new ByteWriter();
  writer.raw(Buffer.from(edit(Buffer.from(rows.get(id).bytes.subarray(8)).toString('latin1')), 'latin1'));
  rows.set(id, { bytes: writer.finish() });
}

it('replaces a row that is cut short or has any one bit changed, and says so once', async () => {
  const warnings = watchWarnings();
  const { limiter, rows, events } = setup({ limits: slidingLog({ limit: 9, per: '1h' }) });
  await limiter.tryConsume('k', { cost: 5, label: 'abc' });
  const { bytes } = rows.get('api:k');
  for (let at = 0; at < bytes.length; at++) {
    // The fourth byte is the version.
    const flips = at === 3 ? [1] : [1, 2, 4, 8, 16, 32, 64, 128];
    for (const damaged of [bytes.subarray(0, at), ...flips.map((bit) => bytes.with(at, bytes[at] ^ bit))]) {
      rows.set('api:k', { bytes: damaged });
      expect((await limiter.tryConsume('k')).remaining, `byte ${at}`).toBe(8);
    }
  }
  expect((await limiter.tryConsume('k')).remaining).toBe(7);
  expect([warnings, events]).toEqual([[expect.stringContaining('has been replaced')], []]);
});

it.each([
  ['version', (rows) => rows.set('api:k', { bytes: rows.get('api:k').bytes.with(3, 2) })],
  ['algorithm in a slot', (rows) => rewrite(rows, 'api:k', (text) => text.replace('f3600000:', 'z3600000:'))],
  [
    'algorithm in stored limits',
    (rows) => rewrite(rows, 'api:k', (text) => text.replace('fixedWindow', 'laterWindow')),
  ],
  ['list', (rows) => rewrite(rows, 'api:k', (text) => `${text}\x63${'\0'.repeat(11)}`)],
])('leaves alone a row with a newer %s, and fails only the calls on it', async (_, makeNewer) => {
  const { limiter, rows, events, used } = setup({ limits: hourly(9) });
  await Promise.all([limiter.setLimits('k', hourly(5)), limiter.tryConsume('k')]);
  makeNewer(rows);
  const row = rows.get('api:k');
  const joint = tryConsumeAll(['mate', 'k'].map((key) => ({ limiter, key })));
  const results = await Promise.allSettled([
    limiter.tryConsume('k'),
    limiter.reset('k'),
    joint,
    limiter.tryConsume('mate'),
  ]);
  expect(results.map(({ reason }) => reason?.message.includes('later release'))).toEqual([true, true, true, undefined]);
  expect([rows.get('api:k') === row, await used('mate'), events]).toEqual([true, 1, []]);
});

it("keeps a later release's section of the whole record as it is", async () => {
  const { limiter, rows } = setup({ limits: hourly(9) });
  await limiter.tryConsume('k');
  const section = '\x63\0\xff\xff\0\0\0\0\x05\0\0\0later';
  rewrite(rows, 'api:k', (text) => text + section);
  expect((await limiter.tryConsume('k')).remaining).toBe(7);
  expect(Buffer.from(rows.get('api:k').bytes).toString('latin1').endsWith(section)).toBe(true);
});

it('refuses to grow a row past 2 MiB, charges nothing decided with it, and takes calls again once entries leave', async () => {
  const clock = manualClock(START);
  const { limiter, rows, events, used } = setup({ limits: slidingLog({ limit: 1e6, per: '1h' }) }, { clock });
  const label = 'x'.repeat(1024);
  await atOnce(2000, () => limiter.tryConsume('k', { label }));
  const joint = () => tryConsumeAll(['mate', 'k'].map((key) => ({ limiter, key, label })));
  await expect(atOnce(20, joint)).rejects.toThrow('past 2 MiB');
  expect([await used(), await used('mate'), events]).toEqual([2000, 0, []]);
  clock.advance('1h');
  expect((await joint()).allowed).toBe(true);
  expect(rows.get('api:k').bytes.length).toBeLessThan(2000);
});

it('has a size that follows what is used', async () => {
  const { limiter, rows } = setup({ limits: slidingLog({ limit: 1e6, per: '1d' }) });
  await limiter.tryConsume('k');
  const permits = await atOnce(2000, () => limiter.tryAcquire('k'));
  await limiter.tryConsume('k');
  await Promise.all(permits.map((permit) => permit.refund()));
  expect(rows.get('api:k').bytes.length).toBeLessThan(200);
});

it.each([
  ['usage', DAY, (limiter) => limiter.tryConsume('k', { limits: '1/day' })],
  ['a quota', 28 * DAY, (limiter) => limiter.tryConsume('k', { limits: calendarWindow({ limit: 1, per: 'month' }) })],
  ['a block', 3 * DAY, (limiter) => limiter.block('k', '3d')],
  ['strikes', DAY + 1000, (limiter) => atOnce(2, () => limiter.tryConsume('k'))],
  ['a merge', 9 * DAY, (limiter) => limiter.setLimits('k', '5/s', { ttl: '9d', merge: true })],
  ['lasting limits', Infinity, (limiter) => limiter.setLimits('k', '5/s')],
])("expires a row with %s soon after that ends, by the database's clock", async (_, lifeMs, write) => {
  for (const clock of [undefined, manualClock(START)]) {
    const { limiter, rows, faults } = setup({ limits: '1/s', blockFor: ['1s'] }, { clock });
    const nowMs = clock ? 5 * DAY : START;
    faults.push(({ ids, change, sound }) => sound.update(ids, (values) => change(values, nowMs)));
    await write(limiter);
    expect(rows.get('api:k').expiresAtMs - nowMs).toBeGreaterThanOrEqual(lifeMs + 2000);
    expect(rows.get('api:k').expiresAtMs - nowMs).toBeLessThanOrEqual(1.13 * lifeMs);
  }
});
