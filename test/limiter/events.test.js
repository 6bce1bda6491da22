import { createLimiter, tryConsumeAll } from 'headgate';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { nextTurn, watch } from '../suite/kit.js';
import { setup } from './support.js';

function listenTo(limiter) {
  const events = [];
  limiter.on('decision', (decision, context) => events.push({ decision, context }));
  return events;
}

afterEach(() => vi.restoreAllMocks());

describe("the 'decision' event", () => {
  it('gives the decision, and the key, tier and cost of the call', async () => {
    const { limiter } = setup({ limits: '1/s', tiers: { pro: { tokens: '9/s' } }, onUnknownTier: 'default' });
    const events = listenTo(limiter);
    const decisions = [
      limiter.tryConsumeSync(42),
      await limiter.tryConsume(['a', 'b'], { tier: 'pro', cost: { tokens: 3 } }),
      await limiter.tryAcquire(42, { tier: 'gone', cost: 2 }),
    ];
    expect(events.map(({ context }) => context)).toEqual([
      { key: 42, tier: undefined, cost: 1 },
      { key: ['a', 'b'], tier: 'pro', cost: { tokens: 3 } },
      { key: 42, tier: undefined, cost: 2, reason: 'too-large' },
    ]);
    expect(JSON.stringify(events.map(({ decision }) => decision))).toBe(JSON.stringify(decisions));
  });

  it.each(['tryConsume', 'tryConsumeSync'])('fires once for each %s on a key that is in use', async (method) => {
    const { limiter } = setup({ limits: '1/s', tiers: { pro: '5/s' } });
    const events = listenTo(limiter);
    const decisions = [];
    for (let call = 0; call < 3; call++) decisions.push(await limiter[method](7, { tier: 'pro', cost: 2 }));
    const context = { key: 7, tier: 'pro', cost: 2 };
    expect(events.map((event) => event.context)).toEqual([context, context, { ...context, reason: 'limited' }]);
    expect(events.map(({ decision }) => decisions.indexOf(decision))).toEqual([0, 1, 2]);
  });

  it('is silent for peeks, settles and rejected calls', async () => {
    const { limiter } = setup({ limits: '1/s' });
    const permit = await limiter.tryAcquire('k');
    const events = listenTo(limiter);
    await Promise.allSettled([limiter.peek('k'), permit.settle(3), limiter.tryConsume('k', { cost: -1 })]);
    expect(events).toEqual([]);
  });

  it('fires once for each entry of a joint call, with the joint decision', async () => {
    const [user, team] = [createLimiter({ limits: '9/s' }), createLimiter({ limits: '1/s' })];
    const [userEvents, teamEvents] = [user, team].map(listenTo);
    await tryConsumeAll([
      { limiter: user, key: 'a' },
      { limiter: user, key: 'b' },
      { limiter: team, key: 't', cost: 2 },
    ]);
    const decision = { reason: 'too-large' };
    expect(userEvents).toMatchObject(['a', 'b'].map((key) => ({ decision, context: { key, cost: 1 } })));
    expect(teamEvents).toMatchObject([{ decision, context: { key: 't', cost: 2 } }]);
  });

  it('fires only for the final decision of a wait', async () => {
    const { limiter, clock } = setup({ limits: '1/s' });
    await limiter.tryConsume('k');
    const events = listenTo(limiter);
    await watch(limiter.acquire('k', { maxWait: 10 })).done;
    const waiter = limiter.acquire('k');
    await nextTurn();
    clock.advance('1s');
    await waiter;
    expect(events.map(({ decision }) => decision.allowed)).toEqual([false, true]);
  });

  it('is not disturbed by a listener that throws, rejects or unsubscribes', async () => {
    for (const method of ['warn', 'error']) vi.spyOn(console, method).mockImplementation(() => {});
    const { limiter } = setup({ limits: '2/s' });
    const once = vi.fn(() => stop());
    const stop = limiter.on('decision', once);
    limiter.on('decision', () => {
      throw new Error('thrown');
    });
    limiter.on('decision', () => Promise.reject(new Error('rejected')));
    const events = listenTo(limiter);
    expect(limiter.tryConsumeSync('k')).toMatchObject({ allowed: true, remaining: 1 });
    expect(await limiter.tryConsume('k')).toMatchObject({ allowed: true, remaining: 0 });
    await nextTurn();
    expect([once.mock.calls.length, events.length]).toEqual([1, 2]);
  });

  it('ends only its own subscription, however often it is stopped', () => {
    const { limiter } = setup({ limits: '2/s' });
    const listener = vi.fn();
    const stop = limiter.on('decision', listener);
    limiter.on('decision', listener);
    stop();
    stop();
    limiter.tryConsumeSync('k');
    expect(listener).toHaveBeenCalledTimes(1);
  });

  it('lets a listener call the limiter', () => {
    const { limiter } = setup({ limits: ['5/s', '9/min'] });
    limiter.on('decision', (_, { key }) => key === 'k' && limiter.tryConsumeSync('audit', { cost: 4 }));
    expect(limiter.tryConsumeSync('k')).toMatchObject({ remaining: 4, limits: [{ used: 1 }, { used: 1 }] });
    expect(limiter.tryConsumeSync('audit').remaining).toBe(0);
  });
});
