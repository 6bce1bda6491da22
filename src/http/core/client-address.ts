import { type AddressKey, addressKey, HeadgateError } from '../../index.ts';
import { checkIpv6Subnet } from '../../limits/address.ts';
import { checkFunction } from './options.ts';
import type { SentRequest } from './policy.ts';
import { forwardedClient, parseTrustProxy } from './proxies.ts';
import type { Awaitable, SharedOptions } from './types.ts';

/** What a framework knows about a request, and where it came from. */
export interface Origin<Args extends unknown[]> {
  /** For a policy. */
  sent(args: Args): SentRequest;
  header(args: Args, name: 'x-forwarded-for' | 'forwarded'): string | null | undefined;
  /** The other end of the socket. */
  peer(args: Args): string | undefined;
  /** The client by the framework's own proxy setting, where it has one. */
  client?(args: Args): string | undefined;
  /** Whether that setting believes any entry, even one that the client wrote. */
  trustsAnyone?(args: Args): boolean;
  /** What to write to trust one proxy. */
  trustAdvice: string;
}

export type AddressFinder<Args extends unknown[]> = (args: Args) => Awaitable<AddressKey>;

const MAX_REMEMBERED_ADDRESSES = 1024;

export function createAddressFinder<Args extends unknown[]>(
  options: SharedOptions<Args>,
  origin: Origin<Args>,
): AddressFinder<Args> {
  return createFinder(options, origin, rememberingAddressKey(options.ipv6Subnet), throwNoAddress);
}

/** Finds the client's whole address, if it has one, since a policy's ranges may be narrower than a key's subnet. */
export function createClientFinder<Args extends unknown[]>(
  options: SharedOptions<Args>,
  origin: Origin<Args>,
): (args: Args) => Awaitable<string | undefined> {
  const keyOf = rememberingAddressKey(undefined);
  return createFinder(
    options,
    origin,
    (text) => keyOf(text) && text,
    () => undefined,
  );
}

/** `read` gives `undefined` for what is no address. */
function createFinder<Args extends unknown[], Found>(
  { address, trustProxy, ipv6Subnet }: SharedOptions<Args>,
  origin: Origin<Args>,
  read: (text: string | undefined) => Found | undefined,
  whenNone: () => Found,
): (args: Args) => Awaitable<Found> {
  checkFunction(address, 'address', "(request) => request.headers.get('cf-connecting-ip')");
  if (ipv6Subnet !== undefined) checkIpv6Subnet(ipv6Subnet, 'INVALID_CONFIG');
  const trust = trustProxy === undefined ? undefined : parseTrustProxy(trustProxy);
  // Whoever turns trust off has thought about proxies.
  let mayWarn = trustProxy !== false && trustProxy !== 0;
  let trustsAnyone: boolean | undefined;
  // The framework's setting is no help where the middleware's own wins over it.
  const advice =
    trust === undefined ? origin.trustAdvice : "its address in trustProxy, as in trustProxy: ['10.0.0.0/8']";

  function clientOf(args: Args, given: string | undefined): string | undefined {
    if (trust === undefined) return given ?? origin.client?.(args);
    const forwardedFor = origin.header(args, 'x-forwarded-for');
    return forwardedFor ? forwardedClient(given ?? origin.peer(args), forwardedFor, trust) : given;
  }

  function warnOfProxies(args: Args, client: string | undefined): void {
    const forwardedFor = origin.header(args, 'x-forwarded-for');
    if (!forwardedFor && !origin.header(args, 'forwarded')) return;
    let problem: string;
    trustsAnyone ??= trust === undefined && address === undefined && origin.trustsAnyone?.(args) === true;
    if (trustsAnyone) {
      problem = 'every X-Forwarded-For entry is trusted, so a client can choose its own address and dodge its limit';
    } else if (client === undefined || !forwardedFor?.includes(client)) {
      problem = 'a forwarding header was not trusted, so if a proxy sent it, all of its clients share one limit';
    } else {
      return;
    }
    mayWarn = false;
    console.warn(`headgate: ${problem}. Behind one proxy that sets X-Forwarded-For, write ${advice}.`);
  }

  function find(args: Args, given?: string): Found {
    const client = clientOf(args, given);
    if (mayWarn) warnOfProxies(args, client);
    // Text that is no address must not buy a fresh count.
    return read(client) ?? read(given) ?? read(origin.peer(args)) ?? whenNone();
  }

  return address === undefined ? find : async (args) => find(args, (await address(...args)) || undefined);
}

/** `addressKey`, but `undefined` for what is no address, and without parsing a busy client's again and again. */
function rememberingAddressKey(ipv6Subnet: number | undefined): (text: string | undefined) => AddressKey | undefined {
  const recent = new Map<string, AddressKey>();
  return (text) => {
    if (!text) return undefined;
    let key = recent.get(text);
    if (key !== undefined) return key;
    try {
      key = addressKey(text, { ipv6Subnet });
    } catch {
      return undefined;
    }
    if (recent.size >= MAX_REMEMBERED_ADDRESSES) recent.clear();
    recent.set(text, key);
    return key;
  };
}

export function throwNoAddress(): never {
  throw new HeadgateError(
    'INVALID_CONFIG',
    'This request has no key and no client address: the runtime gives none, or the connection has closed. ' +
      'Pass key, or address (a function that returns one IP address), or trustProxy if a proxy forwards it.',
  );
}
