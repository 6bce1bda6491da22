import type { FastifyPluginAsync, FastifyReply, FastifyRequest } from 'fastify';
import type { Permit } from '../index.ts';
import type { Origin } from './core/client-address.ts';
import type { Gate } from './core/gate.ts';
import { admit, asFailure, nodeOrigin } from './core/node-exchange.ts';
import { JSON_TYPE, refusalBody, refusalStatus } from './core/refusal.ts';
import { createRoutes } from './core/routes.ts';
import type { Options } from './core/types.ts';

declare module 'fastify' {
  interface FastifyRequest {
    /** The permit, if this request was counted. */
    rateLimit?: Permit;
  }
  interface FastifyContextConfig {
    /** This route's options, in place of the plugin's; `false` leaves it unlimited. */
    rateLimit?: RateLimitOptions | false | undefined;
  }
}

type Args = [request: FastifyRequest, reply: FastifyReply];

export type RateLimitOptions = Options<Args>;

const origin: Origin<Args> = { ...nodeOrigin, client: ([request]) => request.ip };

/** With the plugin registered twice over a route, the route's own options still apply once. */
const decidedByRoute = new WeakSet<FastifyRequest>();

/**
 * A Fastify plugin that limits every route of the scope that it is registered in.
 *
 * @example
 * await app.register(rateLimit, { limits: '100/min' });
 * app.post('/login', { config: { rateLimit: { limits: '5/min' } } }, logIn);
 */
export const rateLimit: FastifyPluginAsync<RateLimitOptions> = async (app, options) => {
  const routes = createRoutes(options, origin);
  const routeGates = new WeakMap<object, Gate<Args>>();

  function gateOf(request: FastifyRequest): Gate<Args> | undefined {
    const { config } = request.routeOptions;
    if (config?.rateLimit === undefined) return routes.appGate;
    if (config.rateLimit === false || decidedByRoute.has(request)) return undefined;
    decidedByRoute.add(request);
    const gate = routeGates.get(config) ?? routes.gateFor(routeName(config), config.rateLimit);
    routeGates.set(config, gate);
    return gate;
  }

  async function passes(gate: Gate<Args>, request: FastifyRequest, reply: FastifyReply): Promise<boolean> {
    const args: Args = [request, reply];
    const admission = await gate.decide(args);
    if (admission === undefined) return true;
    const permit = admit(gate, admission, args, request.raw, reply.raw);
    request.rateLimit = permit;
    if (permit.allowed || reply.sent) return permit.allowed;
    reply.code(refusalStatus(permit));
    if (gate.onLimited) {
      // Like a handler, it may return its body.
      const body = await gate.onLimited(permit, request, reply);
      if (isBody(body) && !reply.sent) reply.send(body);
    } else {
      // Sent as text, so that the route's response schema cannot reshape it.
      reply.type(JSON_TYPE).send(JSON.stringify(refusalBody(permit)));
    }
    return false;
  }

  if (!app.hasRequestDecorator('rateLimit')) app.decorateRequest('rateLimit', undefined);
  // Only so that bad options fail at start-up: a route added before the plugin has loaded is not seen here.
  app.addHook('onRoute', (route) => {
    const own = route.config?.rateLimit;
    if (own !== undefined && own !== false) routes.gateFor(routeName(route), own);
  });
  // Not an async hook: after one of those, Fastify runs the handler unless the refusal has been sent by then.
  app.addHook('onRequest', (request, reply, done) => {
    const gate = gateOf(request);
    if (gate === undefined) return done();
    passes(gate, request, reply).then(
      (isAllowed) => isAllowed && done(),
      (error) => done(asFailure(error) as Error),
    );
  });
};

// Without this, Fastify would keep the hooks to the plugin's own scope, which has no routes.
Object.assign(rateLimit, { [Symbol.for('skip-override')]: true, [Symbol.for('fastify.display-name')]: 'headgate' });

/** Text or plain data, and not the timer or the like that an arrow function returns when it will answer later. */
function isBody(value: unknown): boolean {
  return ['String', 'Object', 'Array', 'Buffer'].includes(value?.constructor?.name ?? '');
}

/** Fastify adds a HEAD route for each GET, and a second one for a prefix's closing slash. They share the count. */
function routeName({ method, url }: { method: string | string[]; url: string }): string {
  const methods = new Set([method].flat().map((name) => (name === 'HEAD' ? 'GET' : name)));
  return `${[...methods].join(',')} ${url.replace(/(?<=.)\/$/, '')}`;
}
