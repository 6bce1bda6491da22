// Four processes share an API's limit of 300 per 5 s, on headgate and then on bottleneck. Takes about 30 s.
import { fileURLToPath } from 'node:url';
import { runFleet } from '../examples/worker-fleet/fleet.js';
import { startRedis } from '../test/support/redis-server.js';
import { callsOf } from './redis-figures.js';

const WORKERS = {
  headgate: new URL('../examples/worker-fleet/worker.js', import.meta.url),
  bottleneck: new URL('fleet-bottleneck.js', import.meta.url),
};

/** One row for each library. `commandsPerJob` counts the commands that scripts run as well as the calls to them. */
export async function measureFleet() {
  const redis = await startRedis();
  try {
    const rows = [];
    for (const [library, worker] of Object.entries(WORKERS)) {
      await redis.command('flushall');
      await redis.command('config', 'resetstat');
      const { jobs, refused, allowanceUsed, jobsByWorker } = await runFleet({ redisUrl: redis.url, worker });
      const commands = await callsOf(redis, /./);
      rows.push({
        library,
        jobs,
        refused,
        allowanceUsed,
        leastShare: Math.min(...jobsByWorker) / jobs,
        scriptCallsPerJob: (await callsOf(redis, /^eval/)) / jobs,
        commandsPerJob: commands / jobs,
      });
    }
    return rows;
  } finally {
    await redis.stop();
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const percent = (share) => `${(share * 100).toFixed(1)}%`;
  const table = (await measureFleet()).map((row) => [
    row.library,
    {
      jobs: row.jobs,
      '429s': row.refused,
      'allowance used': percent(row.allowanceUsed),
      'least share of a process': percent(row.leastShare),
      'script calls a job': row.scriptCallsPerJob.toFixed(1),
      'commands a job': row.commandsPerJob.toFixed(1),
    },
  ]);
  console.table(Object.fromEntries(table));
}
