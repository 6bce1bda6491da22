// Redis Enterprise's standard hashing takes a name's tag by `.*\{(?<tag>.*)\}.*`, so that of `{a}b}` is `a}b`.
import { concurrency, slidingLog, tryConsumeAll } from 'headgate';
import { describe, expect } from 'vitest';
import { SCRIPT } from '../../src/stores/redis/script.generated.ts';
import { countAllowed, hourly, limiterOn, recordKeys, test, times, watch } from './harness.js';

const KEYS = ['bob}', '{x}', '}', 'a{b', 'ann', 'eve'];

/** Holds a script to one such tag, both in the keys that it declares and in those that it reaches. */
const GUARD = `
local function tagOf(key) return string.match(key, '^.*{(.*)}') end
local function isStray(command, ...)
  local keys = (command == 'MGET' or command == 'EXISTS' or command == 'DEL') and { ... } or { (...) }
  for _, key in ipairs(keys) do
    if tagOf(key) ~= tagOf(KEYS[1]) then return true end
  end
end
local real, NOT_LOCAL = redis, 'Lua script attempted to access a non local key in a cluster node'
if isStray('MGET', unpack(KEYS)) then return { err = "CROSSSLOT Keys in request don't hash to the same slot" } end
local redis = setmetatable({
  call = function(...) return isStray(...) and error(NOT_LOCAL) or real.call(...) end,
  pcall = function(...) return isStray(...) and { err = NOT_LOCAL } or real.pcall(...) end,
}, { __index = real })
`;

function hashingGreedily(client) {
  const send = client.eval.bind(client);
  client.evalsha = (_, ...rest) => send(GUARD + SCRIPT, ...rest);
  return client;
}

describe('on a server that reads a hash tag up to the last brace', () => {
  test.for([
    ['a window', hourly(3)],
    ['a log', slidingLog({ limit: 3, per: '1h' })],
  ])('every key is limited by %s, and there is no outage', async ([, limits], { client }) => {
    const limiter = limiterOn(hashingGreedily(client), { limits }, { shards: 1, timeout: 5000 });
    const seen = watch(limiter);
    const round = () => times(2 * KEYS.length, (index) => limiter.tryConsume(KEYS[index % KEYS.length]));
    expect(countAllowed(await round())).toBe(2 * KEYS.length);
    expect(countAllowed(await round())).toBe(KEYS.length);
    await limiter.reset('bob}');
    expect((await limiter.tryConsume('bob}')).remaining).toBe(2);
    expect(seen.events).toEqual([]);
  });

  test('stored records keep their names and their usage', async ({ server, client, connect }) => {
    const before = limiterOn(client, { limits: hourly(3) });
    for (const key of KEYS) await before.tryConsume(key);
    const names = await recordKeys(server);
    const limiter = limiterOn(hashingGreedily(await connect('ioredis 6', server)), { limits: hourly(3) });
    for (const key of KEYS) expect((await limiter.tryConsume(key)).remaining, key).toBe(1);
    expect(await recordKeys(server)).toEqual(names);
  });

  test('a joint decision is still all or nothing', async ({ client }) => {
    const limiter = limiterOn(hashingGreedily(client), { limits: hourly(2) }, { shards: 1 });
    const both = () => tryConsumeAll(['ann', 'bob}'].map((key) => ({ limiter, key })));
    await limiter.tryConsume('bob}');
    expect([(await both()).allowed, (await both()).allowed]).toEqual([true, false]);
    expect((await limiter.peek('ann')).remaining).toBe(1);
  });

  test('permits are settled and released', async ({ client }) => {
    const limits = { tokens: hourly(100), places: concurrency({ limit: 1 }) };
    const limiter = limiterOn(hashingGreedily(client), { limits }, { timeout: 5000 });
    const permit = await limiter.tryAcquire('bob}');
    expect((await limiter.tryAcquire('bob}')).allowed).toBe(false);
    await permit.settle(40);
    expect((await limiter.peek('bob}')).limits.map(({ used }) => used)).toEqual([40, 0]);
  });
});
