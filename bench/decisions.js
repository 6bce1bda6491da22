// Runs one case: its contenders take turns, round after round, so that all meet the same noise.
import { startCluster, startRedis } from '../test/support/redis-server.js';
import { checkedRound, median, rateOf, start } from './processes.js';
import { cpuSeconds, usedBytes } from './redis-figures.js';
import { chosenRows } from './settings.js';

async function runRound(child, nodes, durationMs, label) {
  const readFigures = async () => ({ cpuSeconds: await cpuSeconds(nodes) });
  const result = await checkedRound(child, durationMs, label, readFigures);
  return { ...result, cpuUs: (result.growth.cpuSeconds / result.calls) * 1e6 };
}

export async function measureDecisions(
  { server, script = 'worker.js', rows, keyCount, inFlight, connections, restMs },
  { rounds, roundMs },
) {
  const servers = server && (await (server === 'cluster' ? startCluster() : startRedis()));
  const nodes = servers ? (servers.nodes ?? [servers]) : [];
  const workers = [];
  try {
    for (const row of chosenRows(rows)) {
      const bytesBefore = await usedBytes(nodes);
      const settings = {
        keyCount,
        inFlight,
        connections,
        restMs,
        ...row,
        urls: servers && nodes.map(({ url }) => url),
      };
      const { child } = await start(script, settings);
      // Over few keys, the script and the connection would outweigh the records.
      const isSized = servers && settings.keyCount >= 1000 && inFlight > 1;
      const bytesPerKey = isSized ? ((await usedBytes(nodes)) - bytesBefore) / settings.keyCount : undefined;
      workers.push({ row, child, bytesPerKey, results: [] });
    }
    for (let round = 0; round < rounds; round++) {
      for (const { row, child, results } of workers) results.push(await runRound(child, nodes, roundMs, row.label));
    }
  } finally {
    for (const { child } of workers) child.kill();
    await servers?.stop();
  }
  return workers.map(({ row, bytesPerKey, results }) => {
    const medianOf = (field) => median(results.map((result) => result[field]));
    return {
      ...row,
      ...rateOf(results.map(({ perSecond }) => perSecond)),
      p50Ms: medianOf('p50Ms'),
      p99Ms: medianOf('p99Ms'),
      nodeCpuUs: medianOf('nodeCpuUs'),
      cpuUs: servers ? medianOf('cpuUs') : undefined,
      bytesPerKey,
    };
  });
}
