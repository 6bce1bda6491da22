// `npm run test:servers`: the tests on other servers than the one on the PATH, in long bursts, behind twemproxy,
// in a Next.js build, on the oldest peers, on Bun, Deno and workerd, and on each Redis, PostgreSQL and SQLite client.
// Also the command on each store, and the service behind each proxy.
// Arguments choose among them: `npm run test:servers -- valkey next`.
import { spawnSync } from 'node:child_process';
import { delimiter, dirname, join } from 'node:path';
import { binary } from '../test/runtimes/binary.js';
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
  clients: { programs: ['redis-server'] },
  runtimes: { programs: ['redis-server'], packageFolders: ['test/runtimes/engines'] },
  examples: { programs: ['redis-server'] },
  bursts: { programs: ['redis-server'] },
  replay: { programs: ['nginx', 'chromium'] },
  twemproxy: { programs: ['redis-server', 'nutcracker'] },
  postgres: { programs: ['pgbouncer'], server: 'postgresql=18' },
  command: { programs: ['redis-server', 'postgres', 'openssl'], betterSqlite: 'quick' },
  proxies: { programs: ['nginx', 'caddy', 'traefik', 'python3'] },
  next: { programs: ['redis-server'], packageFolders: ['test/runtimes/next'] },
  peers: { programs: ['redis-server'], packageFolders: ['test/peers/oldest'] },
};

/** Each of these is one file, which would leave a core idle, so they share a run. */
const SINGLE_FILE_MODES = ['runtimes', 'next', 'command', 'proxies', 'twemproxy'];

/** Each SQLite client, with the command that runs a script where it exists. */
const SQLITE_CLIENTS = {
  'better-sqlite3': () => [process.execPath],
  'node:sqlite': () => [join(ensureCondaPackage('nodejs=22'), 'node')],
  'bun:sqlite': () => [binary('@oven', 'bin/bun'), '--no-install'],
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

function vitestPasses(args, env = {}, [runtime, ...flags] = [process.execPath]) {
  const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--reporter=dot', ...args];
  const options = { cwd: ROOT, env: { ...process.env, ...env }, stdio: 'inherit' };
  return spawnSync(runtime, [...flags, ...vitest], options).status === 0;
}

function serverPasses(spec) {
  const server = install(spec);
  console.log(`\n${spawnSync(server, ['--version'], { encoding: 'utf8' }).stdout}`);
  return vitestPasses(SERVER_TESTS, { HEADGATE_REDIS_SERVER: server });
}

function modePasses(mode) {
  for (const each of mode.split('+')) setUp(MODES[each]);
  console.log(`\nWith ${mode}`);
  const server = MODES[mode]?.server;
  return vitestPasses(['--mode', mode], server && { PATH: dirname(install(server)) + delimiter + process.env.PATH });
}

function sqlitePasses(client) {
  setUp({ packageFolders: ['test/runtimes/engines'], betterSqlite: 'quick' });
  console.log(`\nWith ${client}`);
  const env = { HEADGATE_SQLITE: client, DO_NOT_TRACK: '1', NODE_NO_WARNINGS: '1' };
  // `npm test` has run the quick tests on better-sqlite3.
  const files = client === 'better-sqlite3' ? ['.check.js'] : [];
  try {
    return vitestPasses(['--mode', 'sqlite', ...files], env, SQLITE_CLIENTS[client]());
  } catch (error) {
    console.error(error.message);
    return false;
  }
}

function passes(name) {
  if (name in SQLITE_CLIENTS) return sqlitePasses(name);
  return SERVERS.includes(name) ? serverPasses(name) : modePasses(name);
}

const all = [...SERVERS, ...Object.keys(MODES), ...Object.keys(SQLITE_CLIENTS)];
const wanted = process.argv.slice(2);
const chosen = all.filter((name) => wanted.length === 0 || wanted.some((word) => name.includes(word)));
if (chosen.length === 0) fail(`Nothing matches. There are: ${all.join(', ')}.`);

setUp();
const joined = chosen.filter((name) => SINGLE_FILE_MODES.includes(name));
const runs = chosen.filter((name) => !joined.includes(name));
if (joined.length > 0) runs.push(joined.join('+'));
const failed = runs.filter((name) => !passes(name));
if (failed.length > 0) fail(`Failed on ${failed.join(', ')}.`);
console.log(`Passed on ${chosen.join(', ')}.`);
