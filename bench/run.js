// `npm run bench`. Arguments choose sections, which are only printed unless `--write` is among them.
import { setUp } from '../scripts/setup/index.js';

const args = process.argv.slice(2);
const ids = args.filter((arg) => arg !== '--write');
const hasSqlite = ids.length === 0 || ids.some((id) => id.startsWith('sqlite'));
setUp({ programs: ['redis-server', 'wrk', 'postgres'], betterSqlite: hasSqlite && 'optimised' });
// Imported late, since it needs what has just been installed and built.
const { report } = await import('./report.js');
process.exitCode = (await report(ids, { mustWrite: args.includes('--write') })) ? 0 : 1;
