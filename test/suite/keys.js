import { addressKey } from 'headgate';
import { expect, it } from 'vitest';

export function keyTests({ setup }) {
  /** Each call uses a different amount, so any two that share usage show it. */
  async function expectApart(calls) {
    const charge = () =>
      Promise.all(calls.map(([limiter, key], index) => limiter.tryConsume(key, { cost: index + 1 })));
    await charge();
    expect((await charge()).map(({ limits }) => limits[0].used)).toEqual(calls.map((_, index) => 2 * (index + 1)));
  }

  it('shares usage between limiters of one name only', async () => {
    const { limiter, limiterOf } = await setup({ limits: '1/min' });
    await limiter.tryConsume('k');
    expect((await limiterOf({ limits: '1/min' }).tryConsume('k')).allowed).toBe(false);
    expect((await limiterOf({ limits: '1/min', name: 'other' }).tryConsume('k')).allowed).toBe(true);
  });

  it('keeps names apart from keys, whatever they hold', async () => {
    const { limiterOf } = await setup({ limits: '1000/min' });
    const pairs = [
      ['a:b', 'c'],
      ['a', 'b:c'],
      ['a%3Ab', 'c'],
      ['a\\', 'b:c'],
      ['a:', 'c'],
      ['a', ':c'],
      ['{a}', 'c'],
      ['\ud800', 'c'],
      ['\ufffd', 'c'],
    ];
    await expectApart(pairs.map(([name, key]) => [limiterOf({ name, limits: '1000/min' }), key]));
  });

  it('keeps different keys apart, whatever they hold', async () => {
    const { limiter } = await setup({ limits: '1000/min' });
    const long = 'x'.repeat(16_000);
    const address = addressKey('192.0.2.1');
    const keys = [
      ...[['a:b', 'c'], ['a', 'b:c'], ['a', 'b', 'c'], 'a:b:c', 'a,b,c', '["a","b","c"]', ['ab', 'c'], ['a', 'bc']],
      ...['\ud800', '\ud801', '\udc00', '\ufffd', '\\ud800', '%ud800', '😀', 'é', 'e\u0301', '\0', 'a\0', 'a', 'A'],
      ...[' a', 'a\r\n', '{', '}', '{}', '{a}', '}a{', '*', '__proto__', 'constructor', 'null', '01', '1', '1.0'],
      ...[`${long}a`, `${long}b`, `${long}\ud800`, `${long}\ud801`],
      ...[address, '192.0.2.1', JSON.stringify(address), [address, 'a'], ['192.0.2.1', 'a']],
    ];
    await expectApart(keys.map((key) => [limiter, key]));
  });

  it('keeps limit names apart, whatever they hold', async () => {
    const names = ['a', 'a:b', 'a|b', '"', '\n', '\0', '\ud800', '\ud801', '\ufffd', 'é', 'constructor'];
    const { limiter } = await setup({ limits: Object.fromEntries(names.map((name) => [name, '100/min'])) });
    await limiter.tryConsume('k', { cost: Object.fromEntries(names.map((name, index) => [name, index + 1])) });
    expect((await limiter.peek('k')).limits).toMatchObject(names.map((name, index) => ({ name, used: index + 1 })));
  });

  it('reads 42, 42n and "42" as one key', async () => {
    const { limiter, used } = await setup({ limits: '10/min' });
    await Promise.all([42, 42n, '42'].map((key) => limiter.tryConsume(key)));
    expect(await used('42')).toEqual([3]);
  });

  it('resets one key and takes no key for a pattern', async () => {
    const { limiter, used } = await setup({ limits: '10/min' });
    await Promise.all(['user1', 'user10'].map((key) => limiter.tryConsume(key)));
    await Promise.all(['user1', '*', 'user*'].map((key) => limiter.reset(key)));
    expect([await used('user1'), await used('user10')]).toEqual([[0], [1]]);
  });

  it('keeps a reset in order with the calls around it', async () => {
    const { limiter } = await setup({ limits: '10/min' });
    const [before, , after] = await Promise.all([limiter.tryConsume('k'), limiter.reset('k'), limiter.tryConsume('k')]);
    expect([before.remaining, after.remaining]).toEqual([9, 9]);
  });

  it('rejects what is not a key', async () => {
    const { limiter } = await setup({ limits: '10/min' });
    for (const key of [undefined, null, '', {}, Promise.resolve('k'), Number.NaN, [], [['a']], 'x'.repeat(16_385)]) {
      await expect(limiter.tryConsume(key)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
    }
  });
}
