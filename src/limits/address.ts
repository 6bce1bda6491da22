import ipaddr from 'ipaddr.js';
import { HeadgateError, type InputCode } from '../errors.ts';
import { checkCount, checkOptions, kindOnly, MAX_READ_LENGTH } from './check.ts';
import type { AddressKey } from './types.ts';

export type Address = ipaddr.IPv4 | ipaddr.IPv6;

/** What one home or site is usually given, and so can pick addresses from at will. */
const DEFAULT_IPV6_SUBNET = 56;

/** Room for the longest address with its brackets, zone and port. */
const MAX_ADDRESS_LENGTH = 128;

// A symbol, so that no object parsed from a request can pass; a shared one, for the ES module and CommonJS builds.
export const KEY_TEXT: unique symbol = Symbol.for('headgate.address');

class ParsedAddressKey implements AddressKey {
  readonly kind = 'headgate.address';
  readonly address: string;
  /** Made once, so that a key which is used again is not joined and hashed again. */
  readonly [KEY_TEXT]: string;

  constructor(address: string) {
    this.address = address;
    this[KEY_TEXT] = `@${address}`;
  }

  /** Else a key built in a template would be the same for every client. */
  toString(): string {
    return this.address;
  }
}

// Four decimal parts only. ipaddr.js alone would read '010.1.1.1' as 8.1.1.1, and '12345' as an address.
const OCTET = String.raw`(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`;
const DOTTED = String.raw`${OCTET}(?:\.${OCTET}){3}`;
const PORT = String.raw`(?::\d{1,5})?`;
/** IPv4 as sockets and proxies give it, which needs no parser. */
const USUAL_IPV4 = new RegExp(`^(?:::ffff:)?(${DOTTED})${PORT}$`);
const BRACKETED = new RegExp(String.raw`^\[(.*)\]${PORT}$`);
const DOTTED_END = new RegExp(`(?<=:)${DOTTED}$`);
const ZONE = /%[\w.~-]+$/;
const IPV6_GROUPS = /^(?:[\da-f]{0,4}:){2,8}[\da-f]{0,4}$/i;
const CIDR = /^([^/]+)(?:\/(\d{1,3}))?$/;
const IPV4_MAPPED_PREFIX_BITS = 96;

/**
 * A client's IP address as a key. Every spelling of an address is one key, and no string can equal it.
 * IPv6 addresses count by subnet, a /56 unless `ipv6Subnet` says otherwise.
 */
export function addressKey(
  ip: string,
  options?: {
    /** IPv6 addresses count by subnets of this many bits. Default: 56. */
    ipv6Subnet?: number | undefined;
  },
): AddressKey {
  if (options !== undefined) checkOptions(options, ['ipv6Subnet'], 'addressKey', 'INVALID_ARGUMENT');
  const { ipv6Subnet = DEFAULT_IPV6_SUBNET } = options ?? {};
  checkIpv6Subnet(ipv6Subnet, 'INVALID_ARGUMENT');

  const isReadable = typeof ip === 'string' && ip.length <= MAX_ADDRESS_LENGTH;
  const address = isReadable ? (USUAL_IPV4.exec(ip)?.[1] ?? spell(ip, ipv6Subnet)) : undefined;
  if (address === undefined) {
    const got = typeof ip === 'string' && ip !== '' ? 'other text' : kindOnly(ip);
    throw new HeadgateError(
      'INVALID_ARGUMENT',
      `addressKey takes one IP address, such as a socket's remoteAddress, but got ${got}.`,
    );
  }
  return Object.freeze(new ParsedAddressKey(address));
}

export function checkIpv6Subnet(bits: unknown, code: InputCode): number {
  return checkCount(bits, 'ipv6Subnet', code, 1, 128);
}

export function isAddressKey(value: unknown): value is ParsedAddressKey {
  return typeof value === 'object' && value !== null && KEY_TEXT in value;
}

function spell(ip: string, ipv6Subnet: number): string | undefined {
  const address = parseAddress(ip);
  if (!(address instanceof ipaddr.IPv6)) return address?.toString();
  const subnet = address.parts.map((group, index) => {
    const hostBits = Math.min(16, Math.max(0, (index + 1) * 16 - ipv6Subnet));
    return (group >> hostBits) << hostBits;
  });
  return `${new ipaddr.IPv6(subnet).toRFC5952String()}/${ipv6Subnet}`;
}

/** The address in `text`, without its port, brackets or zone. An IPv4-mapped address is IPv4. */
export function parseAddress(text: string): Address | undefined {
  if (text.length > MAX_ADDRESS_LENGTH) return undefined;
  const trimmed = text.trim();
  const bare = BRACKETED.exec(trimmed)?.[1] ?? trimmed;
  const dotted = USUAL_IPV4.exec(bare)?.[1];
  if (dotted) return new ipaddr.IPv4(octetsOf(dotted));

  // ipaddr.js is as lax about a dotted end as about IPv4, so it is given groups only.
  const groups = bare.replace(ZONE, '').replace(DOTTED_END, (end) => {
    const [a, b, c, d] = octetsOf(end);
    return `${(a * 256 + b).toString(16)}:${(c * 256 + d).toString(16)}`;
  });
  if (!IPV6_GROUPS.test(groups) || !ipaddr.IPv6.isValid(groups)) return undefined;
  const address = ipaddr.IPv6.parse(groups);
  return address.isIPv4MappedAddress() ? address.toIPv4Address() : address;
}

/** A CIDR range, or one address as the range of itself alone. */
export function parseCidr(text: string): [base: Address, bits: number] | undefined {
  const [, host = '', prefix] = (text.length <= MAX_READ_LENGTH && CIDR.exec(text.trim())) || [];
  const base = parseAddress(host);
  if (base === undefined) return undefined;
  const maxBits = base.kind() === 'ipv4' ? 32 : 128;
  const isMapped = maxBits === 32 && host.includes(':');
  const bits = prefix === undefined ? maxBits : Number(prefix) - (isMapped ? IPV4_MAPPED_PREFIX_BITS : 0);
  return bits >= 0 && bits <= maxBits ? [base, bits] : undefined;
}

function octetsOf(dotted: string): number[] {
  return dotted.split('.').map(Number);
}
