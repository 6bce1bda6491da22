// `npm test`. Arguments go to vitest: `npm test -- test/http`.
import { spawnSync } from 'node:child_process';
import { ROOT, setUp } from './setup/index.js';

setUp({
  programs: ['redis-server', 'nginx', 'postgres', 'pgbouncer'],
  packageFolders: ['test/runtimes/engines'],
  betterSqlite: 'quick',
});

const vitest = ['node_modules/vitest/vitest.mjs', 'run', ...process.argv.slice(2)];
process.exitCode = spawnSync(process.execPath, vitest, { cwd: ROOT, stdio: 'inherit' }).status ?? 1;
