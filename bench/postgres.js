// The cases on PostgreSQL. Each contender has a pool and a table of its own, on one server with the default settings.
import { startPostgres, urlOf } from '../test/support/postgres-server.js';
import { measureDecisions } from './decisions.js';

const ours = (label, variant, target) => ({ label: `headgate, ${label}`, library: 'headgate', variant, target });
const fixed = (target) => ours('fixed window', 'fixedWindow', target);
const PERMITS = { ...ours('fixed window, `tryAcquire`', 'fixedWindow'), isPermit: true };
const PEER = { label: 'rate-limiter-flexible', library: 'rate-limiter-flexible', isPeer: true };

async function measureSpeed({ rows, ...section }, settings) {
  const server = await startPostgres({ fsync: 'on' });
  try {
    const sql = { module: './postgres-client.js', url: urlOf(server) };
    return await measureDecisions({ ...section, rows: rows.map((row) => ({ ...row, sql })) }, settings);
  } finally {
    await server.stop();
  }
}

export const POSTGRES_SECTIONS = [
  {
    id: 'postgres',
    title: 'PostgreSQL, 256 in flight, 10,000 keys',
    inFlight: 256,
    keyCount: 10_000,
    rows: [fixed(6), ours('sliding window', 'slidingWindow'), PEER],
  },
  {
    id: 'postgres-hot',
    title: 'PostgreSQL, 256 in flight, one hot key',
    inFlight: 256,
    keyCount: 1,
    rows: [fixed(30), PERMITS, PEER],
  },
  {
    id: 'postgres-lone',
    title: 'PostgreSQL, one call at a time',
    inFlight: 1,
    keyCount: 1000,
    rows: [fixed(0.4), PERMITS, PEER],
  },
].map((section) => ({ ...section, measureSpeed }));
