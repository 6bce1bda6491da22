// One process of a fleet. The parent sends it a method's name and arguments, and gets the result back.
import { createLimiter, tryConsumeAll } from 'headgate';
import { redisStore } from 'headgate/redis';
import Redis from 'ioredis';

const client = new Redis(process.argv[2]);
const store = redisStore({ client, timeout: '30s' });
const limiterOf = (name, limits, more) => createLimiter({ name, limits, store, onStoreError: 'throw', ...more });

/** Makes `count` calls from 25 loops at once, so that the batches of different processes interleave. */
async function race(count, call) {
  const decisions = [];
  let made = 0;
  async function loop() {
    while (made < count) decisions.push(await call(made++));
  }
  await Promise.all(Array.from({ length: 25 }, loop));
  return decisions.filter(({ allowed }) => allowed).map(({ granted, remaining }) => ({ granted, remaining }));
}

const methods = {
  race(name, limits, count, options) {
    const limiter = limiterOf(name, limits);
    return race(count, () => limiter[options ? 'tryConsume' : 'tryAcquire']('k', options));
  },
  /** Calls without a pause until refused in the period that starts at `endMs`. Gives the status of each call allowed. */
  async raceAcross(name, limits, endMs) {
    const limiter = limiterOf(name, limits);
    const admitted = [];
    async function loop() {
      for (;;) {
        const { allowed, limits } = await limiter.tryConsume('k');
        if (allowed) admitted.push(limits[0]);
        else if (limits[0].periodStart === endMs) return;
      }
    }
    await Promise.all(Array.from({ length: 25 }, loop));
    return admitted;
  },
  /** Makes `count` attempts at once, none of which is refunded. Gives their reasons. */
  fail(name, limits, blockFor, count) {
    const limiter = limiterOf(name, limits, { blockFor });
    return Promise.all(Array.from({ length: count }, async () => (await limiter.tryAcquire('k')).reason ?? 'allowed'));
  },
  raceJointly(userLimits, teamLimits, count) {
    const [user, team] = [limiterOf('user', userLimits), limiterOf('team', teamLimits)];
    return race(count, (index) =>
      tryConsumeAll([
        { limiter: team, key: 'k' },
        { limiter: user, key: index % 4 === 0 ? `quiet${index}` : 'flooding' },
      ]),
    );
  },
};

process.on('message', async ([method, ...args]) => process.send(await methods[method](...args)));
process.on('disconnect', () => process.exit());
await client.ping();
process.send('ready');
