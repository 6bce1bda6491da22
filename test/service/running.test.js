import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { fileWith, headgate } from '../cli/support.js';
import { send } from '../http/support/client.js';
import { freePort, startRedis } from '../support/redis-server.js';
import { serve } from './support.js';

const policyOf = (limits, more = '') => `rules:\n  - name: all\n    limits: ${limits}\n${more}`;
const remainingOf = async (service) => (await service.check('GET /')).headers['ratelimit-remaining'];

test('it logs one line as it starts and one as it stops, to standard error', async () => {
  const service = await serve(policyOf('5/hour'));
  await service.check('GET /');
  service.signal('SIGTERM');
  expect(await service.ended).toBe(0);
  expect(service.output.stdout).toBe('');
  expect(service.output.stderr.replace(/^\d{4}-\S+Z /gm, '')).toBe(
    `Listening on ${service.url} with ${service.path} (1 rule), on memory.\nStopping on SIGTERM.\n`,
  );
});

test('a saved change applies, and keeps usage', async () => {
  const service = await serve(policyOf('5/hour'));
  expect(await remainingOf(service)).toBe('4');
  writeFileSync(service.path, policyOf('50/hour'));
  await expect.poll(() => service.logged(/Reloaded/)).toHaveLength(1);
  expect(await remainingOf(service)).toBe('48');
  expect(await service.metrics()).toContain('headgate_decisions_total{limiter="all",tier="",outcome="allowed"} 2\n');
});

test('SIGHUP reloads at once, and a bad policy leaves the last good one, in one line', async () => {
  const service = await serve(policyOf('5/hour'));
  const reload = (text) => {
    writeFileSync(service.path, text);
    service.signal('SIGHUP');
  };
  for (const bad of ['', policyOf('5/hor', '    keys: address'), policyOf('9/hour', '    count: failures')])
    reload(bad);
  expect(await remainingOf(service)).toBe('4');
  expect(service.logged(/./).slice(1)).toEqual([
    expect.stringMatching(/Reload failed/),
    expect.stringMatching(/Reload failed.*hor.*keys/),
    expect.stringMatching(/Reload failed.*count: failures/),
  ]);
  expect(await service.metrics()).toMatch(/reloads_total 0\n.*reload_failures_total 3\n.*stale 1\n/s);
  reload(policyOf('9/hour'));
  expect(await remainingOf(service)).toBe('7');
  expect(await service.metrics()).toMatch(/reloads_total 1\n.*reload_failures_total 3\n.*stale 0\n/s);
});

test('metrics count checks and decisions, and a name stays text', async () => {
  const service = await serve(`
    exempt: [{ path: /health }]
    deny: [{ path: /admin }]
    rules: [{ name: 'a"b\\c', limits: 1/hour }, { name: trial, limits: 0/hour, shadow: true }]`);
  for (const path of ['/', '/', '/health', '/admin']) await service.check(`GET ${path}`);
  const { headers, body } = await send(`${service.url}/metrics`);
  expect(headers['content-type']).toMatch(/^text\/plain; version=0.0.4/);
  expect(body.split('\n')).toEqual(
    expect.arrayContaining([
      '# TYPE headgate_checks_total counter',
      ...['allowed', 'refused', 'exempt', 'denied'].map((outcome) => `headgate_checks_total{outcome="${outcome}"} 1`),
      String.raw`headgate_decisions_total{limiter="a\"b\\c",tier="",outcome="limited"} 1`,
      expect.stringMatching(/^headgate_decisions_total{limiter="trial",tier="",outcome="shadow-.*"} 2$/),
      'headgate_degraded{limiter="trial"} 0',
      'headgate_store_up 1',
    ]),
  );
});

test.each([
  ['count', policyOf('5/min', '    count: successes'), /line 2: Rule 'all' has count: successes/],
  ['concurrency', policyOf('5/min', '    tiers: { pro: { algorithm: concurrency, limit: 2 } }'), /a concurrency limit/],
  ['a mistake', policyOf('5/mni'), /mni/],
])('it refuses a policy with %s', async (_name, policy, message) => {
  const { status, stderr } = await headgate(['serve', fileWith(policy), '--port', '0']);
  expect([status, stderr]).toEqual([1, expect.stringMatching(message)]);
});

test('a port that is taken is a clear error', async () => {
  const { url, path } = await serve();
  const { status, stderr } = await headgate(['serve', path, '--port', new URL(url).port]);
  expect([status, stderr]).toEqual([1, expect.stringMatching(/^error: Could not listen: .*another --port\.\n$/)]);
});

test('it starts and limits while its store is down, and logs each outage once', async () => {
  const port = await freePort();
  const strict = '  - { name: pay, match: { path: /pay }, limits: 9/hour, onStoreError: deny }';
  const service = await serve(policyOf('1/hour', strict), ['--store', `redis://127.0.0.1:${port}`, '--timeout', '1s']);
  async function expectOutage(address) {
    const seen = [];
    for (const line of ['GET /pay', 'GET /', 'GET /']) seen.push((await service.check(line, address)).status);
    expect(seen).toEqual([429, 200, 429]);
    expect((await send(`${service.url}/healthz`)).status).toBe(200);
    expect(await service.metrics()).toMatch(/headgate_degraded{limiter="pay"} 1\n.*headgate_store_up 0\n/s);
  }
  await expectOutage('192.0.2.1');
  expect(service.logged(/store is/)).toEqual([expect.stringMatching(/is down.*ECONNREFUSED/)]);

  const redis = await startRedis({ port });
  onTestFinished(redis.stop);
  await expect.poll(() => service.logged(/store is back/)).toHaveLength(1);
  expect(await service.metrics()).toMatch(/headgate_degraded{limiter="pay"} 0\n.*headgate_store_up 1\n/s);
  expect((await service.check('GET /pay', '192.0.2.2')).status).toBe(200);

  await redis.kill();
  await expectOutage('192.0.2.3');
  expect(service.logged(/store is down/)).toHaveLength(2);
});
