import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../test/support/redis-server.js';

async function during(durationMs, start, end) {
  await start();
  await sleep(durationMs);
  await end();
}

const delay = (lane, delayMs) => () => {
  lane.delayMs = delayMs;
};

/** Each fault takes the rig, and a duration that it may ignore. All is mended when it resolves. */
export const FAULTS = {
  frozen: ({ server }, ms) => during(ms, server.freeze, server.thaw),
  'killed, restarted empty': ({ server, auditAndKill }, ms) => during(ms, auditAndKill, server.restart),
  'scripts flushed': ({ server }) => server.command('SCRIPT', 'FLUSH'),
  async 'replies cut off'({ proxy }, ms) {
    const endsAt = Date.now() + ms;
    while (Date.now() < endsAt) await Promise.all([Promise.race([proxy.cutNextReply(), sleep(500)]), sleep(150)]);
  },
  'connections dropped': ({ proxy }) => proxy.dropConnections(),
  // Half the duration, so that some delays fall on each side of the timeout.
  'replies delayed': ({ proxy }, ms) => during(ms, delay(proxy.replies, ms / 2), delay(proxy.replies, 0)),
  'requests delayed': ({ proxy }, ms) => during(ms, delay(proxy.requests, ms / 2), delay(proxy.requests, 0)),
  'out of memory': ({ server }, ms) =>
    during(
      ms,
      () => server.command('CONFIG', 'SET', 'maxmemory', 1),
      () => server.command('CONFIG', 'SET', 'maxmemory', 0),
    ),
  'read-only': ({ server }, ms) =>
    during(
      ms,
      async () => server.command('REPLICAOF', '127.0.0.1', await freePort()),
      () => server.command('REPLICAOF', 'NO', 'ONE'),
    ),
};

/** Numbers from 0 up to 1, the same for the same seed. */
function seeded(seed) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return state / 2 ** 32;
  };
}

/** An endless plan of faults, in which every kind comes once before any comes again. */
export function* schedule(seed) {
  const random = seeded(seed);
  const between = (min, max) => min + Math.floor(random() * (max - min));
  while (true) {
    const names = Object.keys(FAULTS);
    while (names.length > 0) {
      const [name] = names.splice(between(0, names.length), 1);
      yield { name, calmMs: between(800, 2500), durationMs: between(200, 2000) };
    }
  }
}
