import { concurrency, createLimiter } from 'headgate';
import { expect, it } from 'vitest';

it('`await using` frees the place when its block ends, and keeps the charge', async () => {
  const limiter = createLimiter({ limits: [concurrency({ limit: 1 }), '5/day'] });
  const work = async () => {
    await using permit = await limiter.acquire('k');
    await using refused = await limiter.tryAcquire('k');
    throw [permit.allowed, refused.allowed];
  };
  await expect(work()).rejects.toEqual([true, false]);
  expect((await limiter.peek('k')).limits).toMatchObject([{ used: 0 }, { used: 1 }]);
});
