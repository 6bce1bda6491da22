import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { startRedis } from '../test/support/redis-server.js';
import { median, rateOf, start } from './processes.js';
import { chosenRows } from './settings.js';

const ROWS = [
  { label: 'headgate', library: 'headgate', target: 1 },
  { label: 'express-rate-limit', library: 'express-rate-limit', isPeer: true },
  { label: 'floor: no limiter' },
];
const MS_PER_UNIT = { us: 0.001, ms: 1, s: 1000 };

async function load(url, seconds) {
  const { stdout } = await promisify(execFile)('wrk', ['-t1', '-c64', `-d${seconds}s`, '--latency', url]);
  if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(`Some requests failed:\n${stdout}`);
  const percentileMs = (percent) => {
    const [, value, unit] = new RegExp(` ${percent}%\\s+([\\d.]+)(\\w+)`).exec(stdout);
    return value * MS_PER_UNIT[unit];
  };
  return {
    perSecond: Number(/Requests\/sec:\s+(\S+)/.exec(stdout)[1]),
    p50Ms: percentileMs(50),
    p99Ms: percentileMs(99),
  };
}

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
  return servers.map(({ row, results }) => ({
    ...row,
    ...rateOf(results.map(({ perSecond }) => perSecond)),
    p50Ms: median(results.map(({ p50Ms }) => p50Ms)),
    p99Ms: median(results.map(({ p99Ms }) => p99Ms)),
  }));
}
