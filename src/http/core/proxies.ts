import { type Address, parseAddress } from '../../limits/address.ts';
import { checkCount, describe } from '../../limits/check.ts';
import { configError } from './options.ts';

/** Whether the sender at `address`, which is `hop` steps away from this server's own peer, is a trusted proxy. */
export type Trust = (address: string | undefined, hop: number) => boolean;

const MAX_HOPS = 100;
const IPV4_MAPPED_PREFIX_BITS = 96;

export function parseTrustProxy(trustProxy: unknown): Trust {
  if (trustProxy === false) return () => false;
  if (typeof trustProxy === 'number') {
    const hops = checkCount(trustProxy, 'trustProxy', 'INVALID_CONFIG', 0, MAX_HOPS);
    return (_address, hop) => hop < hops;
  }
  const list = typeof trustProxy === 'string' ? trustProxy.split(',') : trustProxy;
  const ranges = (Array.isArray(list) ? list : [list]).map(parseRange);
  return (text) => {
    const address = text === undefined ? undefined : parseAddress(text);
    return ranges.some(([base, bits]) => address?.kind() === base.kind() && address.match(base, bits));
  };
}

function parseRange(cidr: unknown): [base: Address, bits: number] {
  const [, host = '', prefix] = (typeof cidr === 'string' && /^([^/]+)(?:\/(\d{1,3}))?$/.exec(cidr.trim())) || [];
  const base = parseAddress(host);
  if (base) {
    const maxBits = base.kind() === 'ipv4' ? 32 : 128;
    const isMapped = maxBits === 32 && host.includes(':');
    const bits = prefix === undefined ? maxBits : Number(prefix) - (isMapped ? IPV4_MAPPED_PREFIX_BITS : 0);
    if (bits >= 0 && bits <= maxBits) return [base, bits];
  }
  throw configError(
    `trustProxy must be the number of proxies in front of this server, or their addresses, but has ${describe(cidr)}. ` +
      "Write trustProxy: 1, or trustProxy: ['10.0.0.0/8', '::1'].",
  );
}

/**
 * The nearest sender that is not a trusted proxy. Each proxy appends its peer, so what lies further left is forgeable.
 */
export function forwardedClient(peer: string | undefined, forwardedFor: string, trust: Trust): string | undefined {
  const senders = forwardedFor.split(',');
  let client = peer;
  for (let hop = 0; senders.length > 0 && trust(client, hop); hop++) client = senders.pop()?.trim();
  return client;
}
