// `npm run test:servers`: the tests on other servers than the one on the PATH, in long bursts, behind twemproxy,
// in a Next.js build, and on the oldest peers. Arguments choose among them: `npm run test:servers -- valkey next`.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { ensureCondaPackage, ROOT, setUp } from './setup/index.js';

const SERVERS = ['redis-server=6.2', 'redis-server=8', 'valkey-server=9'];
const SERVER_TESTS = [
  'test/stores/redis.test.js',
  'test/redis/server-errors.test.js',
  'test/redis/records.test.js',
  'test/redis/stored-records.test.js',
  'test/redis/resharding.test.js',
  'test/redis/listing.test.js',
];

/** The modes of vitest.config.js that run here, each with what it needs installed. */
const MODES = {
  bursts: { programs: ['redis-server'] },
  twemproxy: { programs: ['redis-server', 'nutcracker'] },
  next: { programs: ['redis-server'], packageFolders: ['test/runtimes/next'] },
  peers: { programs: ['redis-server'], packageFolders: ['test/peers/oldest'] },
};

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

function vitestPasses(args, env = {}) {
  const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--reporter=dot', ...args];
  const options = { cwd: ROOT, env: { ...process.env, ...env }, stdio: 'inherit' };
  return spawnSync(process.execPath, vitest, options).status === 0;
}

function serverPasses(spec) {
  const binary = install(spec);
  console.log(`\n${spawnSync(binary, ['--version'], { encoding: 'utf8' }).stdout}`);
  return vitestPasses(SERVER_TESTS, { HEADGATE_REDIS_SERVER: binary });
}

function modePasses(mode) {
  setUp(MODES[mode]);
  console.log(`\nWith ${mode}`);
  return vitestPasses(['--mode', mode]);
}

const all = [...SERVERS, ...Object.keys(MODES)];
const wanted = process.argv.slice(2);
const chosen = all.filter((name) => wanted.length === 0 || wanted.some((word) => name.includes(word)));
if (chosen.length === 0) fail(`Nothing matches. There are: ${all.join(', ')}.`);

setUp();
const failed = chosen.filter((name) => !(SERVERS.includes(name) ? serverPasses(name) : modePasses(name)));
if (failed.length > 0) fail(`Failed on ${failed.join(', ')}.`);
console.log(`Passed on ${chosen.join(', ')}.`);
