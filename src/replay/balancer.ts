// Notices a log whose addresses are those of a load balancer, not of its clients.

import { ownCopy } from '../limits/text.ts';

/** Private, loopback, link-local and carrier ranges. A pattern, since it is tried on every request. */
const PRIVATE =
  /^(?:::ffff:)?(?:10|127|192\.168|169\.254|172\.(?:1[6-9]|2\d|3[01])|100\.(?:6[4-9]|[7-9]\d|1[01]\d|12[0-7]))\.|^(?:::1$|f[cd]\w\w:|fe[89ab]\w:)/i;

const MAX_ADDRESSES = 10_000;
const FEW_ADDRESSES = 10;
const NEARLY_ALL = 0.9;
const MIN_REQUESTS = 10;

export interface Balancer {
  /** The busiest first. */
  readonly addresses: readonly string[];
  readonly share: number;
}

export class BalancerWatch {
  #requests = 0;
  readonly #counts = new Map<string, { requests: number }>();

  add(address: string): void {
    this.#requests++;
    if (!PRIVATE.test(address)) return;
    const count = this.#counts.get(address);
    if (count !== undefined) count.requests++;
    else if (this.#counts.size < MAX_ADDRESSES) this.#counts.set(ownCopy(address), { requests: 1 });
  }

  /** The few private addresses that nearly all requests came from, if there are such. */
  find(): Balancer | undefined {
    if (this.#requests < MIN_REQUESTS) return undefined;
    const busiest = [...this.#counts].sort(([, a], [, b]) => b.requests - a.requests).slice(0, FEW_ADDRESSES);
    const share = busiest.reduce((sum, [, { requests }]) => sum + requests, 0) / this.#requests;
    return share < NEARLY_ALL ? undefined : { addresses: busiest.map(([address]) => address), share };
  }
}
