// The leading case: the calls of an API with paid plans, from a fleet of web servers on one Redis.
import { measureDecisions } from './decisions.js';

const ours = (label, variant) => ({ label: `headgate, ${label}`, library: 'headgate', variant });
const peer = (library) => ({ label: library, library, isPeer: true });
const ROWS = [
  ours('sliding window (the default)', 'slidingWindow'),
  ours('fixed window', 'fixedWindow'),
  peer('rate-limit-redis'),
  peer('rate-limiter-flexible'),
];

export async function measureTraffic(_section, settings) {
  // The sliding window is set up last, since the history that it is given ages while any other row is.
  const rows = ROWS.toReversed();
  const measured = await measureDecisions(
    { server: 'redis', script: 'traffic-worker.js', connections: 16, rows },
    settings,
  );
  return measured.toReversed().map((row) => ({ ...row, perRedisCore: 1e6 / row.cpuUs }));
}
