import { startRedis } from '../test/support/redis-server.js';
import { start } from './processes.js';
import { chosenRows } from './settings.js';
import { load, overRounds } from './wrk.js';

const ROWS = [
  { label: 'headgate', library: 'headgate', target: 1 },
  { label: 'express-rate-limit', library: 'express-rate-limit', isPeer: true },
  { label: 'floor: no limiter' },
];

export async function measureExpress({ isOnRedis }, { rounds }) {
  const redis = isOnRedis ? await startRedis() : undefined;
  const servers = [];
  try {
    for (const row of chosenRows(ROWS)) {
      const { child, message: port } = await start('express-server.js', { ...row, urls: redis && [redis.url] });
      const url = `http://127.0.0.1:${port}/`;
      servers.push({ row, child, url, results: [] });
      await load(url, 2);
      const remaining = (await fetch(url)).headers.get('ratelimit-remaining');
      if (row.library && !(remaining > 0 && remaining < 1e9 - 1)) throw new Error(`${row.label} is not counting.`);
    }
    for (let round = 0; round < rounds; round++)
      for (const { url, results } of servers) results.push(await load(url, 1));
  } finally {
    for (const { child } of servers) child.kill();
    await redis?.stop();
  }
  return servers.map(({ row, results }) => ({ ...row, ...overRounds(results) }));
}
