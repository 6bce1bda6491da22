const { required } = require('./load.cjs');
const use = require('./use.cjs');

test('a limiter runs on each store', () => use(required()), 30_000);

test('waiting follows fake timers', async () => {
  jest.useFakeTimers();
  const limiter = required().createLimiter({ limits: '1/hour' });
  await limiter.acquire('key');
  const served = jest.fn();
  limiter.acquire('key').then(served);
  await jest.advanceTimersByTimeAsync(3_599_999);
  expect(served).not.toHaveBeenCalled();
  await jest.advanceTimersByTimeAsync(1);
  expect(served).toHaveBeenCalled();
  jest.useRealTimers();
});
