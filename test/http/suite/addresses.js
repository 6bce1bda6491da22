import { addressKey, createLimiter } from 'headgate';
import { expect, test, vi } from 'vitest';

const from = (...senders) => senders.map((sender) => ({ 'x-forwarded-for': sender }));

export function addresses({ start, header }) {
  const behindProxy = (options) => start({ limits: '1/hour', ...options }, { behindProxy: true });
  const silenceWarnings = () => vi.spyOn(console, 'warn').mockImplementation(() => {});

  test.each([{ 'x-forwarded-for': '192.0.2.1' }, { forwarded: 'for=192.0.2.1' }])(
    'does not trust %o by default, and says so once',
    async (forged) => {
      const warn = silenceWarnings();
      const app = await start({ limits: '1/hour' });
      await app.get();
      expect(warn).not.toHaveBeenCalled();
      expect(await app.statuses([forged, forged])).toEqual([429, 429]);
      expect(warn.mock.calls).toEqual([[expect.stringMatching(/not trusted.*write .*(proxy|Proxy)/)]]);
    },
  );

  test('advises changing its own trustProxy when that is what trusts nothing', async () => {
    const warn = silenceWarnings();
    await (await start({ limits: '1/hour', trustProxy: ['10.0.0.1'] })).get(...from('192.0.2.1'));
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/not trusted.*write its address in trustProxy/)]]);
  });

  test.each([
    ['one IPv6 subnet', '2001:db8::1', '2001:db8::2', '2001:db8:0:ff::1'],
    ['any port', '192.0.2.1:1000', '192.0.2.1:1001'],
    ['every spelling of IPv4', '192.0.2.1', '::ffff:192.0.2.1', '::FFFF:c000:201', '[::ffff:192.0.2.1]:80'],
    ['every spelling of IPv6', 'fe80::1', '[fe80::1]', '[FE80:0::1]:443', 'fe80::1%eth0'],
    ['whatever the client adds', '192.0.2.1', '198.51.100.1, 192.0.2.1', 'junk,,192.0.2.1'],
  ])('gives one key to %s', async (_what, sender, ...others) => {
    const warn = silenceWarnings();
    const app = await behindProxy();
    expect(await app.statuses(from(sender, ...others))).toEqual([200, ...others.map(() => 429)]);
    expect((await app.get()).status).toBe(200);
    expect(warn).not.toHaveBeenCalled();
  });

  test('gives different clients different keys', async () => {
    const app = await behindProxy();
    const senders = from('::ffff:192.0.2.1', '::ffff:192.0.2.2', '2001:db8::1', '2001:db8:0:100::1');
    expect(await app.statuses(senders)).toEqual([200, 200, 200, 200]);
  });

  test('groups IPv6 by ipv6Subnet', async () => {
    const app = await behindProxy({ ipv6Subnet: 64 });
    expect(await app.statuses(from('2001:db8::1', '2001:db8:0:1::1', '2001:db8::2'))).toEqual([200, 200, 429]);
  });

  test("counts a malformed address against the socket's", async () => {
    const app = await behindProxy();
    const senders = from('unknown', '12345', '010.1.1.1', '192.0.2.256', '192.0.2.1, junk', 'x'.repeat(5000));
    expect(await app.statuses([{}, ...senders])).toEqual([200, ...senders.map(() => 429)]);
  });

  test.each([
    [2, '198.51.100.1, 192.0.2.1, 10.0.0.1', '192.0.2.1'],
    [2, '192.0.2.1', '192.0.2.1'],
    [1, ['198.51.100.1', '192.0.2.1'], '192.0.2.1'],
    [['127.0.0.1', '10.0.0.0/8', 'fd00::/8'], '10.9.9.9, 192.0.2.1, [fd00::1]:80, 10.0.0.1:80', '192.0.2.1'],
    ['::ffff:127.0.0.0/104, 10.0.0.1', '192.0.2.1, 10.0.0.2, 10.0.0.1', '10.0.0.2'],
    [['127.0.0.1', '10.0.0.0/8'], '192.0.2.1, junk, 10.0.0.1', '127.0.0.1'],
    [['10.0.0.0/8'], '192.0.2.1, 10.0.0.1', '127.0.0.1'],
    [false, '192.0.2.1', '127.0.0.1'],
  ])('with trustProxy %j, reads %j as %s', async (trustProxy, forwardedFor, client) => {
    silenceWarnings();
    const limiter = createLimiter({ limits: '1/hour' });
    await (await start({ limiter, trustProxy })).get({ 'x-forwarded-for': forwardedFor });
    expect((await limiter.peek(addressKey(client))).allowed).toBe(false);
  });

  test('takes the address from a function', async () => {
    const app = await start({ limits: '1/hour', address: async (request) => header('x-client')(request) });
    const clients = ['2001:db8::1', '192.0.2.1', '2001:db8::2'].map((client) => ({ 'x-client': client }));
    expect(await app.statuses(clients)).toEqual([200, 200, 429]);
  });
}
