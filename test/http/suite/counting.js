import { createLimiter } from 'headgate';
import { expect, test, vi } from 'vitest';
import { until } from '../../support/until.js';
import { latch, times } from '../support/client.js';

const answering = (...statuses) => statuses.map((status) => ({ 'x-status': status }));

export function counting({ start, header }) {
  /** Sends the requests at once, and holds each in the handler until all have been decided. */
  async function atOnce(options, headerSets) {
    const limiter = createLimiter(options);
    const held = latch();
    let decided = 0;
    limiter.on('decision', () => ++decided === headerSets.length && held.open());
    const app = await start({ limiter, count: 'failures' }, { handle: () => held.opened });
    const responses = await Promise.all(headerSets.map(app.get));
    return { app, refused: responses.filter(({ status }) => status === 429).length };
  }

  test('counts only failures', async () => {
    const app = await start({ limits: '2/hour', count: 'failures' });
    expect(await app.statuses(answering(200, 399, 400, 200, 500, 200))).toEqual([200, 399, 400, 200, 500, 429]);
  });

  test('counts only successes', async () => {
    const app = await start({ limits: '2/hour', count: 'successes' });
    expect(await app.statuses(answering(400, 500, 200, 404, 399, 404))).toEqual([400, 500, 200, 404, 399, 429]);
  });

  test("counts by a function of the status and the framework's arguments", async () => {
    const count = async (status, request) => status === 401 && header('x-free')(request) === undefined;
    const app = await start({ limits: '1/hour', count });
    const requests = [{ 'x-status': 401, 'x-free': 'yes' }, ...answering(403, 401, 200)];
    expect(await app.statuses(requests)).toEqual([401, 403, 401, 429]);
  });

  test('keeps the charge, and says so, when that function throws', async () => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    const error = new Error('No verdict.');
    const app = await start({ limits: '1/hour', count: () => Promise.reject(error) });
    expect(await app.statuses(times(2))).toEqual([200, 429]);
    expect(warn.mock.calls).toEqual([[expect.stringContaining('count'), error]]);
  });

  test.each([
    ['failures', 429],
    ['successes', 500],
  ])('takes a handler that throws as a failure when counting %s', async (count, second) => {
    const app = await start({ limits: '1/hour', count }, { handle: () => Promise.reject(new Error('Broken.')) });
    expect(await app.statuses(times(2))).toEqual([500, second]);
  });

  test('refunds every rule', async () => {
    const app = await start({ rules: [{ limits: '1/hour' }, { limits: '1/day' }], count: 'failures' });
    expect(await app.statuses(answering(200, 200, 401, 200))).toEqual([200, 200, 401, 429]);
  });

  test('lets 5 of 50 wrong passwords at once reach the handler', async () => {
    const { app, refused } = await atOnce({ limits: '5/min' }, times(50, { 'x-status': 401 }));
    expect([app.permits.length, refused, (await app.get()).status]).toEqual([5, 45, 429]);
  });

  test('does not lock out a user who sends 20 right passwords at once', async () => {
    const { app, refused } = await atOnce({ limits: '5/min', blockFor: '1h' }, times(20));
    expect([refused, (await app.get()).status]).toEqual([15, 200]);
  });

  test("lets a handler's settle win", async () => {
    const limiter = createLimiter({ limits: '10/hour' });
    const count = vi.fn(() => false);
    const app = await start({ limiter, key: () => 'k', count }, { handle: (permit) => permit.settle(7) });
    await app.get();
    await until('the response has been judged', () => count.mock.calls.length === 1);
    expect((await limiter.peek('k')).remaining).toBe(3);
  });
}
