// The command and the service on every store and client, and as processes of their own.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { createLimiter } from 'headgate';
import { redisStore } from 'headgate/redis';
import { Redis } from 'ioredis';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { ensureCondaPackage } from '../../scripts/setup/programs.js';
import { POLICY, serve, spawnService } from '../service/support.js';
import { startPostgres, urlOf } from '../support/postgres-server.js';
import { freePort, startCluster, startRedis, startSentinel } from '../support/redis-server.js';
import { BIN, fileWith, headgate, projectWith, scratchFolder } from './support.js';

const BETTER_SQLITE = 'test/sqlite/client/node_modules/better-sqlite3';
// Out here, since a first install can take longer than a test may.
const NODE_22 = join(ensureCondaPackage('nodejs=22'), 'node');
const servers = {};
const urls = { sqlite: 'sqlite:limits.db' };
let deadPort;

beforeAll(async () => {
  deadPort = await freePort();
  const starts = { redis: startRedis, cluster: startCluster, sentinel: startSentinel, postgres: startPostgres };
  await Promise.all(
    Object.entries(starts).map(async ([name, start]) => Object.assign(servers, { [name]: await start() })),
  );
  // The first host of each list is down.
  const hosts = ({ port }) => `127.0.0.1:${deadPort},127.0.0.1:${port}`;
  urls.redis = `${servers.redis.url}/2`;
  urls.cluster = `redis+cluster://${hosts(servers.cluster)}`;
  urls.sentinel = `redis+sentinel://${hosts(servers.sentinel)}/${servers.sentinel.name}`;
  urls.postgres = urlOf(servers.postgres);
});
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

async function runBuilt(args, { node = process.execPath, ...options } = {}) {
  const child = spawn(node, [BIN, ...args], options);
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { status, stdout, stderr };
}

const REDIS_CLIENTS = [
  ['ioredis'],
  ['iovalkey'],
  ['redis'],
  ['redis', 'redis5'],
  ['redis', 'redis4'],
  ['@valkey/valkey-glide'],
];
const CLIENTS = [
  ...['redis', 'cluster'].flatMap((store) => REDIS_CLIENTS.map((client) => [store, ...client])),
  ...REDIS_CLIENTS.slice(0, 4).map((client) => ['sentinel', ...client]),
  ['postgres', 'pg'],
  ['postgres', 'postgres'],
  ['postgres', 'postgres', 'postgres3'],
  ['sqlite', 'better-sqlite3', `../${BETTER_SQLITE}`],
].map(([store, name, folder = name]) => ({ store, name, folder }));

let runs = 0;

test.each(CLIENTS)('two services and the commands share $store through $folder', async ({ store, name, folder }) => {
  const options = { cwd: projectWith(name, `node_modules/${folder}`), env: { HEADGATE_STORE: urls[store] } };
  const services = [
    await serve(POLICY, ['--timeout', '9s'], options),
    await serve(POLICY, ['--timeout', '9s'], options),
  ];
  const address = `192.0.2.${++runs}`;
  const logIn = async (index) => (await services[index % 2].check('POST /login', address)).status;
  const seen = await Promise.all(Array.from({ length: 10 }, (_, index) => logIn(index)));
  expect(seen.sort()).toEqual([200, 200, ...Array(8).fill(429)]);

  const entries = ['everyone', 'login'].map((rule) => ({ rule, key: { address } }));
  const { json } = await services[0].call('peek', entries);
  expect(json).toMatchObject({ allowed: false, degraded: false, limits: [{ used: 2 }, { used: 2 }] });
  const listed = await headgate(['list', 'login', '--state', 'limited', '--policy', services[0].path], options);
  expect(listed.stdout).toContain(`${address} `);
  expect((await headgate(['reset', 'login', address, '--address'], options)).status).toBe(0);
  expect((await services[0].call('peek', entries)).json).toMatchObject({ allowed: true, remaining: 2 });
  expect(await logIn(1)).toBe(200);
  expect(services.flatMap(({ logged }) => logged(/store is/))).toEqual([]);
});

test.each(['redis', 'postgres', 'sqlite'])(
  'two processes on %s allow exactly the limit between them',
  async (store) => {
    const cwd = projectWith('better-sqlite3', BETTER_SQLITE);
    const path = fileWith('rules: [{ name: shared, limits: 30/hour }]');
    const args = ['--store', urls[store], '--timeout', '9s'];
    const services = await Promise.all([1, 2].map(() => spawnService(path, args, { cwd })));
    for (const { stop } of services) onTestFinished(stop);
    const answers = await Promise.all(Array.from({ length: 60 }, (_, index) => services[index % 2].check('GET /')));
    expect(answers.map(({ status }) => status).sort()).toEqual([...Array(30).fill(200), ...Array(30).fill(429)]);
  },
);

test('while PostgreSQL is frozen the service limits alone, and logs the outage once', async () => {
  const service = await serve('rules: [{ name: frozen, limits: 4/hour }]', [
    '--store',
    urls.postgres,
    '--instances',
    '2',
  ]);
  servers.postgres.freeze();
  onTestFinished(() => servers.postgres.thaw());
  const seen = [];
  for (const _time of [1, 2, 3]) seen.push((await service.check('GET /')).status);
  expect(seen).toEqual([200, 200, 429]);
  expect(service.logged(/store is/)).toEqual([expect.stringContaining('is down')]);
  servers.postgres.thaw();
  await expect.poll(() => service.logged(/store is back/)).toHaveLength(1);
});

test("a client's own printing stays out of the results", async () => {
  const args = ['list', 'api', '--json', '--store', `redis+sentinel://127.0.0.1:${deadPort}/main`];
  const result = await runBuilt(args, { cwd: projectWith('redis', 'node_modules/redis5') });
  expect(result).toEqual({ status: 1, stdout: '', stderr: expect.stringMatching(/^error: Could not use .*\n$/) });
});

test('each client gives a clear error for a store that is not there', async () => {
  const place = `127.0.0.1:${deadPort}`;
  const deadUrls = {
    redis: `redis://:hunter2@${place}`,
    cluster: `redis+cluster://:hunter2@${place}`,
    sentinel: `redis+sentinel://:hunter2@${place}/main`,
    postgres: `postgres://ann:hunter2@${place}`,
  };
  const attempts = CLIENTS.filter(({ store }) => store in deadUrls).map(async ({ store, name, folder }) => {
    const cwd = projectWith(name, `node_modules/${folder}`);
    const { status, stderr } = await headgate(['list', 'api', '--store', deadUrls[store]], { cwd });
    const message = expect.stringMatching(
      new RegExp(`^error: Could not use .* at ${place}: .*(refused|unreachable|timed out)`, 'is'),
    );
    expect([status, stderr], `${store} through ${folder}`).toEqual([1, message]);
    expect(stderr).not.toContain('hunter2');
  });
  await Promise.all(attempts);
});

test('a frozen store ends the command with an error', async () => {
  const frozen = [servers.redis, servers.postgres];
  for (const server of frozen) server.freeze();
  onTestFinished(() => frozen.map((server) => server.thaw()));
  for (const result of await Promise.all(
    [urls.redis, urls.postgres].map((url) => runBuilt(['list', 'a', '--store', url])),
  )) {
    expect(result).toEqual({
      status: 1,
      stdout: '',
      stderr: expect.stringMatching(/Could not use .*No answer within/),
    });
  }
});

test("the runtime's own SQLite needs no package", async () => {
  const options = { node: NODE_22, cwd: scratchFolder() };
  expect((await runBuilt(['block', 'api', 'ann', '1h', '--store', urls.sqlite], options)).status).toBe(0);
  expect((await runBuilt(['list', 'api', '--store', urls.sqlite], options)).stdout).toMatch(/^ann .*for (1h|59m)/m);
});

test.each(['ioredis', 'redis'])('rediss:// checks the certificate, through %s', async (name) => {
  const cwd = projectWith(name);
  const [key, certificate] = ['key.pem', 'certificate.pem'].map((file) => join(cwd, file));
  const request = 'req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=test -days 1'.split(' ');
  const files = ['-keyout', key, '-out', certificate];
  execFileSync('openssl', [...request, '-addext', 'subjectAltName=IP:127.0.0.1', ...files], { stdio: 'pipe' });
  const port = await freePort();
  const config = `tls-port ${port}\ntls-key-file ${key}\ntls-cert-file ${certificate}\ntls-auth-clients no`;
  onTestFinished((await startRedis({ config })).stop);
  const list = (env) => runBuilt(['list', 'api', '--json', '--store', `rediss://127.0.0.1:${port}`], { cwd, env });
  expect(await list({})).toMatchObject({ status: 1, stderr: expect.stringMatching(/self.signed/) });
  expect(await list({ NODE_EXTRA_CA_CERTS: certificate })).toEqual({ status: 0, stdout: '[]\n', stderr: '' });
});

test('long output arrives whole, and a closed pipe ends the command quietly', async () => {
  const client = new Redis(urls.redis);
  onTestFinished(() => client.disconnect());
  const many = createLimiter({ name: 'many', limits: '1/hour', store: redisStore({ client, timeout: '9s' }) });
  await Promise.all(Array.from({ length: 3000 }, (_, index) => many.tryConsume(`user-${index}`)));
  const args = ['list', 'many', '--json', '--store', urls.redis];
  expect(JSON.parse((await runBuilt(args)).stdout)).toHaveLength(3000);

  const child = spawn(process.execPath, [BIN, ...args]);
  child.stdout.once('data', () => child.stdout.destroy());
  expect(await Promise.all([text(child.stderr), once(child, 'close')])).toEqual(['', [0, null]]);
});

test('a process reloads on SIGHUP, and on SIGTERM answers what waits for the store', async () => {
  const path = fileWith(POLICY);
  const service = await spawnService(path, ['--store', urls.redis, '--timeout', '9s']);
  onTestFinished(service.stop);
  writeFileSync(path, 'rules: [{ name: fresh, limits: 7/hour }]');
  service.signal('SIGHUP');
  await expect.poll(() => service.logged(/Reloaded/)).toHaveLength(1);

  await servers.redis.command('CLIENT', 'PAUSE', 9000, 'WRITE');
  const answer = service.check('GET /');
  await expect.poll(() => servers.redis.command('INFO', 'clients')).toContain('blocked_clients:1');
  service.signal('SIGTERM');
  await expect.poll(() => service.logged(/Stopping/)).toHaveLength(1);
  await servers.redis.command('CLIENT', 'UNPAUSE');
  expect(await answer).toMatchObject({ status: 200, headers: { 'ratelimit-remaining': '6' } });
  expect(await service.ended).toBe(0);
});
