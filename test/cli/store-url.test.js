import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parseLocation } from '../../src/cli/stores/location.ts';
import { POLICY } from '../service/support.js';
import { freePort, startRedis } from '../support/redis-server.js';
import { fileWith, headgate, projectWith } from './support.js';

const SECRET = 'hunter2';

test.each([
  ['redis://', { label: 'Redis at 127.0.0.1:6379', hasTls: false, database: 0 }],
  ['REDISS://cache:6380/3', { label: 'Redis at cache:6380/3', hasTls: true, database: 3 }],
  ['valkey://[::1]/', { hosts: [{ host: '::1', port: 6379 }] }],
  ['redis://:a:b@c/d?e#f@cache', { login: { username: undefined, password: 'a:b@c/d?e#f' } }],
  ['redis://ann:a%40b@cache\n', { login: { username: 'ann', password: 'a@b' } }],
  ['rediss+cluster://a,b:7001', { topology: 'cluster', label: 'Redis Cluster at a:6379,b:7001' }],
  [
    'redis+sentinel://:p@a,b:1/main/2?sentinelPassword=s@+t',
    {
      label: "Redis 'main' by Sentinel at a:26379,b:1/2",
      login: { password: 'p' },
      sentinelLogin: { password: 's@+t' },
    },
  ],
  ['postgresql://ann:p@db:5433/app?password=q', { scheme: 'postgres', label: 'PostgreSQL at db:5433/app' }],
  ['postgres://ann@/app?host=/run/postgresql', { label: 'PostgreSQL at its default host/app' }],
  ['sqlite:limits.db', { path: 'limits.db' }],
  ['sqlite:///var/limits.db', { path: '/var/limits.db' }],
])('%j is read', (url, location) => {
  expect(parseLocation(url)).toMatchObject(location);
});

test.each([
  [`mysql://ann:${SECRET}@db`, /must be memory, redis:/],
  [`ann:${SECRET}@cache:6379`, /must be memory, redis:/],
  [`redis://ann:${SECRET}`, /a host and a port/],
  [`redis://:${SECRET}@cache:99999`, /a host and a port/],
  [`redis://:${SECRET}%@cache`, /%25/],
  [`redis://cache?password=${SECRET}`, /no options/],
  [`redis://cache/${SECRET}`, /database's number/],
  [`redis://:${SECRET}@a,b`, /redis\+cluster/],
  [`redis+cluster://:${SECRET}@a/1`, /only 0/],
  [`redis+sentinel://:${SECRET}@a`, /no master/],
  [`postgres://ann:12/${SECRET}@db/app`, /%2F/],
  [`postgres://ann:a@${SECRET}?b@db/app`, /%2F/],
  [`postgres://ann:${SECRET}/app`, /%2F/],
  ['sqlite:', /no file/],
])('%s is refused, and not quoted', async (url, message) => {
  const { status, stderr } = await headgate(['list', 'api'], { env: { HEADGATE_STORE: url } });
  expect([status, stderr]).toEqual([2, expect.stringMatching(message)]);
  expect(stderr).not.toContain(SECRET);
});

test('a secret in the wrong place is not printed', async () => {
  const url = `redis://:${SECRET}@127.0.0.1`;
  for (const args of [
    [url],
    ['serve', url],
    ['list', url],
    ['list', 'api', `--stor=${url}`],
    ['list', 'api', '--timeout', url],
    ['check', 'a.yaml', `--store=${url}`],
    ['check', 'a.yaml', '/', '--header', `Bearer ${SECRET}`],
    ['serve', 'a.yaml', `--token=${SECRET}`],
  ]) {
    const { status, stderr } = await headgate(args);
    expect([status, stderr], args.join(' ')).toEqual([2, expect.not.stringContaining(SECRET)]);
  }
});

test.each(['redis', 'postgres'])('a %s that is not there is a clear error', async (scheme) => {
  const place = `127.0.0.1:${await freePort()}`;
  const result = await headgate(['list', 'api', '--json', '--store', `${scheme}://ann:${SECRET}@${place}`]);
  const stderr = expect.stringMatching(`^error: Could not use \\w+ at ${place}: connect ECONNREFUSED ${place}.\n$`);
  expect(result).toEqual({ status: 1, stdout: '', stderr });
});

test('a wrong password or database stops a command and the service, and a right one works', async () => {
  const redis = await startRedis({ password: `${SECRET}@/` });
  onTestFinished(redis.stop);
  const at = (password, path = '') => ['--store', `redis://:${password}@127.0.0.1:${redis.port}${path}`];
  for (const command of [
    ['list', 'api'],
    ['serve', fileWith(POLICY), '--port', '0'],
  ]) {
    for (const [store, message] of [
      [at(`${SECRET}!`), /WRONGPASS/],
      [at(''), /NOAUTH/],
      [at(`${SECRET}@/`, '/99'), /DB index/],
    ]) {
      const { status, stderr } = await headgate([...command, ...store]);
      expect([status, stderr]).toEqual([1, expect.stringMatching(message)]);
      expect(stderr).not.toContain(SECRET);
    }
  }
  expect(await headgate(['list', 'api', '--json', ...at(`${SECRET}@/`)])).toEqual({
    status: 0,
    stdout: '[]\n',
    stderr: '',
  });
});

test("SQLite's client comes from the working directory, and a read makes no file or table", async () => {
  const cwd = projectWith('better-sqlite3', 'test/sqlite/client/node_modules/better-sqlite3');
  const run = (...args) => headgate([...args, '--store', 'sqlite:limits.db'], { cwd });
  expect(await run('list', 'api')).toMatchObject({ status: 1, stderr: expect.stringContaining('no such file') });
  expect(existsSync(join(cwd, 'limits.db'))).toBe(false);
  expect((await run('block', 'api', 'ann', '1h')).status).toBe(0);
  expect((await run('list', 'api')).stdout).toContain('ann');
  for (const _time of [1, 2]) {
    const stderr = expect.stringContaining("has no table 'other'");
    expect(await run('list', 'api', '--table', 'other', '--json')).toEqual({ status: 0, stdout: '[]\n', stderr });
  }
});
