// Dragonfly's Lua has integers and floats, and in RESP2 it sends the floats as text. Here the script is wrapped so that
// Redis does the same, to every client.
import { createHash } from 'node:crypto';
import { concurrency, createLimiter, memoryStore, slidingLog, tokenBucket } from 'headgate';
import { redisStore } from 'headgate/redis';
import { afterAll, beforeAll, describe, expect, vi } from 'vitest';
import { restoreNumbers, restoreNumbersAfterTime } from '../../src/stores/redis/clients/numbers.ts';
import { storeSuite } from '../suite/index.js';
import { clientNamed, clients } from '../support/clients.js';
import { freshPrefix, hourly, limiterOn, PATIENT, patiently, test, times } from './harness.js';
import { serversByTopology } from './topologies.js';

// Every number is text, or under a prefix of `odd` or `even` every second one. In RESP3 Dragonfly would hand over a
// fraction or an infinity that Redis cuts off, and no client would show it, so the script must return none.
vi.mock('../../src/stores/redis/script.generated.ts', async (importOriginal) => {
  const original = await importOriginal();
  const SCRIPT = `local reply = (function() ${original.SCRIPT}\nend)()
    local kept = ({ odd = 1, even = 0 })[string.match(KEYS[1], '^%a+')]
    for index, item in ipairs(reply) do
      if type(item) == 'number' then
        if item % 1 ~= 0 then error('not a whole number: ' .. item) end
        local isStatus = index == 1 and item < 0
        if index % 2 ~= kept and not isStatus then reply[index] = string.format('%.17g', item) end
      end
    end
    return reply`;
  return { ...original, SCRIPT, SCRIPT_SHA: createHash('sha1').update(SCRIPT).digest('hex') };
});

const servers = serversByTopology();
let shared;
beforeAll(async () => {
  shared = await clientNamed('ioredis 5').connect(servers.standalone);
});
afterAll(() => shared?.close());

storeSuite('with numbers as text', (options) =>
  redisStore({ client: shared.client, prefix: freshPrefix(), ...PATIENT, ...options }),
);

async function storyOn(store) {
  const limits = [slidingLog({ limit: 3, per: '1m' }), tokenBucket({ capacity: 7, refill: 3, per: '10s' })];
  const api = createLimiter({ name: 'api', limits, store, onStoreError: 'throw' });
  const told = [];
  for (const label of ['12', '-1', '1e3', 'inf']) told.push(await api.tryConsume('user', { label }));
  told.push(await api.history('user'));
  await api.setLimits('user', concurrency({ limit: 2 }));
  told.push(await api.getLimits('user'));
  await api.block('user', '5s');
  told.push(await api.peek('user'));
  return told;
}

describe.each(clients)('$name', ({ name, topology }) => {
  test('decides as memory does, whichever numbers are text', async ({ connect }) => {
    const client = await connect(name, servers[topology], patiently(name));
    const clock = { now: () => 1_800_000_000_123 };
    const expected = await storyOn(memoryStore({ clock }));
    for (const kept of ['none', 'odd', 'even']) {
      const store = redisStore({ client, prefix: `${kept}:${freshPrefix()}`, clock, ...PATIENT });
      expect(await storyOn(store)).toEqual(expected);
    }
  });

  test("counts on the server's time", async ({ connect }) => {
    const client = await connect(name, servers[topology], patiently(name));
    const limiter = limiterOn(client, { limits: hourly(3) }, { prefix: `even:${freshPrefix()}` });
    const decisions = await times(4, () => limiter.tryConsume('user'));
    expect(decisions.map(({ limits }) => limits[0].used)).toEqual([1, 2, 3, 3]);
    expect(decisions[3].retryAfterMs).toBeGreaterThan(3_500_000);
    expect(decisions[3].retryAfterMs).toBeLessThanOrEqual(3_600_000);
  });
});

test.for([
  [
    ['1800000000000', 3, '4', 'L12'],
    [1_800_000_000_000, 3, 4, 'L12'],
  ],
  [
    [-1, '1800000000000'],
    [-1, 1_800_000_000_000],
  ],
  [
    [0, '3.99', '-3.99', '-0', '4.5e+15'],
    [0, 3, -3, 0, 4.5e15],
  ],
])('%j is read as %j', ([reply, expected]) => {
  expect([restoreNumbers(reply), restoreNumbersAfterTime(reply)]).toEqual([expected, expected]);
});

test('a reply that starts with a time as a number is not looked through', () => {
  const reply = [1_800_000_000_000, 3];
  expect(restoreNumbersAfterTime(reply)).toBe(reply);
});
