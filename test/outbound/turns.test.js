import { setImmediate as nextTurn } from 'node:timers/promises';
import { createLimiter, gcra, manualClock, memoryStore } from 'headgate';
import { throttledFetch } from 'headgate/outbound';
import { expect, test } from 'vitest';

/** `sent` lists the paths that went out. A request to `/refused` gets one 429 first. */
function setUp(limiterOptions, options) {
  const clock = manualClock();
  const limiter = createLimiter({ store: memoryStore({ clock }), ...limiterOptions });
  const sent = [];
  async function send(url) {
    const path = new URL(url).pathname.slice(1);
    const isRefused = path === 'refused' && !sent.includes(path);
    sent.push(path);
    return new Response(null, isRefused ? { status: 429, headers: { 'retry-after': '1' } } : {});
  }
  const fetch = throttledFetch(limiter, { fetch: send, key: 'api', ...options });
  async function runSeconds(count) {
    for (let second = 0; second < count; second++) {
      await nextTurn();
      clock.advance('1s');
    }
    await nextTurn();
  }
  return { limiter, sent, runSeconds, get: (path, headers) => fetch(`http://api.test/${path}`, { headers }) };
}

const ONE_A_SECOND = { limits: gcra({ limit: 1, per: '1s' }) };
const priority = async ({ headers }) => (headers.has('urgent') ? 1 : undefined);

test('an urgent request goes first', async () => {
  const { get, sent, runSeconds } = setUp(ONE_A_SECOND, { priority });
  await get('first');
  const calls = [get('a'), get('b'), get('urgent', { urgent: 'yes' })];
  await runSeconds(3);
  await Promise.all(calls);
  expect(sent).toEqual(['first', 'urgent', 'a', 'b']);
});

test('a retry keeps its priority', async () => {
  const { get, sent, runSeconds } = setUp(ONE_A_SECOND, { priority });
  await get('first');
  const calls = [get('a'), get('refused', { urgent: 'yes' })];
  await runSeconds(3);
  await Promise.all(calls);
  expect(sent).toEqual(['first', 'refused', 'refused', 'a']);
});

test('groups take turns, and requests without the header are one group', async () => {
  const { limiter, get, sent, runSeconds } = setUp(ONE_A_SECOND, { group: ({ headers }) => headers.get('tenant') });
  await limiter.tryConsume('api');
  const calls = [...['a1', 'a2', 'a3'].map((path) => get(path, { tenant: 'a' })), get('none1'), get('none2')];
  await runSeconds(5);
  await Promise.all(calls);
  expect(sent).toEqual(['a1', 'none1', 'a2', 'none2', 'a3']);
});

test.each([
  ['a value', 0.5],
  ['a function', () => 0.5],
])('headroom, as %s, leaves its share', async (_, headroom) => {
  const { limiter, get } = setUp({ limits: '4/hour' }, { headroom });
  await Promise.all([get('a'), get('b')]);
  await expect(get('c')).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
  expect(await limiter.peek('api')).toMatchObject({ allowed: true, remaining: 2 });
});

test.each([
  ['a value', 'pro'],
  ['a function', ({ headers }) => headers.get('plan')],
])("a tier, as %s, gives the request that tier's limits", async (_, tier) => {
  const { get, sent } = setUp({ limits: '1/hour', tiers: { pro: '2/hour' } }, { tier });
  const results = await Promise.allSettled(['a', 'b', 'c'].map((path) => get(path, { plan: 'pro' })));
  expect([sent, results[2].reason.code]).toEqual([['a', 'b'], 'LIMIT_EXCEEDED']);
});

test.each([
  ['tier', 'gold'],
  ['priority', Number.NaN],
  ['group', {}],
  ['headroom', 1],
])('a function that gives a bad %s rejects the call, and sends nothing', async (option, value) => {
  const { get, sent } = setUp({ limits: '1/hour' }, { [option]: () => value });
  await expect(get('a')).rejects.toMatchObject({ code: 'INVALID_ARGUMENT', message: expect.stringContaining(option) });
  expect(sent).toEqual([]);
});
