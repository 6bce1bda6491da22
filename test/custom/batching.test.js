import { tryConsumeAll } from 'headgate';
import { customStore } from 'headgate/store';
import { expect, it } from 'vitest';
import { BatchSize } from '../../src/stores/custom/batch-size.ts';
import { atOnce, countAllowed, nextTurn, watch } from '../suite/kit.js';
import { collect } from '../support/listing.js';
import { mapDriver } from '../support/map-driver.js';
import { hourly, setup } from './harness.js';

it('decides calls that wait together in one update, and writes nothing for refusals', async () => {
  const { limiter, updates, rows } = setup({ limits: hourly(100) });
  expect(countAllowed(await atOnce(120, () => limiter.tryConsume('k')))).toBe(100);
  expect(updates).toEqual([['api:k']]);
  const row = rows.get('api:k');
  await Promise.all([limiter.tryConsume('k'), limiter.peek('new'), limiter.unblock('k'), limiter.reset('new')]);
  expect([...rows]).toEqual([['api:k', row]]);
  expect(rows.get('api:k')).toBe(row);
});

it("keeps to the driver's maxIds, receipt included, and never splits a joint decision", async () => {
  const { limiter, updates } = setup({ limits: hourly(1) }, {}, { maxIds: 10 });
  expect(countAllowed(await atOnce(100, (key) => limiter.tryAcquire(key)))).toBe(100);
  expect(Math.max(...updates.map(({ length }) => length))).toBe(10);
  await tryConsumeAll(Array.from({ length: 15 }, (_, key) => ({ limiter, key })));
  expect(updates.at(-1)).toHaveLength(15);
});

it('counts only the last run of change', async () => {
  const { limiter, faults, used } = setup({ limits: hourly(9) });
  await limiter.tryConsume('k');
  faults.push(({ change, run }) => run(change([undefined], Date.now())));
  expect([(await limiter.tryConsume('k')).remaining, await used()]).toEqual([7, 2]);
});

const effortOf = (recordCount, rowBytes = 100) => ({
  recordCount,
  weight: 2,
  byteCount: recordCount * rowBytes,
  rulesMs: 0,
});

it.each([
  ['a near link', 1, 0.01, 100, 1023, 1023],
  ['a far link', 300, 0.01, 100, 1023, 1023],
  ['a narrow link', 40, 1.6, 100, 64, 170],
  ['a narrow link with long rows', 40, 10, 1000, 8, 32],
  ['a long wait for locks', 450, 0.01, 100, 1023, 1023],
])('finds the size of a transaction on %s', (_, floorMs, msPerRecord, rowBytes, least, most) => {
  const size = new BatchSize(1023, 500);
  for (let turn = 0; turn < 50; turn++) {
    const tookMs = floorMs + msPerRecord * size.records;
    expect(tookMs).toBeLessThan(500);
    size.note(effortOf(size.records, rowBytes), tookMs);
  }
  expect(size.records).toBeGreaterThanOrEqual(least);
  expect(size.records).toBeLessThanOrEqual(most);
});

it('makes small transactions no smaller for being slow, which would only add to the contention', () => {
  const size = new BatchSize(1023, 500);
  for (const tookMs of [100, 900, 100, 900]) size.note(effortOf(20), tookMs);
  size.noteTimeout(effortOf(20));
  expect(size.records).toBe(32);
});

it('takes on only as many calls as the rules get through in a few milliseconds', () => {
  const weightAt = (msPerUnit) => {
    const size = new BatchSize(1023, 500);
    for (let turn = 0; turn < 9; turn++)
      size.note({ ...effortOf(1), weight: size.weight, rulesMs: size.weight * msPerUnit }, 1);
    return size.weight;
  };
  expect([0.0001, 0.002, 0.1].map(weightAt)).toEqual([8192, 1024, 256]);
});

it('closes once earlier calls are answered, though more keep coming', async () => {
  const { limiter, store } = setup({ limits: hourly(1e9) });
  const earlier = watch(limiter.tryConsume('k'));
  const closing = watch(store.close());
  while (closing.state === 'pending') await Promise.race([limiter.tryConsume('k'), nextTurn()]);
  expect([earlier.state, closing.state]).toEqual(['resolved', 'resolved']);
});

it('repeats a refusal from the deny cache, until a change', async () => {
  const { limiter, updates } = setup({ limits: hourly(0) }, { denyCache: true, clock: { now: () => 1 } });
  await limiter.block('k', '1h');
  for (let call = 0; call < 5; call++) await limiter.tryConsume('k', { cost: 0 });
  expect(updates).toHaveLength(2);
  await limiter.unblock('k');
  expect((await limiter.tryConsume('k', { cost: 0 })).allowed).toBe(true);
});

it('gives drivers ids in printable ASCII, and with keySecret no key', async () => {
  const keys = ['a b', 'a\0', '\ud800', '100%', 'é'.repeat(128), 'x'.repeat(129)];
  for (const keySecret of [undefined, 'secret']) {
    const { limiter, rows } = setup({ name: '\0'.repeat(256), limits: hourly(1) }, { keySecret });
    expect(countAllowed(await atOnce(keys.length, (index) => limiter.tryConsume(keys[index])))).toBe(keys.length);
    for (const id of rows.keys()) expect(id).toMatch(keySecret ? /:#[\da-f]{40}$/ : /^[!-~]{1,1999}$/);
    const listed = await collect(limiter.list());
    expect(await atOnce(keys.length, async (index) => (await limiter.peek(listed[index].key)).remaining)).toEqual(
      keys.map(() => 0),
    );
  }
});

it.each([
  [undefined, {}, /customStore needs a driver/],
  [mapDriver(), { prefix: 'x' }, /no option 'prefix'/],
  [mapDriver(), { timeout: 0 }, /timeout is 0/],
  [{ ...mapDriver(), maxIds: 1 }, {}, /maxIds must be a whole number from 10/],
])('refuses bad set-up %#', (driver, options, message) => expect(() => customStore(driver, options)).toThrow(message));
