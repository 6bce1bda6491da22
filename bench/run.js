// `npm run bench`. Arguments choose cases, which are then only printed: `npm run bench -- redis memory`.
import { setUp } from '../scripts/setup/index.js';

setUp({ programs: ['redis-server', 'wrk'] });
// Imported late, since it needs what has just been installed and built.
const { report } = await import('./report.js');
await report(process.argv.slice(2));
