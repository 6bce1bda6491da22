// `npm run chaos [-- --seed 7 --seconds 60]`: four processes under load while Redis fails in random ways.
import { randomInt } from 'node:crypto';
import { parseArgs } from 'node:util';
import { setUp } from '../scripts/setup/index.js';

const { values } = parseArgs({ options: { seed: { type: 'string' }, seconds: { type: 'string', default: '60' } } });
const seed = Number(values.seed ?? randomInt(1_000_000));
const seconds = Number(values.seconds);
if (!Number.isInteger(seed) || !(seconds > 0)) {
  console.error('Write whole numbers: npm run chaos -- --seed 7 --seconds 60');
  process.exit(2);
}

setUp({ programs: ['redis-server'] });
const { conduct } = await import('./conduct.js');
const { judgeCalls } = await import('./judge-calls.js');
const { judgePermits } = await import('./judge-permits.js');

console.log(`Seed ${seed}, ${seconds} s of faults`);
const findings = await conduct({ seed, seconds });
const rows = [...judgeCalls(findings), ...judgePermits(findings)];

const column = (value = '') => value.toLocaleString('en-US').padStart(10);
const isMissed = ([, figure, most]) => figure > most;
console.log(`\n${''.padEnd(40)}${column('found')}${column('at most')}`);
for (const row of rows)
  console.log(row[0].padEnd(40) + column(row[1]) + column(row[2]) + (isMissed(row) ? '  MISSED' : ''));
process.exitCode = rows.some(isMissed) ? 1 : 0;
