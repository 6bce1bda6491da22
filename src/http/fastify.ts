import type { FastifyPluginAsync, FastifyReply, FastifyRequest, HookHandlerDoneFunction } from 'fastify';
import type { Permit } from '../index.ts';
import type { Origin } from './core/client-address.ts';
import type { Gate } from './core/gate.ts';
import { admit, asFailure, believesStrangers, nodeOrigin } from './core/node-exchange.ts';
import { sentByNode } from './core/node-request.ts';
import { DENIED_BODY, DENIED_STATUS, JSON_TYPE, refusalBody, refusalStatus } from './core/refusal.ts';
import type { Options } from './core/types.ts';
import { HOOKS, type Hook, type Placement, RouteTable } from './fastify-routes.ts';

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

/** The options of the plugin, and of a route's `config.rateLimit`. */
export interface RateLimitOptions extends Options<Args> {
  /** Decides in this hook, after the route's own hooks of that name. Default: in `onRequest`, before the route's. */
  hook?: 'onRequest' | 'preParsing' | 'preValidation' | 'preHandler' | undefined;
}

const origin: Origin<Args> = {
  ...nodeOrigin,
  sent: ([request]) => sentByNode(request.raw),
  client: ([request]) => request.ip,
  trustsAnyone: believesStrangers,
  trustAdvice:
    "app.register(rateLimit, { trustProxy: 1 }), or give Fastify the proxy's address: " +
    "Fastify({ trustProxy: '10.0.0.0/8' }). In Fastify's own option, a number may trust nothing",
};

/**
 * A Fastify plugin that limits every route of the scope that it is registered in.
 *
 * @example
 * await app.register(rateLimit, { limits: '100/min' });
 * app.post('/login', { config: { rateLimit: { limits: '5/min' } } }, logIn);
 */
export const rateLimit: FastifyPluginAsync<RateLimitOptions> = async (app, options) => {
  const routes = new RouteTable(app, options, origin);
  /** The requests that are yet to reach the hook that decides them. */
  const waiting = new WeakMap<FastifyRequest, Placement>();

  function decideIfWaiting(hook: Hook, isOnRoute: boolean) {
    // `done` comes last: `preParsing` has the payload before it.
    return (request: FastifyRequest, reply: FastifyReply, ...rest: unknown[]): void => {
      const done = rest[rest.length - 1] as HookHandlerDoneFunction;
      const placement = waiting.get(request);
      const isHere = placement?.hook === hook && placement.isOnRoute === isOnRoute;
      if (isHere) waiting.delete(request);
      decide(isHere ? placement.gate : undefined, request, reply, done);
    };
  }

  if (!app.hasRequestDecorator('rateLimit')) app.decorateRequest('rateLimit', undefined);
  // A route that was added before the plugin had loaded is not seen here, nor is the handler of unknown paths.
  app.addHook('onRoute', (route) => {
    const hook = routes.add(route);
    if (hook) Object.assign(route, { [hook]: [route[hook] ?? [], decideIfWaiting(hook, true)].flat() });
  });
  app.addHook('onRequest', (request, reply, done) => {
    const placement = routes.placementOf(request, reply);
    const isLater = placement !== undefined && (placement.isOnRoute || placement.hook !== 'onRequest');
    if (isLater) waiting.set(request, placement);
    decide(isLater ? undefined : placement?.gate, request, reply, done);
  });
  for (const hook of HOOKS) if (hook !== 'onRequest') app.addHook(hook as 'preHandler', decideIfWaiting(hook, false));
};

// Without this, Fastify would keep the hooks to the plugin's own scope, which has no routes.
Object.assign(rateLimit, { [Symbol.for('skip-override')]: true, [Symbol.for('fastify.display-name')]: 'headgate' });

/** Not for an async hook: after one of those, Fastify runs the handler unless the refusal has been sent by then. */
function decide(
  gate: Gate<Args> | undefined,
  request: FastifyRequest,
  reply: FastifyReply,
  done: HookHandlerDoneFunction,
): void {
  if (gate === undefined) {
    done();
    return;
  }
  passes(gate, request, reply).then(
    (isAllowed) => isAllowed && done(),
    (error) => done(asFailure(error) as Error),
  );
}

async function passes(gate: Gate<Args>, request: FastifyRequest, reply: FastifyReply): Promise<boolean> {
  const args: Args = [request, reply];
  const admission = await gate.decide(args);
  if (admission === undefined) return true;
  if (admission === 'denied') {
    if (!reply.sent) reply.code(DENIED_STATUS).type(JSON_TYPE).send(JSON.stringify(DENIED_BODY));
    return false;
  }
  admission.answer?.giveOnCall(reply, 'send');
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

/** Text or plain data, and not the timer or the like that an arrow function returns when it will answer later. */
function isBody(value: unknown): boolean {
  return ['String', 'Object', 'Array', 'Buffer'].includes(value?.constructor?.name ?? '');
}
