import { expect, test } from 'vitest';
import { stoppedTime } from '../support/kit.js';

export function blocks({ start }) {
  test.each([
    ['beside the limits', (rule) => rule],
    ['in one of several rules', (rule) => ({ rules: [{ limits: '99/s' }, rule] })],
  ])('lengthens blocks, and forgets strikes, with the options %s', async (_where, optionsWith) => {
    const { store, clock } = stoppedTime();
    const app = await start(optionsWith({ store, limits: '1/s', blockFor: ['1m', '10m'], forgetAfter: '1h' }));
    const waits = [];
    // The third offence comes just before the strikes are forgotten, and the fourth just after.
    for (const pauseMs of [0, 60_000, 4_199_999, 4_200_000]) {
      clock.advance(pauseMs);
      expect((await app.get()).status).toBe(200);
      waits.push((await app.get()).headers['retry-after']);
    }
    expect(waits).toEqual(['60', '600', '600', '60']);
  });

  test('names no wait for a block that has no end', async () => {
    const { store, clock } = stoppedTime();
    const app = await start({ store, limits: '1/s', blockFor: ['1m', Infinity] });
    await app.statuses([{}, {}]);
    clock.advance('1m');
    await app.get();
    const { status, headers } = await app.get();
    expect([status, headers['retry-after'], headers['ratelimit-reset']]).toEqual([429, undefined, undefined]);
  });
}
