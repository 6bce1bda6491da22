// Notices a middleware that is made anew for each request, and so starts each request's count from nothing.
import type { Entry, Permit } from '../../index.ts';
import { keyText } from '../../limits/key.ts';
import { monotonicMs } from '../../runtime.ts';
import { warnOnce } from '../../warn.ts';

const MAX_SITES = 100;
const MAX_KEYS_PER_SITE = 200;

/** How often one key must meet a new middleware that was made for its request: once more than the limit, within these. */
const FEWEST_REPEATS = 3;
const MOST_REPEATS = 10;
/** The same, for one that was made some time before its request, as in a suite that builds an app for each test. */
const DOUBTFUL_REPEATS = 50;

const ADVICE =
  'a rate limit middleware seems to be made for each request, so every request starts a new count and nothing is ' +
  'limited. Make it once, outside the handler: const limit = rateLimit(options), or withRateLimit(handler, options). ' +
  'For limits that differ by request, write limits: (request) => ...';

/** The code that makes a middleware, known by its stack. */
interface Site {
  /** Set once a middleware from here has had a second request, as those made at start-up or kept in a cache do. */
  isReused: boolean;
  readonly clients: Map<string, Client>;
}

interface Client {
  repeats: number;
  /** The use at which its last repeat was counted. */
  lastUse: number;
  /** Until then a store that is shared would surely still show the client's last charge. */
  chargedUntilMs: number;
}

const sites = new Map<string, Site>();
/** How many middlewares have had their first request. It serves as a clock, which no runtime or test can stop. */
let usedSoFar = 0;

/** Watches the first two requests of one middleware. */
export class RemakingWatch {
  readonly #hasNewStore: boolean;
  readonly #mayRefund: boolean;
  readonly #madeAtUse = usedSoFar;
  #ownUse = 0;
  // Its stack is only put into words if a request comes.
  #maker: Error | undefined = new Error();
  #site: Site | undefined;
  #isSameTurn = true;
  #wasMadeForRequest = false;

  /** `hasNewStore` is whether the middleware made a store for itself. One that it was given may be new as well. */
  constructor(hasNewStore: boolean, mayRefund: boolean) {
    this.#mayRefund = mayRefund;
    this.#hasNewStore = hasNewStore;
    void Promise.resolve().then(() => {
      this.#isSameTurn = false;
    });
  }

  /** To be called as a request arrives. Says whether it is the first; after the second there is no need to call it. */
  noteRequest(): boolean {
    if (this.#maker === undefined) {
      if (this.#site) this.#site.isReused = true;
      this.#site?.clients.clear();
      return false;
    }
    this.#wasMadeForRequest = this.#isSameTurn;
    this.#ownUse = ++usedSoFar;
    const isFromStartUp = !this.#isSameTurn && this.#madeAtUse === 0;
    if (!isFromStartUp) this.#site = entryOf(sites, String(this.#maker.stack), MAX_SITES, newSite);
    this.#maker = undefined;
    return true;
  }

  noteFirstDecision({ limiter, key }: Entry, permit: Permit): void {
    const site = this.#site;
    if (site === undefined || site.isReused || !permit.allowed || permit.limit === Infinity) return;
    const client = entryOf(site.clients, `${limiter.name} ${keyText(key)}`, MAX_KEYS_PER_SITE, newClient);
    // Middlewares that were made together, before any of them was used, do not replace one another.
    if (this.#madeAtUse < client.lastUse) return;
    client.lastUse = this.#ownUse;
    const nowMs = monotonicMs();
    const isAllLeft = permit.granted > 0 && permit.remaining + permit.granted >= permit.limit && !permit.degraded;
    const hasForgotten = this.#hasNewStore || (isAllLeft && nowMs < client.chargedUntilMs);
    client.repeats = hasForgotten ? client.repeats + 1 : 1;
    const keepsCharge = !this.#mayRefund && permit.limits.every(({ perMs }) => perMs > 0);
    // Half, since a sliding window lets go of a charge bit by bit.
    client.chargedUntilMs = keepsCharge ? nowMs + permit.resetAfterMs / 2 : 0;

    const enough = Math.min(Math.max(permit.limit + 1, FEWEST_REPEATS), MOST_REPEATS);
    if (client.repeats >= (this.#wasMadeForRequest ? enough : DOUBTFUL_REPEATS)) warnOnce('remade middleware', ADVICE);
  }
}

const newSite = (): Site => ({ isReused: false, clients: new Map() });
const newClient = (): Client => ({ repeats: 0, lastUse: 0, chargedUntilMs: 0 });

function entryOf<Value>(map: Map<string, Value>, key: string, maxSize: number, create: () => Value): Value {
  let value = map.get(key);
  if (value === undefined) {
    if (map.size >= maxSize) map.delete(map.keys().next().value as string);
    value = create();
    map.set(key, value);
  }
  return value;
}
