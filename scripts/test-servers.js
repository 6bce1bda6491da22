// `npm run test:servers`: the tests that depend on the server, on other versions than the one on the PATH.
// Arguments choose servers: `npm run test:servers -- valkey`.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { ensureCondaPackage, ROOT, setUp } from './setup/index.js';

const SERVERS = ['redis-server=6.2', 'redis-server=8', 'valkey-server=9'];
const TESTS = [
  'test/stores/redis.test.js',
  'test/redis/server-errors.test.js',
  'test/redis/records.test.js',
  'test/redis/stored-records.test.js',
  'test/redis/resharding.test.js',
];

function fail(message) {
  console.error(message);
  process.exit(1);
}

function install(spec) {
  try {
    return join(ensureCondaPackage(spec), spec.split('=')[0]);
  } catch (error) {
    return fail(`${error.message}\nOr test a server of your own: HEADGATE_REDIS_SERVER=/path/to/it npm test`);
  }
}

function passes(binary) {
  console.log(`\n${spawnSync(binary, ['--version'], { encoding: 'utf8' }).stdout}`);
  const env = { ...process.env, HEADGATE_REDIS_SERVER: binary };
  const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--reporter=dot', ...TESTS];
  return spawnSync(process.execPath, vitest, { cwd: ROOT, env, stdio: 'inherit' }).status === 0;
}

const wanted = process.argv.slice(2);
const chosen = SERVERS.filter((spec) => wanted.length === 0 || wanted.some((word) => spec.includes(word)));
if (chosen.length === 0) fail(`No server matches. There are: ${SERVERS.join(', ')}.`);

setUp();
const binaries = chosen.map(install);
const failed = chosen.filter((_, index) => !passes(binaries[index]));
if (failed.length > 0) fail(`Failed on ${failed.join(', ')}.`);
console.log(`Passed on ${chosen.join(', ')}.`);
