import { tryConsumeAll } from 'headgate';
import { expect, it } from 'vitest';
import { collect } from '../support/listing.js';
import { atOnce, countAllowed, DAY, START } from './kit.js';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;

export function strikeTests({ setup }) {
  async function growing(options) {
    const kit = await setup({ limits: '1/s', blockFor: ['1m', '10m', '1h'], ...options });
    const { limiter, clock } = kit;
    const state = async () => {
      const { strikes, blockedForMs } = await limiter.inspect('k');
      return [strikes, blockedForMs];
    };
    /** Is allowed once, and then goes over. */
    async function offend() {
      const [permit] = await atOnce(2, () => limiter.tryAcquire('k'));
      expect(permit.allowed).toBe(true);
      return permit;
    }
    const sitOut = async () => clock.advance((await state())[1]);
    return { ...kit, state, offend, sitOut };
  }

  it('gives each strike the next length, and repeats the last', async () => {
    const { offend, state, sitOut } = await growing();
    for (const [index, lengthMs] of [MINUTE, 10 * MINUTE, HOUR, HOUR].entries()) {
      await offend();
      expect(await state()).toEqual([index + 1, lengthMs]);
      await sitOut();
    }
  });

  it('gives twenty failures at once one strike', async () => {
    const { limiter, state } = await growing({ limits: '5/min' });
    const permits = await atOnce(20, () => limiter.tryAcquire('k'));
    expect(countAllowed(permits)).toBe(5);
    expect(permits.map(({ reason }) => reason).slice(5)).toEqual(['limited', ...Array(14).fill('blocked')]);
    expect(await state()).toEqual([1, MINUTE]);
  });

  it('repeats a length while no call has been allowed since the last block', async () => {
    const { limiter, offend, state, sitOut, at } = await growing({ limits: '1/hour' });
    await offend();
    await sitOut();
    await limiter.peek('k', { cost: 0 });
    await limiter.tryConsume('k');
    expect(await state()).toEqual([1, MINUTE]);
    at(HOUR);
    await offend();
    expect(await state()).toEqual([2, 10 * MINUTE]);
  });

  it('never strikes for block(), a call that is too large, or a waiter', async () => {
    const { limiter, state, sitOut } = await growing();
    await limiter.block('k', '5s');
    await limiter.tryConsume('k');
    expect(await state()).toEqual([0, 5000]);
    await sitOut();
    await limiter.tryConsume('k', { cost: 2 });
    await limiter.tryConsume('k');
    await expect(limiter.acquire('k', { maxWait: 0 })).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
    expect(await state()).toEqual([0, 0]);
  });

  it.each([
    [undefined, DAY],
    ['2h', 2 * HOUR],
  ])('forgets strikes after the latest block ends, with forgetAfter %s', async (forgetAfter, afterMs) => {
    const { limiter, offend, state, at } = await growing({ forgetAfter });
    await offend();
    at(MINUTE + afterMs - 1);
    expect(await collect(limiter.list())).toMatchObject([{ key: 'k', strikes: 1 }]);
    at(MINUTE + afterMs);
    expect(await collect(limiter.list())).toEqual([]);
    await offend();
    expect(await state()).toEqual([1, MINUTE]);
  });

  it('keeps strikes through unblock, which ends their block, and forgets them on reset', async () => {
    const { limiter, offend, state, at } = await growing({ blockFor: ['1m', Infinity] });
    await offend();
    await limiter.reset('k');
    expect(await state()).toEqual([0, 0]);
    await offend();
    at(MINUTE);
    await offend();
    at(10 * DAY);
    expect(await state()).toEqual([2, Infinity]);
    await limiter.unblock('k');
    at(11 * DAY - 1);
    expect(await state()).toEqual([2, 0]);
    at(11 * DAY);
    expect(await state()).toEqual([0, 0]);
  });

  it('lifts a block and its strike for a permit from just before it, and for no other', async () => {
    const { limiter, offend, state, sitOut, at } = await growing();
    const beforeFirst = await offend();
    await sitOut();
    const beforeSecond = await offend();
    await beforeFirst.refund();
    expect(await state()).toEqual([2, 10 * MINUTE]);
    await beforeSecond.refund();
    expect(await state()).toEqual([1, 0]);

    await offend();
    expect(await state()).toEqual([2, 10 * MINUTE]);
    await sitOut();
    await (await limiter.tryAcquire('k')).refund();
    expect(await state()).toEqual([2, 0]);
    at(11 * MINUTE + DAY);
    expect(await state()).toEqual([0, 0]);
  });

  it('takes back one strike for several refunds, and goes back to when the earlier one is forgotten', async () => {
    const { limiter, state, sitOut, at } = await growing({ limits: '3/s' });
    await atOnce(4, () => limiter.tryConsume('k'));
    await sitOut();
    const permits = [await limiter.acquire('k'), ...(await atOnce(3, () => limiter.tryAcquire('k')))];
    await limiter.block('k', '5s');
    await Promise.all(permits.map((permit) => permit.refund()));
    expect(await state()).toEqual([1, 5000]);
    at(MINUTE + DAY);
    expect(await state()).toEqual([0, 0]);
  });

  it('lifts no repeated block', async () => {
    const { limiter, offend, state, sitOut } = await growing({ limits: '1/hour' });
    const permit = await offend();
    await sitOut();
    await limiter.tryConsume('k');
    await permit.refund();
    expect(await state()).toEqual([1, MINUTE]);
  });

  it('counts no call as allowed that a joint decision refused', async () => {
    const { limiter, limiterOf, offend, state, sitOut } = await growing({ limits: '2/hour' });
    const shut = limiterOf({ name: 'shut', limits: '0/s' });
    await limiter.tryConsume('k');
    await offend();
    await sitOut();
    await tryConsumeAll([
      { limiter, key: 'k', cost: 0 },
      { limiter: shut, key: 'k' },
    ]);
    await limiter.tryConsume('k');
    expect(await state()).toEqual([1, MINUTE]);
  });

  it('keeps strikes through a change of limits, and their time left when the clock jumps back', async () => {
    const { limiter, offend, state, clock } = await growing();
    await offend();
    clock.set(START - 10 * DAY);
    await limiter.tryConsume('k');
    clock.advance(MINUTE + DAY - 1);
    await limiter.tryConsume('k', { limits: '5/min' });
    expect(await state()).toEqual([1, 0]);
    clock.advance(1);
    expect(await state()).toEqual([0, 0]);
  });
}
