// Which gate decides a Fastify route's requests, under what name, and in which hook.
import type { FastifyInstance, FastifyReply, FastifyRequest, RouteOptions } from 'fastify';
import { checkChoice, checkOptions, isRecord } from '../limits/check.ts';
import { warnOnce } from '../warn.ts';
import type { Origin } from './core/client-address.ts';
import type { Gate } from './core/gate.ts';
import { ALL_OPTIONS } from './core/options.ts';
import { createRoutes, type Routes, useOfRouteName } from './core/routes.ts';
import type { Options } from './core/types.ts';

export const HOOKS = ['onRequest', 'preParsing', 'preValidation', 'preHandler'] as const;
export type Hook = (typeof HOOKS)[number];

type Args = [request: FastifyRequest, reply: FastifyReply];
type HookedOptions = Options<Args> & { hook?: Hook | undefined };

export interface Placement {
  readonly gate: Gate<Args>;
  readonly hook: Hook;
  /** Whether the hook is the last of the route's own. If not, it is the scope's, which runs before them. */
  readonly isOnRoute: boolean;
}

interface Address {
  method: string | string[];
  url: string;
}

/** What a request knows of its route. The handler of unknown paths has no address. */
interface RouteConfig extends Partial<Address> {
  rateLimit?: HookedOptions | false | undefined;
  [mark: symbol]: Sighting | undefined;
}

/** What only `onRoute` is told of a route. It travels in the route's config. */
interface Sighting {
  readonly constraints: string;
  readonly hook: Hook | undefined;
}

const FIRST_MINOR_WITH_ROUTE_CONFIG = 23;
const AWAIT_ADVICE = 'Write await app.register(rateLimit, options) before adding the route.';

/** With the plugin registered twice over a route, the route's own options still apply once. */
const decidedByRoute = new WeakSet<FastifyRequest>();

/** In a route's config: the first registration to see its options, which is the one that applies them. */
const APPLIED_BY = Symbol('applied by');

/** The routes of one registration of the plugin. */
export class RouteTable {
  readonly #routes: Routes<Args>;
  readonly #appHook: Hook | undefined;
  readonly #configOf: (...args: Args) => RouteConfig | undefined;
  readonly #mark = Symbol('headgate route');
  readonly #placements = new WeakMap<RouteConfig, Placement>();
  /** For each name of a count, the constraints of the routes that would have it. */
  readonly #constraints = new Map<string, Set<string>>();
  readonly #unseenAddresses = new Set<string>();
  #hasRouteOptions = false;

  constructor(app: FastifyInstance, appOptions: HookedOptions, origin: Origin<Args>) {
    const { hook, options } = splitHook(appOptions, 'rateLimit');
    this.#routes = createRoutes(options, origin);
    this.#appHook = hook;
    const [major, minor] = app.version.split('.').map(Number);
    this.#configOf =
      major === 4 && minor < FIRST_MINOR_WITH_ROUTE_CONFIG
        ? (_request, reply) => (reply as unknown as { context: { config?: RouteConfig } }).context.config
        : (request) => request.routeOptions.config as unknown as RouteConfig | undefined;
    if (this.#routes.leavesTierOpen && !hasRoutes(app)) {
      app.addHook('onReady', async () => {
        if (!this.#hasRouteOptions) this.#routes.checkAppAlone();
      });
    }
  }

  /** Checks a route's options, and gives the hook that must be added to the route's own, if any. */
  add(route: RouteOptions): Hook | undefined {
    const own = route.config?.rateLimit;
    if (own === false || (own === undefined && !(this.#appHook && this.#routes.appGate))) return undefined;
    const constraints = constraintsText(route.constraints);
    let hook = this.#appHook;
    if (own !== undefined) {
      this.#hasRouteOptions = true;
      if ((Reflect.get(route.config ?? {}, APPLIED_BY) ?? this.#mark) !== this.#mark) return undefined;
      route.config = { ...route.config, [APPLIED_BY as symbol]: this.#mark };
      const name = routeName(route);
      const split = splitHook(own, `rateLimit on ${name}`);
      hook = split.hook ?? hook;
      this.#routes.gateFor(name, split.options);
      const claim = claimOf(name, split.options);
      if (claim) this.#constraints.set(claim, (this.#constraints.get(claim) ?? new Set<string>()).add(constraints));
    }
    route.config = { ...route.config, [this.#mark]: { constraints, hook } };
    return hook;
  }

  placementOf(request: FastifyRequest, reply: FastifyReply): Placement | undefined {
    const config = this.#configOf(request, reply) ?? {};
    const { unlimitedGate } = this.#routes;
    if (config.rateLimit === false)
      return unlimitedGate && { gate: unlimitedGate, hook: 'onRequest', isOnRoute: false };
    if (config.rateLimit !== undefined) {
      if (decidedByRoute.has(request)) return undefined;
      decidedByRoute.add(request);
    }
    return this.#placements.get(config) ?? this.#place(config, config.rateLimit);
  }

  #place(config: RouteConfig, own: HookedOptions | undefined): Placement | undefined {
    const gate = own === undefined ? this.#routes.appGate : this.#ownGate(config, own);
    if (gate === undefined) return undefined;
    const hook = own?.hook ?? this.#appHook;
    const isOnRoute = hook !== undefined && config[this.#mark]?.hook === hook;
    if (hook !== undefined && !isOnRoute && config.url !== undefined) {
      const problem = `a route was added before the plugin had loaded, so it is limited before its own ${hook} hooks run`;
      warnOnce('fastify hook', `${problem}. ${AWAIT_ADVICE}`);
    }
    const placement = { gate, hook: hook ?? 'onRequest', isOnRoute };
    this.#placements.set(config, placement);
    return placement;
  }

  #ownGate(config: RouteConfig, own: HookedOptions): Gate<Args> {
    const name = routeName(config as Address);
    const { options } = splitHook(own, `rateLimit on ${name}`);
    const sighting = config[this.#mark];
    // Constraints are added only where they are needed, so that every other route keeps its stored count.
    const isContested = sighting?.constraints && (this.#constraints.get(claimOf(name, options) ?? '')?.size ?? 0) > 1;
    const gate = this.#routes.gateFor(isContested ? `${name} ${sighting.constraints}` : name, options);
    if (sighting === undefined && useOfRouteName(options)) this.#warnOfUnseenTwin(`${config.method} ${config.url}`);
    return gate;
  }

  #warnOfUnseenTwin(address: string): void {
    if (this.#unseenAddresses.has(address)) {
      const problem = 'routes that differ only in their constraints share a count, as the plugin loaded after them';
      warnOnce('fastify constraints', `${problem}. ${AWAIT_ADVICE}`);
    }
    this.#unseenAddresses.add(address);
  }
}

/** Printing is Fastify's only way to list them: each route's methods are in brackets. */
function hasRoutes(app: FastifyInstance): boolean {
  return /\([A-Z]/.test(app.printRoutes());
}

function splitHook(given: HookedOptions, where: string): { hook: Hook | undefined; options: Options<Args> } {
  checkOptions(given, [...ALL_OPTIONS, 'hook'], where, 'INVALID_CONFIG');
  if (!('hook' in given)) return { hook: undefined, options: given };
  const { hook, ...options } = given;
  return { hook: hook === undefined ? hook : checkChoice(hook, 'hook', HOOKS, 'INVALID_CONFIG'), options };
}

/** Fastify adds a HEAD route for each GET, and a second one for a prefix's closing slash. They share the count. */
function routeName({ method, url }: Address): string {
  const methods = new Set([method].flat().map((name) => (name === 'HEAD' ? 'GET' : name)));
  return `${[...methods].join(',')} ${url.replace(/(?<=.)\/$/, '')}`;
}

/** Equal for routes that would share a count. */
function claimOf(name: string, options: Options<Args>): string | undefined {
  const use = useOfRouteName(options);
  return use && `${use} ${name}`;
}

function constraintsText(constraints: object | undefined): string {
  const textOf = (value: unknown) => (isRecord(value) ? JSON.stringify(value) : String(value));
  return Object.entries(constraints ?? {})
    .map(([name, value]) => `${name}=${textOf(value)}`)
    .sort()
    .join(' ');
}
