import { expect, test } from 'vitest';
import { headerOf } from '../../../src/replay/logs/index.ts';
import { read, sample, targetsOf } from './support.js';

const AGENT = 'Bot "quoted" \\ café 日本';
const find = (log, target) => log.all.find((request) => request.target === target);

test.each([
  ['nginx-combined', 'combined', 39, [36], 1000],
  ['apache-vhost_combined', 'combined', 39, [36], 1000],
  ['caddy-json', 'Caddy JSON', 38, [], 1],
  ['traefik-json', 'Traefik JSON', 38, [], 1],
  ['haproxy-httplog', 'HAProxy', 38, [23, 36], 1],
])('%s is recognised, and read in order', async (name, format, requests, notHttp, resolutionMs) => {
  const log = await read(sample(name));
  expect(log).toMatchObject({ requests, formats: [{ name: format, requests }], skipped: notHttp.length, resolutionMs });
  expect(log.skippedLines).toMatchObject(notHttp.map((line) => ({ line, reason: 'not an HTTP request' })));
  const times = log.all.map(({ timeMs }) => timeMs);
  expect(times).toEqual(times.toSorted((a, b) => a - b));
  expect([log.firstMs, log.lastMs]).toEqual([times[0], times.at(-1)]);
});

test.each([
  ['apache-vhost_combined', [], []],
  ['caddy-json', ['/bad%zz'], []],
  // HAProxy refuses raw UTF-8.
  ['haproxy-httplog', ['/café'], []],
  // Traefik logs its own spelling of a target.
  [
    'traefik-json',
    ['//api/./items/../items/1', '/say"hi"', '/café', 'http://site.test/absolute?x=1', '/bad%zz'],
    ['/api/items/1', '/say%22hi%22', '/caf%C3%A9', '/absolute?x=1'],
  ],
])('%s has the requests that nginx has', async (name, lacking, instead) => {
  const [nginx, other] = [await read(sample('nginx-combined')), await read(sample(name))];
  expect(targetsOf(other).sort()).toEqual([...targetsOf(nginx).filter((t) => !lacking.includes(t)), ...instead].sort());
  for (const { target, address, method, status, timeMs } of nginx.all) {
    if ([...lacking, '/slow', '/login', '/bad%zz'].includes(target)) continue;
    const same = other.all.find((request) => request.target === target && request.method === method);
    expect(same).toMatchObject({ address, status });
    expect(Math.abs(same.timeMs - timeMs)).toBeLessThanOrEqual(1000);
  }
  expect(other.all.filter(({ target }) => target === '/login')).toMatchObject(
    Array(6).fill({ address: '127.0.0.14', method: 'POST', status: 401 }),
  );
});

test.each(['caddy-json', 'traefik-json', 'haproxy-httplog'])('%s has the slow request where it began', async (name) => {
  expect(targetsOf(await read(sample(name)))[3]).toBe('/slow');
});

test.each(['nginx-combined', 'apache-vhost_combined', 'caddy-json'])('%s gives what the client sent', async (name) => {
  const log = await read(sample(name));
  expect(targetsOf(log)).toEqual(
    expect.arrayContaining(['/say"hi"', '/café', '/caf%C3%A9', '//api/./items/../items/1']),
  );
  expect(find(log, '/ua').userAgent).toBe(AGENT);
  expect(find(log, '/no-ua').userAgent).toBeUndefined();
  expect(headerOf(find(log, '/style.css'), 'referer')).toBe('http://site.test/');
});

test('the summary says which sources a log has', async () => {
  const sourcesOf = async (name) => [...(await read(sample(name))).sources].sort();
  expect(await sourcesOf('traefik-json')).toEqual(['header:host', 'host', 'method', 'path', 'status']);
  expect(await sourcesOf('nginx-combined')).toEqual(expect.arrayContaining(['header:user-agent', 'value:user']));
  expect(await sourcesOf('caddy-json')).toEqual(
    expect.arrayContaining(['header:connection', 'header:x-forwarded-for']),
  );
});

test("a user name keeps its space, and Caddy's redacted header is missing", async () => {
  expect(find(await read(sample('nginx-combined')), '/private').values.get('user')).toBe('ann lee');
  expect(sample('caddy-json').toString()).toContain('"Authorization":["REDACTED"]');
  expect(headerOf(find(await read(sample('caddy-json')), '/private'), 'authorization')).toBeUndefined();
});
