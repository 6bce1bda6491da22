import { isIP } from 'node:net';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { addressKey, parseAddress } from '../../src/limits/address.ts';
import { keyText } from '../../src/limits/key.ts';
import { attempt, messageOf, SEEDED } from './support.js';

test.each([
  ['192.0.2.1', ['192.0.2.1', '192.0.2.1:1000', ' 192.0.2.1 ', '::ffff:192.0.2.1', '::FFFF:c000:201']],
  ['192.0.2.2', ['[::ffff:192.0.2.2]:443', '0:0:0:0:0:ffff:192.0.2.2']],
  ['2001:db8::/56', ['2001:db8::1', '2001:DB8:0:ff::2', '[2001:db8::1]', '[2001:db8::1]:80', '2001:0db8:0:0:0:0:0:1']],
  ['2001:db8:0:100::/56', ['2001:db8:0:100::', '2001:db8:0:1ff:ffff::1.2.3.4']],
  ['fe80::/56', ['fe80::1%eth0', '[fe80::1%25en0.5]:80', 'fe80::1%br-1a']],
  ['::/56', ['::', '::1', '::192.0.2.1']],
])('%s is the key of all its spellings', (address, spellings) => {
  for (const spelling of spellings) expect(addressKey(spelling).address, spelling).toBe(address);
});

test.each([
  [1, '::/1'],
  [32, '2001:db8::/32'],
  [61, '2001:db8:aaaa:bbb8::/61'],
  [64, '2001:db8:aaaa:bbbb::/64'],
  [128, '2001:db8:aaaa:bbbb::ffff/128'],
])('ipv6Subnet %d gives %s, and leaves IPv4 whole', (ipv6Subnet, address) => {
  expect(addressKey('2001:db8:aaaa:bbbb::ffff', { ipv6Subnet }).address).toBe(address);
  expect(addressKey('::ffff:c000:201', { ipv6Subnet }).address).toBe('192.0.2.1');
});

test.each([
  '010.1.1.1',
  '0x7f.0.0.1',
  '127.1',
  '12345',
  '256.1.1.1',
  '192.0.2.1.',
  '192.0.2.1:',
  '192.0.2.1%eth0',
  '192.0.2.1, 192.0.2.2',
  '192.0.2.0/24',
  '::ffff:010.1.1.1',
  '::ffff:0x7f.0.0.1',
  '1::2::3',
  '1:2:3:4:5:6:7',
  '00001::',
  '[::1',
  'unknown',
  'example.com',
])('%j is not an address, and is not quoted', (text) => {
  expect(parseAddress(text)).toBeUndefined();
  expect(messageOf(() => addressKey(text), 'INVALID_ARGUMENT')).not.toContain(text);
});

test.each([[undefined], [''], [3_221_225_985], [['192.0.2.1']]])('%j is not an address', (value) => {
  expect(messageOf(() => addressKey(value), 'INVALID_ARGUMENT')).toContain('one IP address');
});

test.each([{ ipv6Subnet: 0 }, { ipv6Subnet: 129 }, { ipv6Subnet: '64' }, { ipv6subnet: 64 }, 64])(
  'the options %j are an error, for an IPv4 address too',
  (options) => {
    expect(messageOf(() => addressKey('192.0.2.1', options), 'INVALID_ARGUMENT')).toContain('ipv6Subnet');
  },
);

test('an address key is frozen, and another copy of the package knows it', async () => {
  vi.resetModules();
  const copy = await import('../../src/limits/address.ts');
  expect(copy.addressKey).not.toBe(addressKey);
  expect(keyText(copy.addressKey('192.0.2.1'))).toBe('@192.0.2.1');
  expect(Object.isFrozen(addressKey('192.0.2.1'))).toBe(true);
});

test('of texts with no port, brackets or zone, it accepts the same ones as Node', () => {
  const groups = fc.array(fc.constantFrom('', '', '0', 'a', 'ffff', '12345', '1.2.3.4', '01.2.3.4'), { maxLength: 10 });
  const nearAddress = groups.map((parts) => parts.join(':')).filter((text) => !/1\.2\.3\.4:\d+$/.test(text));
  fc.assert(
    fc.property(fc.oneof(fc.ipV4(), fc.ipV4Extended(), fc.ipV6(), nearAddress), (text) => {
      expect(parseAddress(text) !== undefined).toBe(isIP(text) !== 0);
    }),
    { ...SEEDED, numRuns: 5000 },
  );
});

test('any text gives a key or a HeadgateError, as parseAddress foretells', () => {
  const unit = fc.constantFrom(...':.[]%0f ', '::', '::ffff:', '1.2.3.4');
  fc.assert(
    fc.property(fc.oneof(fc.string({ unit, maxLength: 5 }), fc.string({ unit: 'binary' })), (text) => {
      expect('value' in attempt(() => addressKey(text))).toBe(parseAddress(text) !== undefined);
    }),
    SEEDED,
  );
});

test('in a template it is its address, so that clients do not share one key', () => {
  expect(`${addressKey('::ffff:192.0.2.1')} ${addressKey('2001:db8::1')}`).toBe('192.0.2.1 2001:db8::/56');
});
