import { expect, test } from 'vitest';
import { filesOf, lineAt, read, readOne, readPaths } from './support.js';

const FORWARDED = '203.0.113.9, 198.51.100.1, 10.0.0.2';
const main = (forwardedFor, peer = '10.0.0.1') => `${lineAt(0, '/', peer)} "${forwardedFor}"`;
const envoy = (forwardedFor) =>
  `[2026-03-01T12:00:00.000Z] "GET / HTTP/1.1" 200 - 0 2 1 1 "${forwardedFor}" "curl/8" "7c1e" "shop.test" "-"`;
const caddy = JSON.stringify({
  ts: 1772366400.5,
  logger: 'http.log.access',
  request: {
    remote_ip: '10.0.0.1',
    client_ip: '198.51.100.1',
    uri: '/',
    headers: { 'X-Forwarded-For': ['203.0.113.9', '198.51.100.1, 10.0.0.2'] },
  },
});
const traefik = JSON.stringify({
  StartUTC: '2026-03-01T12:00:00Z',
  ClientAddr: '10.0.0.1:5000',
  ClientHost: FORWARDED,
  RequestPath: '/',
});

test.each([
  ['no trust', main(FORWARDED), undefined, '10.0.0.1'],
  ['no hops', main(FORWARDED), '0', '10.0.0.1'],
  ['one hop', main(FORWARDED), '1', '10.0.0.2'],
  ['two hops', main(FORWARDED), 2, '198.51.100.1'],
  ['ranges', main(FORWARDED), '10.0.0.0/8,::1', '198.51.100.1'],
  ['a peer that is not trusted', main(FORWARDED, '192.0.2.1'), ['10.0.0.0/8'], '192.0.2.1'],
  ['an entry that is no address', main('unknown, 10.0.0.2'), 2, '10.0.0.1'],
  ['no header', main('-'), 1, '10.0.0.1'],
  ['an entry with a port', `${lineAt(0)} xff="[2001:db8::1]:5000"`, 1, '2001:db8::1'],
  ['a Unix socket', main(FORWARDED, 'unix:'), undefined, '10.0.0.2'],
  ['the header in place of the address', lineAt(0, '/', FORWARDED), undefined, '10.0.0.2'],
  ['that, and ranges', lineAt(0, '/', FORWARDED), '10.0.0.0/8', '198.51.100.1'],
  ['Envoy', envoy(FORWARDED), undefined, '10.0.0.2'],
  ['Envoy and one hop', envoy(FORWARDED), 1, '10.0.0.2'],
  ['Envoy and two hops', envoy(FORWARDED), 2, '198.51.100.1'],
  ['Envoy and ranges', envoy(FORWARDED), '10.0.0.0/8', '198.51.100.1'],
  ["Caddy's own finding", caddy, undefined, '198.51.100.1'],
  ["Caddy's peer and one hop", caddy, 1, '10.0.0.2'],
  ["Caddy's peer and ranges", caddy, '10.0.0.0/8', '198.51.100.1'],
  ['Traefik', traefik, undefined, '10.0.0.2'],
  ['Traefik and ranges', traefik, '10.0.0.0/8', '198.51.100.1'],
  ["Traefik's peer, not trusted", traefik, '172.16.0.0/12', '10.0.0.1'],
])('the client, with %s', async (_, line, trustProxy, address) => {
  expect(await readOne(line, { trustProxy })).toMatchObject({ address });
});

test("Envoy's log with no X-Forwarded-For is an error that says how to get one", async () => {
  await expect(read([envoy('-')])).rejects.toThrow(/no client address.*use_remote_address/s);
});

test('--trust-proxy warns when the log has no X-Forwarded-For', async () => {
  expect((await read([lineAt(0)], { trustProxy: 1 })).warnings).toEqual([expect.stringContaining('changed nothing')]);
  expect((await read([main(FORWARDED)], { trustProxy: 1 })).warnings).toEqual([]);
});

test.each(['2001:db8::1', '2600:1f18:1:2:3:4:5:6', '2a02:5::1f', '::1', '64:ff9b::c000:201'])(
  'X-Forwarded-For is found when it ends in %s',
  async (address) => {
    const haproxy = `10.0.0.1:5000 [01/Mar/2026:12:00:00.000] in app/a 0/0/0/1/1 200 2 - - ---- 1/1/0/0/0 0/0 {${address}} "GET / HTTP/1.1"`;
    const { all } = await read([main(address), main(`192.0.2.9, ${address}`), haproxy], { trustProxy: 1 });
    expect(all.map((request) => request.address)).toEqual([address, address, address]);
  },
);

test.each(['10.0.0.9:8080', '[2001:db8::9]:8080'])('the upstream %s is not X-Forwarded-For', async (upstream) => {
  expect(await readOne(`${main(upstream)} "192.0.2.9"`, { trustProxy: 1 })).toMatchObject({ address: '192.0.2.9' });
});

test('a list with no quotes is one field', async () => {
  const fields = ['x-forwarded-for=1', 'value:plan=2'];
  const numbered = await readOne(`${lineAt(0)} ${FORWARDED} pro`, { trustProxy: 2, fields });
  expect([numbered.address, numbered.values.get('plan')]).toEqual(['198.51.100.1', 'pro']);
  const named = await readOne(`${lineAt(0)} rt=0.1, xff=${FORWARDED} host=shop.test`, { trustProxy: 2 });
  expect(named).toMatchObject({ address: '198.51.100.1', host: 'shop.test' });
});

test('no other field stands in for a named one that is empty', async () => {
  const fields = ['x-forwarded-for=2', 'host=4'];
  const request = await readOne(`${main('10.0.0.7')} "-" host=web1 "-"`, { trustProxy: 1, fields });
  expect(request).toMatchObject({ address: '10.0.0.1', host: undefined });
});

test('--trust-proxy warns of the files that lack X-Forwarded-For, where others have it', async () => {
  const paths = filesOf([[main('-'), main(FORWARDED)], [lineAt(1)], [lineAt(2)], []]);
  expect((await readPaths(paths, { trustProxy: 1 })).warnings).toEqual([
    expect.stringContaining(`No X-Forwarded-For was found in ${paths[1]} and 1 more,`),
  ]);
  expect((await readPaths(paths)).warnings).toEqual([]);
});
