// Lone calls at a set rate: on a Redis that is too slow for them, and on one that is far away but idle.
import { once } from 'node:events';
import Redis from 'ioredis5';
import { startRedis } from '../test/support/redis-server.js';
import { startProxy } from '../test/support/tcp-proxy.js';
import { checkedRound, median, start } from './processes.js';
import { callsOf, cpuSeconds } from './redis-figures.js';
import { chosenRows } from './settings.js';
import { count, percent, table, time } from './tables.js';

const ROWS = [
  { label: 'headgate', library: 'headgate', variant: 'slidingWindow', isPermit: true, timeout: '60s' },
  { label: 'rate-limit-redis', library: 'rate-limit-redis', isPeer: true },
];
const STEP_MS = 1000;
const RISING_LOADS = [1000, 2000, 4000, 8000, 16_000];
const FAR_LOADS = [200, 2000];
const ONE_WAY_MS = 10;

async function measureStep(child, redis, label, offeredPerSecond) {
  const readFigures = async () => ({ scripts: await callsOf(redis, /^eval/), cpuSeconds: await cpuSeconds([redis]) });
  const step = await checkedRound(child, { offeredPerSecond, durationMs: STEP_MS }, label, readFigures);
  return { label, offeredPerSecond, ...step };
}

/** Each row's steps at these loads. `hinder()` is called once a row has warmed up, and gives what ends the hindrance. */
async function measureLoads({ redis, url, connections, loads, hinder }) {
  const steps = [];
  for (const row of chosenRows(ROWS)) {
    const { child } = await start('load-worker.js', { ...row, connections, urls: [url] });
    let relieve;
    try {
      relieve = await hinder?.();
      for (const load of loads) steps.push(await measureStep(child, redis, row.label, load));
    } finally {
      child.kill();
      await relieve?.();
    }
  }
  return steps;
}

async function throttle({ pid }) {
  const { child } = await start('throttle.js', { pid });
  return () => {
    child.disconnect();
    return once(child, 'exit');
  };
}

export async function bottleneckTable() {
  const redis = await startRedis();
  try {
    const hinder = () => throttle(redis);
    const steps = await measureLoads({ redis, url: redis.url, connections: 16, loads: RISING_LOADS, hinder });
    return table(
      ['', 'Offered a second', 'Decided a second', 'Scripts a second', 'Calls per script', 'Redis busy', 'p50', 'p99'],
      steps.map(({ label, offeredPerSecond, calls, elapsedMs, growth, p50Ms, p99Ms }) => [
        label,
        count(offeredPerSecond),
        count((calls / elapsedMs) * 1000),
        count((growth.scripts / elapsedMs) * 1000),
        (calls / growth.scripts).toFixed(1),
        percent((growth.cpuSeconds / elapsedMs) * 1000),
        time(p50Ms),
        time(p99Ms),
      ]),
    );
  } finally {
    await redis.stop();
  }
}

async function measureRoundTripMs(url) {
  const client = new Redis(url);
  const timesMs = [];
  while (timesMs.length < 15) {
    const startMs = performance.now();
    await client.ping();
    timesMs.push(performance.now() - startMs);
  }
  client.disconnect();
  return median(timesMs);
}

export async function farTable() {
  const redis = await startRedis();
  const proxy = await startProxy(redis);
  try {
    proxy.requests.delayMs = ONE_WAY_MS;
    proxy.replies.delayMs = ONE_WAY_MS;
    const roundTripMs = await measureRoundTripMs(proxy.url);
    const steps = await measureLoads({ redis, url: proxy.url, connections: 1, loads: FAR_LOADS });
    return table(
      ['', 'Offered a second', 'Calls per script', `p50, in round trips of ${time(roundTripMs)}`, 'p99'],
      steps.map(({ label, offeredPerSecond, calls, growth, p50Ms, p99Ms }) => [
        label,
        count(offeredPerSecond),
        (calls / growth.scripts).toFixed(1),
        (p50Ms / roundTripMs).toFixed(2),
        (p99Ms / roundTripMs).toFixed(2),
      ]),
    );
  } finally {
    await proxy.stop();
    await redis.stop();
  }
}
