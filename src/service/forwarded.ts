// The client's request, as a proxy describes it.
import type { IncomingMessage } from 'node:http';
import { isIPv4 } from 'node:net';
import { headerOf } from '../http/core/node-request.ts';
import type { PolicyRequest } from '../http/core/policy.ts';
import { forwardedClient, type Trust } from '../http/core/proxies.ts';
import { pointOf } from '../limits/ranges.ts';

export interface Forwarding {
  /** Which senders in X-Forwarded-For are proxies. */
  readonly trust: Trust;
  /** For each `value:NAME`, its header's name in lower case. */
  readonly valueHeaders: ReadonlyMap<string, string>;
}

/** A proxy that adds its header, and does not replace the client's, puts its own last. */
export function lastHeader(request: IncomingMessage, name: string): string | undefined {
  const joined = request.headers[name] as string | undefined;
  if (!joined?.includes(',')) return joined;
  const value = headerOf(request, name);
  return typeof value === 'object' ? value.at(-1) : value;
}

export class ForwardedRequest implements PolicyRequest {
  readonly method: string;
  readonly target: string;
  readonly host: string | undefined;
  readonly #request: IncomingMessage;
  readonly #forwarding: Forwarding;
  #address: string | undefined;

  constructor(request: IncomingMessage, forwarding: Forwarding, method: string, target: string, host?: string) {
    this.#request = request;
    this.#forwarding = forwarding;
    this.method = method;
    this.target = target;
    this.host = host;
  }

  get address(): string | undefined {
    this.#address ??= this.#findAddress();
    return this.#address;
  }

  /** Text that is no address counts as the proxy's own, so it buys no fresh count. */
  #findAddress(): string | undefined {
    const peer = this.#request.socket.remoteAddress;
    const forwardedFor = this.#request.headers['x-forwarded-for'] as string | undefined;
    const client = forwardedFor && forwardedClient(peer, forwardedFor, this.#forwarding.trust);
    return client && (isIPv4(client) || pointOf(client) !== undefined) ? client : peer;
  }

  header(name: string): string | readonly string[] | undefined {
    // The check's own Host may name the service.
    return name === 'host' ? this.host : headerOf(this.#request, name);
  }

  /** Like any other source, a value that is sent twice is missing. */
  value(name: string): string | undefined {
    const header = this.#forwarding.valueHeaders.get(name);
    const value = header === undefined ? undefined : this.header(header);
    return typeof value === 'string' ? value : undefined;
  }
}
