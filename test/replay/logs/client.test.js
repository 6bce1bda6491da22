import { expect, test } from 'vitest';
import { lineAt, read, readOne } from './support.js';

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
