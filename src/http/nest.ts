import type { IncomingMessage, ServerResponse } from 'node:http';
import {
  type CanActivate,
  type DynamicModule,
  type ExecutionContext,
  type FactoryProvider,
  HttpException,
  Inject,
  Injectable,
  type ModuleMetadata,
  SetMetadata,
} from '@nestjs/common';
import type { Origin } from './core/client-address.ts';
import type { Gate } from './core/gate.ts';
import { admit, nodeOrigin } from './core/node-exchange.ts';
import { configError } from './core/options.ts';
import { refusalBody, refusalStatus } from './core/refusal.ts';
import { createRoutes, type Routes } from './core/routes.ts';
import type { Awaitable, Options, TakesOptions } from './core/types.ts';

// biome-ignore lint/suspicious/noExplicitAny: as in Nest itself, the platform decides, and users annotate their own.
type Args = [request: any, response: any, context: ExecutionContext];

export type RateLimitOptions = Options<Args>;

export interface RateLimitAsyncOptions extends Pick<ModuleMetadata, 'imports'>, Pick<FactoryProvider, 'inject'> {
  // biome-ignore lint/suspicious/noExplicitAny: `inject` decides what the factory gets.
  useFactory: (...injected: any[]) => Awaitable<RateLimitOptions>;
}

// Strings, so that they match across the ES module and CommonJS builds.
const ROUTES = 'headgate:routes';
const OPTIONS = 'headgate:options';

// Nest's own names for what `APP_GUARD`, `@UseGuards` and `@Controller` set.
const APP_GUARD = 'APP_GUARD';
const GUARDS = '__guards__';
const PATH = 'path';

const origin: Origin<Args> = {
  ...nodeOrigin,
  client: ([request]) => request.ip,
  trustsAnyone: ([request]) => request.app?.get?.('trust proxy') === true,
};

const reflect = Reflect as unknown as { getMetadata<T>(key: string, target: object): T | undefined };

/** A call meets each set of options once, however many times the guard is bound to it. */
const decidedByRoute = new WeakSet<ExecutionContext>();

/** Finds the gate of a handler: its own, or else its class's, or else the module's. */
class HandlerGates {
  readonly #routes: Routes<Args>;
  readonly #decidedByApp = new WeakSet<ExecutionContext>();
  readonly #byClass = new WeakMap<object, Map<object, Gate<Args>>>();

  constructor(options: RateLimitOptions) {
    this.#routes = createRoutes(options, origin);
  }

  gateOf(context: ExecutionContext): Gate<Args> | undefined {
    const [owner, handler] = [context.getClass(), context.getHandler()];
    const target = reflect.getMetadata(OPTIONS, handler) === undefined ? owner : handler;
    const options = reflect.getMetadata<RateLimitOptions | false>(OPTIONS, target);
    const decided = options === undefined ? this.#decidedByApp : decidedByRoute;
    if (options === false || decided.has(context)) return undefined;
    decided.add(context);
    if (options === undefined) return this.#routes.appGate;

    const gates = this.#byClass.get(owner) ?? new Map<object, Gate<Args>>();
    let gate = gates.get(target);
    if (gate === undefined) {
      // The path tells apart controllers of one name in different modules.
      const path = reflect.getMetadata<string | string[]>(PATH, owner) ?? '';
      gate = this.#routes.gateFor(`${owner.name}(${path})${target === handler ? `.${handler.name}` : ''}`, options);
      this.#byClass.set(owner, gates.set(target, gate));
    }
    return gate;
  }
}

/**
 * `RateLimitModule` binds this to every route. List it in `@UseGuards` to run it later, after a guard that
 * authenticates the user.
 */
export class RateLimitGuard implements CanActivate {
  readonly #gates: HandlerGates;

  constructor(gates: unknown) {
    this.#gates = gates as HandlerGates;
  }

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const gate = this.#gates.gateOf(context);
    const args = gate && argsOf(context);
    const admission = args && (await gate.decide(args));
    if (!admission) return true;

    const [request, response] = args;
    const raw: [IncomingMessage, ServerResponse] = [request.raw ?? request, response.raw ?? response];
    const permit = admit(gate, admission, args, ...raw);
    request.rateLimit = permit;
    if (permit.allowed) return true;
    if (gate.onLimited) {
      if (context.getType() === 'http') response.status(refusalStatus(permit));
      await gate.onLimited(permit, ...args);
    }
    // Returning false would answer 403. Nest sends this only if `onLimited` has not answered.
    const refusal = new HttpException(refusalBody(permit), refusalStatus(permit));
    // GraphQL shows the message in place of the body.
    refusal.message = 'Too many requests';
    throw refusal;
  }
}

// Applied by hand, so that the build need not compile decorators.
Inject(ROUTES)(RateLimitGuard, undefined, 0);
Injectable()(RateLimitGuard);

/** `undefined` for what is no HTTP request: a WebSocket or microservice message, or a GraphQL subscription. */
function argsOf(context: ExecutionContext): Args | undefined {
  const type = context.getType<string>();
  if (type === 'http') return [context.getArgByIndex(0), context.getArgByIndex(1), context];
  if (type !== 'graphql') return undefined;
  // A federated reference resolver has no `args`, so count from the end.
  const [shared, info] = context.getArgs().slice(-2);
  if (info?.operation?.operation === 'subscription') return undefined;
  const response = shared?.res ?? shared?.reply ?? shared?.req?.res;
  const request = shared?.request ?? shared?.req ?? response?.request;
  if (request && response) return [request, response, context];
  throw configError(
    'RateLimitGuard needs the request and response in the GraphQL context. In GraphQLModule, write ' +
      'context: ({ req, res }) => ({ req, res }), or on Fastify context: (request, reply) => ({ request, reply }).',
  );
}

/** The app-wide guard, which leaves a route to `RateLimitGuard` where the user has placed one. */
function appGuard(guard: RateLimitGuard): CanActivate {
  const isOurs = (listed: { prototype?: unknown }) =>
    listed === RateLimitGuard || (listed.prototype ?? listed) instanceof RateLimitGuard;
  const isPlacedOn = (target: object) => reflect.getMetadata<object[]>(GUARDS, target)?.some(isOurs);
  return {
    canActivate: (context) =>
      isPlacedOn(context.getHandler()) || isPlacedOn(context.getClass()) || guard.canActivate(context),
  };
}

/**
 * Limits every route and GraphQL resolver of a Nest app, on Express or Fastify.
 *
 * @example
 * imports: [RateLimitModule.forRoot({ limits: '100/min' })]
 */
// biome-ignore lint/complexity/noStaticOnlyClass: a Nest module is a class.
export class RateLimitModule {
  static readonly forRoot = ((options: RateLimitOptions = {}) =>
    RateLimitModule.forRootAsync({ useFactory: () => options })) as TakesOptions<Args, DynamicModule, unknown, void>;

  static forRootAsync({ imports = [], inject = [], useFactory }: RateLimitAsyncOptions): DynamicModule {
    return {
      module: RateLimitModule,
      global: true,
      imports,
      providers: [
        { provide: ROUTES, inject, useFactory: async (...injected) => new HandlerGates(await useFactory(...injected)) },
        RateLimitGuard,
        { provide: APP_GUARD, inject: [RateLimitGuard], useFactory: appGuard },
      ],
      exports: [ROUTES, RateLimitGuard],
    };
  }
}

/** A controller's, resolver's or method's options, in place of the module's; `false` leaves it unlimited. */
export function RateLimit(options: RateLimitOptions | false): ClassDecorator & MethodDecorator {
  // The module's options are not known yet, but a mistake in these should stop the app from starting.
  if (options !== false) createRoutes<Args>({ limits: 'unlimited' }, origin).gateFor('@RateLimit', options);
  return SetMetadata(OPTIONS, options);
}
