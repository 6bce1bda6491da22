import { afterAll, beforeAll } from 'vitest';
import { startCluster, startRedis, startSentinel } from '../support/redis-server.js';

/** Servers for a whole test file, by the `topology` of the client forms that connect to them. */
export function serversByTopology() {
  const servers = {};
  const starters = Object.entries({ standalone: startRedis, cluster: startCluster, sentinel: startSentinel });
  beforeAll(async () => {
    await Promise.all(
      starters.map(async ([topology, start]) => {
        servers[topology] = await start();
      }),
    );
  });
  afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));
  return servers;
}
