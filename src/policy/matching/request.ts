// What a policy reads of one request. Each part is worked out when it is first needed, and once.
import { throwNoAddress } from '../../http/core/client-address.ts';
import type { PolicyRequest } from '../../http/core/policy.ts';
import { type AddressKey, addressKey } from '../../index.ts';
import { Cache } from '../../limits/cache.ts';
import { type Point, pointOf } from '../../limits/ranges.ts';
import { ownCopy } from '../../limits/text.ts';
import { decodeOnce, fromBytes, type Path, readPath } from './path.ts';

interface Client {
  readonly key: AddressKey;
  point: Point | undefined;
}

const MAX_REMEMBERED_CLIENTS = 2048;

/** Saves parsing a busy client's address again and again. */
export class Clients {
  readonly #recent = new Cache<Client>(MAX_REMEMBERED_CLIENTS);
  readonly #options: { ipv6Subnet: number } | undefined;

  constructor(ipv6Subnet: number | undefined) {
    this.#options = ipv6Subnet === undefined ? undefined : { ipv6Subnet };
  }

  at(address: string | undefined): Client {
    if (!address) return throwNoAddress();
    const known = this.#recent.get(address);
    if (known !== undefined) return known;
    const text = ownCopy(address);
    return this.#recent.set(text, { key: addressKey(text, this.#options), point: undefined });
  }
}

const PORT = /:\d*$/;
const PLAIN_HOST = /^(?:[\w.-]*|\[[\da-f:.]+\])$/;

/** Without its port, its closing dot or its capitals. */
export function bareHost(host: string): string {
  const name = host.trim().toLowerCase().replace(PORT, '');
  return name.endsWith('.') ? name.slice(0, -1) : name;
}

type HeaderValue = ReturnType<PolicyRequest['header']>;

export class RequestView {
  readonly #request: PolicyRequest;
  readonly #clients: Clients;
  #method: string | undefined;
  #path: Path | undefined;
  #host: string | undefined;
  #isHostDoubtful: boolean | undefined;
  #client: Client | undefined;
  #headers: Map<string, HeaderValue> | undefined;
  #query: URLSearchParams | undefined;
  #cookies: Map<string, string> | undefined;

  constructor(request: PolicyRequest, clients: Clients) {
    this.#request = request;
    this.#clients = clients;
  }

  get method(): string {
    this.#method ??= this.#request.method.toUpperCase();
    return this.#method;
  }

  get path(): Path {
    this.#path ??= readPath(this.#request.target);
    return this.#path;
  }

  /** Empty if there is none. */
  get host(): string {
    this.#host ??= bareHost(this.#request.host ?? '');
    return this.#host;
  }

  /** Servers cut `a.example:x` and `x@a.example` down to a name, each in its own way. */
  get isHostDoubtful(): boolean {
    this.#isHostDoubtful ??= !PLAIN_HOST.test(this.host);
    return this.#isHostDoubtful;
  }

  get addressKey(): AddressKey {
    this.#client ??= this.#clients.at(this.#request.address);
    return this.#client.key;
  }

  get point(): Point {
    this.#client ??= this.#clients.at(this.#request.address);
    this.#client.point ??= pointOf(this.#request.address as string) as Point;
    return this.#client.point;
  }

  /** A list only if it was sent twice. */
  header(name: string): HeaderValue {
    this.#headers ??= new Map();
    if (this.#headers.has(name)) return this.#headers.get(name);
    const sent = this.#request.header(name);
    const value = typeof sent === 'object' && sent.length < 2 ? sent[0] : sent;
    this.#headers.set(name, value);
    return value;
  }

  /** Nothing if it was sent twice. */
  query(name: string): string | undefined {
    this.#query ??= new URLSearchParams(fromBytes(/^[^?#]*(\?[^#]*)/.exec(this.#request.target)?.[1] ?? ''));
    const values = this.#query.getAll(name);
    return values.length === 1 ? values[0] : undefined;
  }

  /** Empty if it was sent twice. */
  cookie(name: string): string | undefined {
    this.#cookies ??= readCookies([this.header('cookie') ?? ''].flat().join(';'));
    const value = this.#cookies.get(name);
    return value && decodeOnce(/^".*"$/.test(value) ? value.slice(1, -1) : value);
  }
}

function readCookies(header: string): Map<string, string> {
  const cookies = new Map<string, string>();
  for (const pair of header.split(';')) {
    const at = pair.indexOf('=');
    if (at < 0) continue;
    const name = pair.slice(0, at).trim();
    cookies.set(name, cookies.has(name) ? '' : pair.slice(at + 1).trim());
  }
  return cookies;
}
