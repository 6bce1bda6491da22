// `npm run bench`. Arguments choose cases, which are then only printed: `npm run bench -- redis memory`.
import { setUp } from '../scripts/setup/index.js';

const ids = process.argv.slice(2);
const hasSqlite = ids.length === 0 || ids.some((id) => id.startsWith('sqlite'));
setUp({ programs: ['redis-server', 'wrk', 'postgres'], betterSqlite: hasSqlite && 'optimised' });
// Imported late, since it needs what has just been installed and built.
const { report } = await import('./report.js');
await report(ids);
