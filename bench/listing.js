import { startRedis } from '../test/support/redis-server.js';
import { start } from './processes.js';
import { count, table } from './tables.js';

const KEYS = 1e6;
const SLOW_LOG = 'slowlog-log-slower-than 100\nslowlog-max-len 10000';

const inMs = (ms) => (ms === undefined ? '' : `${ms.toFixed(1)} ms`);

export async function listingTable() {
  const redis = await startRedis({ config: SLOW_LOG });
  try {
    const rows = [];
    for (const [store, url] of [['Memory'], ['Redis', redis.url]]) {
      const { message } = await start('listing-worker.js', { url, count: KEYS });
      for (const { state, ms, loopMs, redisMs, bytesPerKey } of message) {
        const bytes = bytesPerKey === undefined ? '' : count(bytesPerKey);
        rows.push([`${store}, \`'${state}'\``, `${(ms / 1000).toFixed(1)} s`, inMs(loopMs), inMs(redisMs), bytes]);
      }
    }
    const stalls = ['Longest stall of the event loop (target: 50 ms)', 'Longest Redis command (target: 50 ms)'];
    return table(['', 'Time', ...stalls, 'Bytes remembered per key'], rows);
  } finally {
    await redis.stop();
  }
}
