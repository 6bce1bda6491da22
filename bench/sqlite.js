// The cases on SQLite. Each contender has a file of its own, with the same client and settings.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { measureDecisions } from './decisions.js';
import { count } from './tables.js';

const ours = (label, variant, target) => ({ label: `headgate, ${label}`, library: 'headgate', variant, target });
const PEER = { label: 'rate-limiter-flexible', library: 'rate-limiter-flexible', isPeer: true };

async function measureSpeed({ rows, ...section }, settings) {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-bench-'));
  try {
    const sql = { module: './sqlite-client.js', folder };
    return await measureDecisions({ ...section, rows: rows.map((row) => ({ ...row, sql })) }, settings);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

export const SQLITE_SECTIONS = [
  {
    id: 'sqlite',
    title: 'SQLite, 256 in flight, 10,000 keys',
    inFlight: 256,
    keyCount: 10_000,
    rows: [ours('fixed window', 'fixedWindow', 5), ours('sliding window', 'slidingWindow'), PEER],
  },
  {
    id: 'sqlite-lone',
    title: 'SQLite, one call at a time',
    inFlight: 1,
    keyCount: 10_000,
    rows: [
      ours('fixed window', 'fixedWindow', 1),
      { ...ours('fixed window, `tryAcquire`', 'fixedWindow'), isPermit: true },
      PEER,
    ],
  },
  {
    id: 'sqlite-log',
    title: 'SQLite, one call at a time on one long log',
    inFlight: 1,
    keyCount: 1,
    rows: [100, 1000, 10_000, 100_000].map((entries) => ours(`log of ${count(entries)}`, entries)),
  },
].map((section) => ({ ...section, measureSpeed }));
