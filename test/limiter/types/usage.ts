// Compiled by ../types.test.js and never run. A line that is expected to fail and compiles is an error too.
import {
  addressKey,
  type CalendarWindow,
  calendarWindow,
  concurrency,
  createLimiter,
  type Decision,
  gcra,
  HeadgateError,
  type Limit,
  type Limiter,
  type Limits,
  manualClock,
  memoryStore,
  tokenBucket,
  tryAcquireAll,
  tryConsumeAll,
} from 'headgate';

const api = createLimiter({
  limits: { requests: '60/min', tokens: tokenBucket({ capacity: 1000, refill: 1000, per: '1m' }) },
  tiers: { free: '100/hour', pro: { requests: '600/min', images: '5/min' }, internal: 'unlimited' },
  store: memoryStore({ clock: manualClock(), maxKeys: 1000 }),
});
const plain = createLimiter({ limits: ['10/s', concurrency({ limit: 2 })] });

export const decision: Decision = api.tryConsumeSync(['user', 42, 42n, addressKey('192.0.2.1')]);
await api.tryConsume('k', { tier: 'pro', cost: { tokens: 5, images: 1 } });
await api.tryConsume('k', { limits: { burst: '5/s' }, cost: { burst: 2 } });
await plain.peek('k', { cost: { '1s': 2 } });

// @ts-expect-error a misspelt tier
await api.tryConsume('k', { tier: 'por' });
// @ts-expect-error a misspelt tier
await api.history('k', { tier: 'por' });
// @ts-expect-error a tier on a limiter that has none
await plain.peek('k', { tier: 'pro' });
// @ts-expect-error a misspelt limit
await api.tryConsume('k', { cost: { token: 5 } });
// @ts-expect-error a misspelt limit
await api.acquire('k', { cost: { requests: 1, token: 5 } });
// @ts-expect-error a misspelt limit of the call
await api.tryConsume('k', { limits: { burst: '5/s' }, cost: { bust: 2 } });
// @ts-expect-error a name among unnamed limits
await plain.peek('k', { cost: { tokens: 2 } });
// @ts-expect-error no key
await api.tryConsume(undefined);
// @ts-expect-error a key that was not awaited
await api.tryConsume(Promise.resolve('k'));
// @ts-expect-error only waiting methods have maxWait
await api.tryConsume('k', { maxWait: 5 });
// @ts-expect-error another library's option
createLimiter({ limits: '5/s', windowMs: 1000 });
// @ts-expect-error no period
gcra({ limit: 5 });

export const length: number = await api.run('k', async (permit) => {
  await permit.settle({ tokens: 7 });
  // @ts-expect-error a misspelt limit
  await permit.settle({ token: 7 });
  return 7;
});

await using permit = await tryAcquireAll([
  { limiter: api, key: 'k', tier: 'free', cost: { tokens: 5 } },
  { limiter: plain, key: 7 },
]);
await permit.settle({ tokens: 1 });
await tryConsumeAll(['a', 'b'].map((key) => ({ limiter: api, key })));
await tryConsumeAll([
  { limiter: plain, key: 'k' },
  // @ts-expect-error a misspelt tier
  { limiter: api, key: 'k', tier: 'por' },
]);
// @ts-expect-error a misspelt limit
await tryConsumeAll([{ limiter: api, key: 'k', cost: { token: 1 } }]);
// @ts-expect-error a joint decision is never partial
await tryConsumeAll([{ limiter: api, key: 'k', partial: true }]);

// Limits that are known only at run time take any name.
declare const plans: Record<string, Limits>;
declare const plan: string;
await createLimiter({ tiers: plans }).tryConsume('k', { tier: plan, cost: { anything: 1 } });

export const limiters: Limiter[] = [api, plain];

api.on('decision', ({ allowed }, { tier }) => allowed && tier?.length);
// @ts-expect-error a misspelt event
api.on('decide', () => {});

export const waitOf = (error: unknown): number | undefined =>
  error instanceof HeadgateError && error.code === 'LIMIT_EXCEEDED' ? error.decision?.retryAfterMs : undefined;

for await (const { key, label, limits } of api.list({ state: 'limited', tier: 'free' })) {
  const { blockedForMs, storedLimitsForMs } = await api.inspect(key, { tier: 'free' });
  if (blockedForMs > (storedLimitsForMs ?? 0)) await api.block(key, label.length + limits.length);
}
// @ts-expect-error a misspelt state
api.list({ state: 'block' });
// @ts-expect-error a misspelt tier
await api.inspect('k', { tier: 'por' });

const month: CalendarWindow = calendarWindow({ limit: 9, per: 'month', timeZone: 'Asia/Tokyo', anchor: new Date() });
month.anchor satisfies number | string | undefined;
const quota = createLimiter({ limits: ['5/s', month], blockFor: ['1m', 600_000] as const, forgetAfter: '7d' });
await quota.setLimits('k', { algorithm: 'calendarWindow', limit: 9, per: 'day', anchor: new Date() }, { merge: true });
(await quota.tryConsume('k', { cost: { month: 2 } })).limits[1]?.periodEnd satisfies number | undefined;
await createLimiter({ limits: '9/calendar week' }).tryConsume('k', { cost: { week: 2 } });
// @ts-expect-error a misspelt limit
await quota.tryConsume('k', { cost: { months: 2 } });
// @ts-expect-error a unit, where the limit has a name
await createLimiter({ limits: { quota: month } }).tryConsume('k', { cost: { month: 2 } });
// @ts-expect-error a duration is no unit of the calendar
calendarWindow({ limit: 9, per: '30d' });

// A program that covered every algorithm of release 0.1.0 still does.
function periodMsOf(limit: Limit): number {
  switch (limit.algorithm) {
    case 'slidingWindow':
    case 'slidingLog':
    case 'fixedWindow':
    case 'tokenBucket':
    case 'gcra':
      return limit.per;
    case 'concurrency':
      return 0;
    default:
      return limit satisfies never;
  }
}
Object.values((await quota.getLimits('k')) ?? {}).map(periodMsOf);
// @ts-expect-error inspect's type has calendar windows too
Object.values((await quota.inspect('k')).storedLimits ?? {}).map(periodMsOf);
