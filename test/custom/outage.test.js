import { concurrency } from 'headgate';
import { describe, expect, it } from 'vitest';
import { atOnce, countAllowed, nextTurn } from '../suite/kit.js';
import { until } from '../support/until.js';
import { hourly, setup } from './harness.js';

const STORE_ERROR = { code: 'STORE_ERROR' };
const SHORT = { timeout: 40 };

const never = () => new Promise(() => {});
const refuse = async () => {
  throw new Error('Connection lost');
};

/** The ways in which an update can fail, and whether it is committed all the same. */
const FAULTS = [
  ['fails before it reads', refuse, false],
  ['hangs before it reads', never, false],
  [
    'fails before its commit',
    ({ ids, change, sound }) =>
      refuse(
        change(
          ids.map((id) => sound.rows.get(id)?.bytes),
          Date.now(),
        ),
      ),
    false,
  ],
  [
    'hangs before its commit',
    ({ ids, change, sound }) =>
      never(
        change(
          ids.map((id) => sound.rows.get(id)?.bytes),
          Date.now(),
        ),
      ),
    false,
  ],
  ['fails after its commit', ({ run }) => run().then(refuse), true],
  ['hangs after its commit', ({ run }) => run().then(never), true],
];

const recovery = (limiter) => until('the store answers', () => limiter.peek('other'));

describe.each(FAULTS)('an update that %s', (_, fault, isCommitted) => {
  it('is answered by the policy, is never sent again, and is followed by recovery', async () => {
    const { limiter, faults, events, used } = setup({ limits: hourly(9), onStoreError: 'deny' }, SHORT);
    faults.push(fault);
    expect(await limiter.tryConsume('k')).toMatchObject({ reason: 'unavailable', degraded: true });
    await until('it recovers', async () => !(await limiter.peek('k')).degraded);
    expect([await used(), events]).toEqual([Number(isCommitted), ['degraded', 'recovered']]);
  });

  it('loses no settle and doubles none, though the next two updates fail too', async () => {
    const { limiter, store, faults, used } = setup({ limits: hourly(100) }, SHORT);
    const permit = await limiter.tryAcquire('k');
    faults.push(fault, FAULTS[4][1], FAULTS[2][1]);
    await permit.settle(30);
    await recovery(limiter);
    await store.close();
    expect([await used(), faults]).toEqual([30, []]);
  });

  it('leaves no place held by a permit that nobody got', async () => {
    const { limiter, store, faults, used } = setup({ limits: concurrency({ limit: 5 }) }, SHORT);
    faults.push(fault);
    await expect(atOnce(5, () => limiter.tryAcquire('k'))).rejects.toMatchObject(STORE_ERROR);
    expect(await used()).toBe(isCommitted ? 5 : 0);
    await recovery(limiter);
    await store.close();
    expect(await used()).toBe(0);
  });

  it('charges a waiter once', async () => {
    const { limiter, store, faults, used } = setup({ limits: hourly(1), onStoreError: undefined }, SHORT);
    faults.push(fault);
    expect(await limiter.acquire('k')).toMatchObject({ allowed: true, degraded: false });
    await store.close();
    expect(await used()).toBe(1);
  });
});

it('writes nothing for calls that timed out before the driver read', async () => {
  const { limiter, faults, used } = setup({ limits: hourly(9) }, SHORT);
  let runLate;
  faults.push(({ run }) => {
    runLate = run;
    return never();
  });
  await expect(limiter.tryConsume('k')).rejects.toThrow('The store failed: No answer within 40 ms.');
  await expect(runLate()).rejects.toThrow(/timed out/);
  expect(await used()).toBe(0);
});

it('gives a permit back when its late answer comes', async () => {
  const { limiter, store, faults, used } = setup({ limits: hourly(9) }, SHORT);
  let answer;
  faults.push(({ run }) => run().then(() => new Promise((resolve) => (answer = resolve))));
  await expect(limiter.tryAcquire('k', { cost: 4 })).rejects.toMatchObject(STORE_ERROR);
  answer();
  await nextTurn();
  await store.close();
  expect(await used()).toBe(0);
});

it('ends an outage when a late answer comes, with no call to find that out', async () => {
  const { limiter, faults } = setup({ limits: hourly(9), onStoreError: 'deny' }, SHORT);
  let answer;
  faults.push(({ run }) => new Promise((resolve) => (answer = resolve)).then(run));
  await limiter.tryConsume('k');
  answer();
  await nextTurn();
  expect(countAllowed(await atOnce(5, () => limiter.tryConsume('k')))).toBe(5);
});

it('answers all that wait behind a hung update with it, and then at once', async () => {
  const { limiter, faults, updates } = setup({ limits: hourly(9), onStoreError: 'allow' }, SHORT);
  faults.push(never);
  expect(countAllowed(await atOnce(500, (key) => limiter.tryConsume(key)))).toBe(500);
  expect(await limiter.tryConsume('k')).toMatchObject({ degraded: true });
  expect(updates).toHaveLength(1);
});

it('starts no third update while two hang, until one ends', async () => {
  const { limiter, faults, updates } = setup({ limits: hourly(9), onStoreError: 'allow' }, { timeout: 5 });
  let end;
  faults.push(never, () => new Promise((_, reject) => (end = reject)));
  await until('it probes', async () => (await limiter.tryConsume('k')) && updates.length === 2);
  const lastProbe = until('it probes again', async () => !(await limiter.tryConsume('k')).degraded, 600);
  await expect(lastProbe).rejects.toThrow('in vain');
  end(new Error('Connection lost'));
  await until('it recovers', async () => !(await limiter.tryConsume('k')).degraded);
});

it('stays down on a database that reads but cannot write', async () => {
  const { limiter, faults, events } = setup({ limits: hourly(9), onStoreError: 'allow' });
  const readOnly = async ({ ids, change }) => {
    if (change(Array(ids.length).fill(undefined), Date.now()).some((write) => write !== 'keep')) await refuse();
  };
  faults.push(readOnly, readOnly, readOnly);
  await limiter.tryConsume('k');
  await until('it has probed twice', async () => (await limiter.peek('k')) && faults.length === 0);
  expect(events).toEqual(['degraded']);
});

it.each([
  ['null for an absent id', ({ change }) => change([null], Date.now()), /Uint8Array or undefined/],
  ['too few values', ({ change }) => change([], Date.now()), /Uint8Array or undefined/],
  ['a Date', ({ change }) => change([undefined], new Date()), /epoch milliseconds/],
  ['no call to change', async () => {}, /change had not returned/],
])("names a driver's mistake: %s", async (_, mistake, message) => {
  const { limiter, faults } = setup({ limits: hourly(9) });
  faults.push(mistake);
  await expect(limiter.tryConsume('k')).rejects.toThrow(message);
});

it('fails a listing that hangs, that is refused without a message, or that the driver lacks', async () => {
  const firstOf = (list) =>
    setup({ limits: hourly(9) }, SHORT, { list })
      .limiter.list()
      [Symbol.asyncIterator]()
      .next();
  await expect(firstOf(never)).rejects.toThrow('The store failed to list: No answer within 40 ms.');
  // What Node gives when every address of a host refuses the connection.
  const refuseAll = () => Promise.reject(new AggregateError([]));
  await expect(firstOf(refuseAll)).rejects.toThrow('The store failed to list: AggregateError.');
  await expect(firstOf(undefined)).rejects.toThrow('Give it list(prefix, cursor).');
});
