import { startRedis } from '../test/support/redis-server.js';
import { measureFleet } from './fleet.js';
import { start } from './processes.js';
import { SLOW_LOG_CONFIG } from './slow-log.js';
import { count, percent, table, time } from './tables.js';

const measure = async (settings) => (await start('scale-worker.js', settings)).message;

export async function sizesTable() {
  const counts = [1e4, 1e5, 1e6];
  const rows = [];
  for (const [label, library, variant] of [
    ['headgate, fixed window (target: 120)', 'headgate', 'fixedWindow'],
    ['headgate, sliding window', 'headgate', 'slidingWindow'],
    ['headgate, token bucket', 'headgate', 'tokenBucket'],
    ['headgate, GCRA', 'headgate', 'gcra'],
    ['headgate, sliding log', 'headgate', 'slidingLog'],
    ['express-rate-limit', 'express-rate-limit'],
    ['rate-limiter-flexible', 'rate-limiter-flexible'],
  ]) {
    const row = [label];
    for (const keys of counts) row.push(count(await measure({ measure: 'size', library, variant, count: keys })));
    rows.push(row);
  }
  return table(['Bytes per key', ...counts.map((keys) => `${count(keys)} keys`)], rows);
}

export async function freeingTable() {
  const { longestStallMs, freedShare } = await measure({ measure: 'freeing', count: 1e6 });
  return table(
    ['Expired keys', 'Memory freed', 'Longest stall of the event loop (target: 10 ms)'],
    [['1,000,000', percent(freedShare), `${longestStallMs.toFixed(1)} ms`]],
  );
}

export async function waitersTable() {
  const kinds = {
    plain: '`acquire`',
    groups: '`acquire` with groups and priorities',
    tenants: "`acquireAll` with each group's own limit",
  };
  const rows = [];
  for (const [kind, label] of Object.entries(kinds)) {
    const few = await measure({ measure: 'waiters', kind, count: 1e3 });
    const many = await measure({ measure: 'waiters', kind, count: 1e5 });
    const times = [few, many].map(({ usEach }) => `${usEach.toFixed(1)} µs`);
    rows.push([label, ...times, (many.usEach / few.usEach).toFixed(2), count(many.bytesEach)]);
  }
  return table(
    ['Time for each, queued and served', '1,000 waiters', '100,000 waiters', 'Ratio', 'Bytes for each'],
    rows,
  );
}

export async function pollingTable() {
  const redis = await startRedis({ config: SLOW_LOG_CONFIG });
  try {
    const rows = [];
    for (const keys of [1e3, 1e4, 1e5]) {
      const { coreShare, longestWaitMs, scriptMs, bytesEach } = (
        await start('polling-worker.js', { url: redis.url, count: keys })
      ).message;
      rows.push([
        count(keys),
        percent(coreShare),
        `${(longestWaitMs / 1000).toFixed(1)} s`,
        time(scriptMs),
        count(bytesEach),
      ]);
    }
    return table(
      [
        'Keys',
        'Share of a core (target at 10,000: 20%)',
        'Longest wait for 100 freed slots',
        'Longest script',
        'Bytes for each waiter',
      ],
      rows,
    );
  } finally {
    await redis.stop();
  }
}

export async function fleetTable() {
  return table(
    ['', '429s', 'Allowance used', "Least process's share", 'Script calls per job', 'Redis commands per job'],
    (await measureFleet()).map((row) => [
      row.library,
      row.refused,
      percent(row.allowanceUsed),
      percent(row.leastShare),
      row.scriptCallsPerJob.toFixed(2),
      row.commandsPerJob.toFixed(1),
    ]),
  );
}
