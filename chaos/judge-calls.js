import { KEYS, LIMIT, PER_MS, TIMEOUT_MS, WORKER_CLIENTS } from './setup.js';

const SLOWEST_ALLOWED_MS = TIMEOUT_MS + 100;

const largest = (numbers) => numbers.reduce((most, number) => Math.max(most, number), 0);
const count = (items, matches) => items.filter(matches).length;

function mostInOnePeriod(entries) {
  const times = entries.map(({ at }) => at).sort((a, b) => a - b);
  let first = 0;
  return times.reduce((most, time, last) => {
    while (times[first] <= time - PER_MS) first++;
    return Math.max(most, last - first + 1);
  }, 0);
}

/** A process may allow its share of the limit for each key and period in which it decided alone. */
function localBound(calls) {
  const periods = new Set();
  for (const { worker, key, at, tookMs, degraded } of calls) {
    if (degraded) for (const time of [at, at + tookMs]) periods.add(`${worker} ${key} ${Math.floor(time / PER_MS)}`);
  }
  return periods.size * Math.ceil(LIMIT / WORKER_CLIENTS.length);
}

/**
 * Compares what the workers were told with what Redis logged. `lives` has an item for each life of the server, which
 * is each key's audit. Gives rows of [what, figure, the most that it may be].
 */
export function judgeCalls({ reports, lives }) {
  const calls = reports.flatMap((report) => report.calls);
  const durationMs = largest(calls.map(({ at }) => at)) - Math.min(...reports.map((report) => report.calls[0].at));
  const logs = lives.flat().map(({ callLog }) => callLog);
  const charged = new Set(logs.flat().map(({ label }) => label));
  const byId = new Map(calls.map((call) => [call.id, call]));
  const isLate = ({ label, at }) => at > byId.get(label).at + Math.max(TIMEOUT_MS, byId.get(label).tookMs);
  const onRedis = calls.filter(({ degraded }) => degraded === false);
  const redisBound = KEYS.length * LIMIT * (Math.ceil(durationMs / PER_MS) + lives.length - 1);
  const repeats = (log) => log.length - new Set(log.map(({ label }) => label)).size;
  const isRefusedYetCharged = ({ allowed, id }) => !allowed && charged.has(id);
  return [
    ['calls made', calls.length],
    ['decided by Redis', onRedis.length],
    ['allowed by Redis', count(onRedis, ({ allowed }) => allowed), redisBound],
    ['allowed in outages', count(calls, ({ allowed, degraded }) => allowed && degraded), localBound(calls)],
    ['most charged to one key in one period', Math.max(...logs.map(mostInOnePeriod)), LIMIT],
    ['double charges', logs.reduce((sum, log) => sum + repeats(log), 0), 0],
    ['charged after the deadline', count(logs.flat(), isLate), 0],
    ['allowed by Redis but not charged', count(onRedis, ({ allowed, id }) => allowed && !charged.has(id)), 0],
    ['refused by Redis but charged', count(onRedis, isRefusedYetCharged), 0],
    ['unanswered', count(calls, ({ tookMs }) => tookMs === undefined), 0],
    ['processes not back on Redis at the end', count(reports, ({ isBack }) => !isBack), 0],
    ['slowest answer, ms', largest(calls.map(({ tookMs = 0 }) => tookMs)), SLOWEST_ALLOWED_MS],
    // A stalled process answers late whatever the store does, so this tells a busy machine from a fault.
    ['longest stall of an event loop, ms', largest(reports.map(({ stallMs }) => stallMs))],
  ];
}
