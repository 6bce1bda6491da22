// How long one script runs, and how much is kept, under the loads that make the most work.
import { concurrency } from 'headgate';
import { redisStore } from 'headgate/redis';
import Redis from 'ioredis';
import { fill, LOADS, rigOn, times, usedOf } from '../test/bounds/loads.js';
import { startRedis } from '../test/support/redis-server.js';
import { median, start } from './processes.js';
import { longestScriptMs, SLOW_LOG_CONFIG, scriptTimesMs } from './slow-log.js';
import { count, table, time } from './tables.js';

const MAX_SCRIPT_MS = 50;
const SAMPLE_SIZE = 50;
const SMALL_HEAP_MB = 32;

const kilobytes = (bytes) => count(Math.max(0, bytes) / 1000);
const measure = async (settings, nodeFlags) => (await start('bounds-worker.js', settings, nodeFlags)).message;

async function recordBytes(client) {
  const keys = await client.keys('*}:load:*');
  const sizes = await Promise.all(keys.map((key) => client.memory('USAGE', key, 'SAMPLES', 0)));
  return sizes.reduce((sum, bytes) => sum + bytes, 0);
}

async function freshRig(client) {
  await client.flushall();
  return rigOn((options) => redisStore({ client, timeout: '30s', ...options }));
}

async function loadsTable(client) {
  const rows = [];
  for (const [name, { title, size: usualSize, run }] of Object.entries(LOADS)) {
    for (const size of [usualSize, 10 * usualSize]) {
      const rig = await freshRig(client);
      const longestMs = await longestScriptMs(client, () => run(rig, size));
      const heapBytes = await measure({ measure: 'load', name, size });
      rows.push([
        size === usualSize ? title : '',
        count(size),
        longestMs < MAX_SCRIPT_MS ? time(longestMs) : `**${time(longestMs)}**`,
        kilobytes(await recordBytes(client)),
        kilobytes(heapBytes),
      ]);
    }
  }
  return table(
    ['', 'How many', `Longest script (target: ${MAX_SCRIPT_MS} ms)`, 'kB left in Redis', 'kB left in memory'],
    rows,
  );
}

/** Redis's time for a call and for a renewal, in scripts of several, beside `size` places on a long lease. */
async function placeCosts(client, size) {
  const rig = await freshRig(client);
  const limiter = rig.limiterOf(concurrency({ limit: 2 * size, lease: '1d' }));
  await fill(rig, size, () => limiter.tryAcquire('k'));
  const limits = concurrency({ limit: 2 * size, lease: '3s' });
  const msEach = async (work) => (await scriptTimesMs(client, work)).reduce((sum, ms) => sum + ms, 0) / SAMPLE_SIZE;
  const callsMs = [];
  const renewalsMs = [];
  for (let round = 0; round < 15; round++) {
    let permits;
    callsMs.push(
      await msEach(async () => (permits = await times(SAMPLE_SIZE, () => limiter.tryAcquire('k', { limits })))),
    );
    rig.advance(1000);
    renewalsMs.push(
      await msEach(() => {
        rig.timers.advance(1000);
        return limiter.peek('k');
      }),
    );
    rig.advance(2500);
    if ((await usedOf(limiter)) !== size + SAMPLE_SIZE) throw new Error('The places were not taken and renewed.');
    await Promise.all(permits.map((permit) => permit.release()));
  }
  return [count(size), time(median(callsMs)), time(median(renewalsMs))];
}

async function placesTable(client) {
  const rows = [await placeCosts(client, 100), await placeCosts(client, 100_000)];
  return table(['Slots held', "Redis's time for a call", 'For a renewal'], rows);
}

async function namesTable(client, url) {
  const rows = [];
  for (const size of [10_000, 100_000]) {
    const inMemory = await measure({ measure: 'names', size });
    const onRedis = await measure({ measure: 'names', size, url });
    await client.flushall();
    rows.push([count(size), ...[inMemory.liveBytes, inMemory.leftBytes, onRedis.leftBytes].map(kilobytes)]);
  }
  const header = ['Limiter names, used once and dropped', 'kB in memory while in use', 'kB afterwards'];
  return table([...header, 'kB in a process on Redis'], rows);
}

async function evictionTable() {
  const rows = [];
  for (const [title, cost] of [
    ['Exhausted too', 10],
    ['Lightly used', 1],
  ]) {
    const { meanMs, longestMs } = await measure({ measure: 'eviction', size: 1e6, cost });
    rows.push([title, time(meanMs), time(longestMs)]);
  }
  return table(['New keys, in a full memory store of 1,000,000 exhausted ones', 'A call', 'The longest'], rows);
}

async function hugeInputTable() {
  const timesMs = await measure({ measure: 'hugeInput' }, [`--max-old-space-size=${SMALL_HEAP_MB}`]);
  const rows = Object.entries(timesMs).map(([input, ms]) => [input, time(ms)]);
  return table([`Input past a bound, under a heap of ${SMALL_HEAP_MB} MB`, 'Refused in'], rows);
}

export async function boundsTables() {
  const server = await startRedis({ config: SLOW_LOG_CONFIG });
  const client = new Redis(server.url);
  try {
    const tables = [];
    for (const makeTable of [loadsTable, placesTable, namesTable, evictionTable, hugeInputTable]) {
      tables.push(await makeTable(client, server.url));
    }
    return tables.join('\n\n');
  } finally {
    client.disconnect();
    await server.stop();
  }
}
