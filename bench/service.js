// `headgate serve` under wrk: asked directly, and behind the example's nginx.
import { fileURLToPath } from 'node:url';
import { ensureProgram } from '../scripts/setup/programs.js';
import { startServiceProcess } from '../test/service/process.js';
import { patient, startProxy } from '../test/service/proxy-servers.js';
import { startRedis } from '../test/support/redis-server.js';
import { start } from './processes.js';
import { SETTINGS } from './settings.js';
import { speedTable, table, time, withRatios } from './tables.js';
import { load, overRounds } from './wrk.js';

const POLICY = fileURLToPath(new URL('service-policy.yaml', import.meta.url));
const REQUESTS = fileURLToPath(new URL('service-requests.lua', import.meta.url));

async function allowedBy({ url }) {
  const metrics = await (await fetch(`${url}/metrics`)).text();
  return Number(
    /^headgate_decisions_total{limiter="everyone",tier="",outcome="allowed"} (\d+)/m.exec(metrics)?.[1] ?? 0,
  );
}

/** Throws unless the row's service, if it has one, decided every request on its store. */
async function checkedLoad({ label, url, service }, seconds, options) {
  if (!service) return load(url, seconds, options);
  const before = await allowedBy(service);
  const result = await load(url, seconds, options);
  if ((await allowedBy(service)) - before < result.requests || service.logged(/store is down/).length > 0) {
    throw new Error(`${label}: some requests were not counted, or were degraded.\n${service.output.stderr}`);
  }
  return result;
}

async function inTurns(rows, { warmUpS, rounds, ...options }) {
  const results = rows.map(() => []);
  for (const row of rows) await checkedLoad(row, warmUpS, options);
  for (let round = 0; round < rounds; round++) {
    for (const [index, row] of rows.entries()) results[index].push(await checkedLoad(row, 1, options));
  }
  return rows.map((row, index) => ({ ...row, ...overRounds(results[index]) }));
}

function latencyTable(rows) {
  const added = (row) => (row.service ? time(row.p50Ms - rows[0].p50Ms) : '');
  return table(
    ['Behind nginx, one request at a time', 'p50', 'Added at p50', 'p99'],
    rows.map((row) => [row.label, time(row.p50Ms), added(row), time(row.p99Ms)]),
  );
}

export async function serviceTables() {
  ensureProgram('nginx');
  const running = [];
  const kept = async (starting) => running[running.push(await starting) - 1];
  try {
    const { child, message: appPort } = await start('bare-server.js', {});
    running.push({ stop: () => child.kill() });
    const redis = await kept(startRedis());
    const memory = await kept(startServiceProcess(POLICY));
    const shared = await kept(startServiceProcess(POLICY, ['--store', redis.url, '--timeout', '5s']));
    const rates = await inTurns(
      [
        { label: '`/check`, in memory', url: memory.url, service: memory, target: 0.6 },
        { label: '`/check`, on Redis', url: shared.url, service: shared, target: 0.45 },
        { label: 'bare `node:http`', url: `http://127.0.0.1:${appPort}`, isPeer: true },
      ],
      { script: [REQUESTS], warmUpS: 2, rounds: SETTINGS.rounds },
    );

    async function behindNginx(label, service) {
      const servicePort = new URL((service ?? memory).url).port;
      const edit = service ? patient : (config) => config.replace('auth_request /_headgate;', '');
      const { url } = await kept(startProxy('nginx', { servicePort, appPort, edit }));
      return { label, url: `${url}/api/orders/7`, service };
    }
    const latencies = await inTurns(
      [
        await behindNginx('no limiter'),
        await behindNginx('headgate, in memory', memory),
        await behindNginx('headgate, on Redis', shared),
      ],
      { connections: 1, warmUpS: 1, rounds: Math.ceil(SETTINGS.rounds / 2) },
    );
    return `${speedTable(withRatios(rates))}\n\n${latencyTable(latencies)}`;
  } finally {
    await Promise.all(running.map((each) => each.stop()));
  }
}
