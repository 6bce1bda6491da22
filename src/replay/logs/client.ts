import { isIPv4 } from 'node:net';
import { forwardedClient, type Trust } from '../../http/core/proxies.ts';
import { parseAddress } from '../../limits/address.ts';
import { Cache } from '../../limits/cache.ts';
import { ownCopy } from '../../limits/text.ts';
import { type Entry, present } from './entry.ts';
import { BAD_ADDRESS, NO_ADDRESS, type Skip } from './reasons.ts';

const MAX_CACHED_ADDRESSES = 50_000;

const spellings = new Cache<string>(MAX_CACHED_ADDRESSES);

/** The IP address in `text`, without its port or brackets. */
export function addressIn(text: string | undefined): string | undefined {
  if (text === undefined || isIPv4(text)) return text;
  // An IPv4 address with a port is seldom seen twice, and would only crowd the cache.
  const colon = text.indexOf(':');
  if (colon < 0 || colon === text.lastIndexOf(':')) return parseAddress(text)?.toString();
  const known = spellings.get(text);
  if (known !== undefined) return known;
  const address = parseAddress(text)?.toString();
  return address && spellings.set(ownCopy(text), address);
}

/** For servers that put a port after every address, even IPv6 with no brackets. */
export function withoutPort(text: string): string {
  const colon = text.lastIndexOf(':');
  return colon < 0 ? text : text.slice(0, colon);
}

/** The client of a request, as the middleware would have found it with the same `trustProxy`. */
export function clientOf(entry: Entry, trust: Trust | undefined): string | Skip {
  // Some formats have X-Forwarded-For in the place of the address.
  if (entry.address.includes(',')) entry.forwardedFor ??= entry.address;
  const { forwardedFor } = entry;
  const logged = addressIn(entry.address);
  let client = logged;
  if (forwardedFor !== undefined && (trust !== undefined || logged === undefined)) {
    // The server's own finding stands, unless the user says whom to trust.
    const peer = trust === undefined ? undefined : (addressIn(entry.peer) ?? logged);
    // With no peer to go by, the last entry is the nearest sender that is known.
    const trusts: Trust = (address, hop) => (hop === 0 && peer === undefined) || trust?.(address, hop) === true;
    // Text that is no address must not buy a fresh count.
    client = addressIn(forwardedClient(peer, forwardedFor, trusts)) ?? peer;
  }
  return client ?? addressIn(entry.peer) ?? (present(entry.address) || forwardedFor ? BAD_ADDRESS : NO_ADDRESS);
}
