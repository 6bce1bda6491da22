// What customers' own calendars cost: beside a fixed window, in the longest script, and in memory kept.
import { createLimiter } from 'headgate';
import { redisStore } from 'headgate/redis';
import Redis from 'ioredis';
import { times } from '../test/bounds/loads.js';
import { startRedis } from '../test/support/redis-server.js';
import { measureDecisions } from './decisions.js';
import { start } from './processes.js';
import { cpuSeconds } from './redis-figures.js';
import { SETTINGS } from './settings.js';
import { SLOW_LOG_CONFIG, scriptTimesMs } from './slow-log.js';
import { count, table, time } from './tables.js';

const MAX_RATIO = 2;
const MAX_SCRIPT_MS = 50;
const STREAM_LENGTHS = [100_000, 200_000, 400_000];

const STORES = { Memory: { inFlight: 1 }, 'Redis, 256 in flight': { server: 'redis', inFlight: 256 } };
const SHAPES = { 'given with each call': false, stored: true };

const work = async (settings) => (await start('calendars-worker.js', settings)).message;

async function costTable() {
  const lines = [];
  for (const [store, settings] of Object.entries(STORES)) {
    for (const [shape, isStored] of Object.entries(SHAPES)) {
      const label = `${store}, ${shape}`;
      const rows = ['fixed', 'calendar'].map((quota) => ({
        label,
        library: 'headgate',
        variant: 'customers',
        quota,
        isStored,
        hasNoBaseline: true,
      }));
      const [fixed, calendar] = await measureDecisions({ ...settings, keyCount: 10_000, rows }, SETTINGS);
      for (const [whose, field] of Object.entries({ Node: 'nodeCpuUs', Redis: 'cpuUs' })) {
        if (fixed?.[field] === undefined) continue;
        const ratio = calendar[field] / fixed[field];
        const verdict = `${MAX_RATIO}: ${ratio <= MAX_RATIO ? 'met' : '**missed**'}`;
        lines.push([
          `${label}: ${whose}'s CPU`,
          time(fixed[field] / 1000),
          time(calendar[field] / 1000),
          ratio.toFixed(2),
          verdict,
        ]);
      }
    }
  }
  return table(['A call', 'Fixed window', 'Calendar window', 'Ratio', 'Target'], lines);
}

/** Another process stores the limits, so that this one meets them for the first time. */
async function scriptsTable(server, client) {
  const { url } = server;
  const store = redisStore({ client, timeout: '30s' });
  const limiterNamed = (name) => createLimiter({ name, limits: 'unlimited', store, onStoreError: 'throw' });
  const rows = [];
  async function add(title, run) {
    const secondsBefore = await cpuSeconds([server]);
    const timesMs = await scriptTimesMs(client, run);
    const meanMs = (((await cpuSeconds([server])) - secondsBefore) * 1000) / timesMs.length;
    const longestMs = timesMs.reduce((a, b) => Math.max(a, b), 0);
    rows.push([
      title,
      count(timesMs.length),
      time(meanMs),
      longestMs < MAX_SCRIPT_MS ? time(longestMs) : `**${time(longestMs)}**`,
    ]);
  }
  async function listAll(limiter, expected) {
    let listed = 0;
    for await (const _ of limiter.list()) listed++;
    if (listed !== expected) throw new Error(`${listed} keys were listed, of ${expected}.`);
  }

  const full = limiterNamed('full');
  const storing = { job: 'store', url, name: 'full', keyCount: 64, count: 100 };
  await add('Storing 100 calendar windows on each of 64 keys', () => work(storing));
  await add('`getLimits` on each', () => times(64, (key) => full.getLimits(key)));
  await add('Merging 100 more on each', () => work({ ...storing, merge: true }));
  await add('A first call on each', () => times(64, (key) => full.tryConsume(key)));
  await add('A second', () => times(64, (key) => full.tryConsume(key)));
  await add('Listing them', () => listAll(full, 64));
  await client.flushall();
  await work({ job: 'store', url, name: 'many', keyCount: 10_000, count: 1 });
  await add('Listing 10,000 keys, each with its own stored calendar', () => listAll(limiterNamed('many'), 10_000));
  return table(['', 'Scripts', "Redis's CPU for each", `Longest (target: ${MAX_SCRIPT_MS} ms)`], rows);
}

async function streamTable({ url }) {
  const rows = [];
  for (const [title, settings] of [
    ['Memory, given with each call', {}],
    ['Redis, stored on new keys', { url }],
  ]) {
    const sizes = await work({ job: 'stream', lengths: STREAM_LENGTHS, ...settings });
    rows.push([title, ...sizes.map((bytes) => `${(bytes / 1e6).toFixed(1)} MB`)]);
  }
  return table(['Heap kept after so many new anchors', ...STREAM_LENGTHS.map(count)], rows);
}

export async function calendarTables() {
  const costs = await costTable();
  const server = await startRedis({ config: SLOW_LOG_CONFIG });
  const client = new Redis(server.url);
  try {
    return [costs, await scriptsTable(server, client), await streamTable(server)].join('\n\n');
  } finally {
    client.disconnect();
    await server.stop();
  }
}
