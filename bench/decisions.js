// Runs one case: its contenders take turns, round after round, so that all meet the same noise.
import { startCluster, startRedis } from '../test/support/redis-server.js';
import { median, messageFrom, rateOf, start } from './processes.js';

async function sumOfInfo(nodes, section, fields) {
  let sum = 0;
  for (const node of nodes) {
    const info = await node.command('info', section);
    for (const field of fields) sum += Number(new RegExp(`^${field}:(.*)$`, 'm').exec(info)[1]);
  }
  return sum;
}

const cpuSeconds = (nodes) => sumOfInfo(nodes, 'cpu', ['used_cpu_sys', 'used_cpu_user']);
const usedBytes = (nodes) => sumOfInfo(nodes, 'memory', ['used_memory']);

async function runRound(child, nodes, durationMs, label) {
  // A count starts again at the top of the hour, so one wrong count earns a second try.
  for (let attempt = 1; ; attempt++) {
    const cpuBefore = await cpuSeconds(nodes);
    child.send(durationMs);
    const result = await messageFrom(child);
    const cpuUs = (((await cpuSeconds(nodes)) - cpuBefore) / result.calls) * 1e6;
    if (result.wrong > 0) throw new Error(`${label}: ${result.wrong} calls were refused or degraded.`);
    if (result.isCountRight) return { ...result, cpuUs };
    if (attempt === 2) throw new Error(`${label}: a key's count is not the number of calls made on it.`);
  }
}

export async function measureDecisions({ server, rows, keyCount, inFlight }, { rounds, roundMs }) {
  const servers = server && (await (server === 'cluster' ? startCluster() : startRedis()));
  const nodes = servers ? (servers.nodes ?? [servers]) : [];
  const workers = [];
  try {
    for (const row of rows) {
      const bytesBefore = await usedBytes(nodes);
      const settings = { keyCount, inFlight, ...row, urls: servers && nodes.map(({ url }) => url) };
      const { child } = await start('worker.js', settings);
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
      cpuUs: servers ? medianOf('cpuUs') : undefined,
      bytesPerKey,
    };
  });
}
