import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { median, rateOf } from './processes.js';

const MS_PER_UNIT = { us: 0.001, ms: 1, s: 1000 };

/** One round of wrk. `script` is the path of a Lua file, followed by its arguments. */
export async function load(url, seconds, { connections = 64, script: [file, ...args] = [] } = {}) {
  // By default wrk calls 2 s a failure, and a server that is still warming up can take that long to accept a connection.
  const flags = ['-t1', `-c${connections}`, `-d${seconds}s`, '--timeout', '30s', '--latency'];
  const { stdout } = await promisify(execFile)('wrk', [...flags, ...(file ? ['-s', file] : []), url, ...args]);
  if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(`Some requests failed:\n${stdout}`);
  const percentileMs = (percent) => {
    const [, value, unit] = new RegExp(` ${percent}%\\s+([\\d.]+)(\\w+)`).exec(stdout);
    return value * MS_PER_UNIT[unit];
  };
  return {
    requests: Number(/(\d+) requests in/.exec(stdout)[1]),
    perSecond: Number(/Requests\/sec:\s+(\S+)/.exec(stdout)[1]),
    p50Ms: percentileMs(50),
    p99Ms: percentileMs(99),
  };
}

/** The median round. */
export function overRounds(results) {
  return {
    ...rateOf(results.map(({ perSecond }) => perSecond)),
    p50Ms: median(results.map(({ p50Ms }) => p50Ms)),
    p99Ms: median(results.map(({ p99Ms }) => p99Ms)),
  };
}
