import { checkCount, describe } from '../../limits/check.ts';
import { parseRange, type Range, RangeSet } from '../../limits/ranges.ts';
import { configError } from './options.ts';

/** Whether the sender at `address`, which is `hop` steps away from this server's own peer, is a trusted proxy. */
export type Trust = (address: string | undefined, hop: number) => boolean;

const MAX_HOPS = 100;
/** Several times the ranges that the largest clouds publish. */
const MAX_RANGES = 100_000;
const MAX_TEXT_LENGTH = 50 * MAX_RANGES;

export function parseTrustProxy(trustProxy: unknown): Trust {
  if (trustProxy === false) return () => false;
  if (typeof trustProxy === 'number') {
    const hops = checkCount(trustProxy, 'trustProxy', 'INVALID_CONFIG', 0, MAX_HOPS);
    return (_address, hop) => hop < hops;
  }
  const isText = typeof trustProxy === 'string' && trustProxy.length <= MAX_TEXT_LENGTH;
  const given = isText ? trustProxy.split(',', MAX_RANGES + 1) : trustProxy;
  const list: unknown[] = Array.isArray(given) ? given : [given];
  if (list.length > MAX_RANGES) {
    throw configError("trustProxy may list at most 100,000 addresses. Write them as ranges, such as '10.0.0.0/8'.");
  }
  const ranges = new RangeSet(list.map(checkRange));
  return (address) => ranges.hasAddress(address);
}

function checkRange(cidr: unknown): Range {
  const range = typeof cidr === 'string' ? parseRange(cidr) : undefined;
  if (range) return range;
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
