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
import { ModulesContainer } from '@nestjs/core';
import type { Origin } from './core/client-address.ts';
import { admit, believesStrangers, nodeOrigin } from './core/node-exchange.ts';
import { sentByNode } from './core/node-request.ts';
import { configError } from './core/options.ts';
import { DENIED_BODY, DENIED_STATUS, refusalBody, refusalStatus } from './core/refusal.ts';
import { createRoutes } from './core/routes.ts';
import type { Awaitable, Options, TakesOptions } from './core/types.ts';
import { HandlerGates, ROUTES } from './nest-handlers.ts';
import { OPTIONS, reflect } from './nest-names.ts';

// biome-ignore lint/suspicious/noExplicitAny: as in Nest itself, the platform decides, and users annotate their own.
type Args = [request: any, response: any, context: ExecutionContext];

/** The options of `RateLimitModule.forRoot` and `@RateLimit`. */
export type RateLimitOptions = Options<Args>;

/** The options of `RateLimitModule.forRootAsync`. */
export interface RateLimitAsyncOptions extends Pick<ModuleMetadata, 'imports'>, Pick<FactoryProvider, 'inject'> {
  /** Makes the options from the providers in `inject`. */
  // biome-ignore lint/suspicious/noExplicitAny: `inject` decides what the factory gets.
  useFactory: (...injected: any[]) => Awaitable<RateLimitOptions>;
}

// Nest's own names for what `APP_GUARD` and `@UseGuards` set.
const APP_GUARD = 'APP_GUARD';
const GUARDS = '__guards__';

const origin: Origin<Args> = {
  ...nodeOrigin,
  sent: ([request]) => sentByNode(request.raw ?? request),
  client: ([request]) => request.ip,
  trustsAnyone: believesStrangers,
  trustAdvice: 'RateLimitModule.forRoot({ trustProxy: 1 })',
};

/**
 * `RateLimitModule` binds this to every route. List it in `@UseGuards` to run it later, after a guard that
 * authenticates the user.
 */
export class RateLimitGuard implements CanActivate {
  readonly #gates: HandlerGates<Args>;

  constructor(gates: unknown) {
    this.#gates = gates as HandlerGates<Args>;
  }

  /** Called by Nest. Counts the request, and throws an `HttpException` if it is refused. */
  async canActivate(context: ExecutionContext): Promise<boolean> {
    const gate = this.#gates.gateOf(context);
    const args = gate && argsOf(context);
    const admission = args && (await gate.decide(args));
    if (!admission) return true;
    if (admission === 'denied') throw exception({ ...DENIED_BODY }, DENIED_STATUS, 'Forbidden');

    const [request, response] = args;
    const raw: [IncomingMessage, ServerResponse] = [request.raw ?? request, response.raw ?? response];
    if (response.raw) admission.answer?.giveOnCall(response, 'send');
    const permit = admit(gate, admission, args, ...raw);
    request.rateLimit = permit;
    if (permit.allowed) return true;
    if (gate.onLimited) {
      if (context.getType() === 'http') response.status(refusalStatus(permit));
      await gate.onLimited(permit, ...args);
    }
    // Returning false would answer 403. Nest sends this only if `onLimited` has not answered.
    throw exception(refusalBody(permit), refusalStatus(permit), 'Too many requests');
  }
}

/** GraphQL shows the message in place of the body. */
function exception(body: Record<string, unknown>, status: number, message: string): HttpException {
  return Object.assign(new HttpException(body, status), { message });
}

// Applied by hand, so that the build need not compile decorators.
Inject(ROUTES)(RateLimitGuard, undefined, 0);
Injectable()(RateLimitGuard);

/** `undefined` for what is no HTTP request: a message, a GraphQL subscription, or a library's call of a provider. */
function argsOf(context: ExecutionContext): Args | undefined {
  const type = context.getType<string>();
  if (type === 'http') {
    const [request, response] = [context.getArgByIndex(0), context.getArgByIndex(1)];
    // Nest also says 'http' of any call that was given no type.
    const isExchange = request?.headers && typeof (response?.raw ?? response)?.setHeader === 'function';
    return isExchange ? [request, response, context] : undefined;
  }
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

let moduleCount = 0;

/**
 * Limits every route and GraphQL resolver of a Nest app, on Express or Fastify.
 *
 * @example
 * imports: [RateLimitModule.forRoot({ limits: '100/min' })]
 */
// biome-ignore lint/complexity/noStaticOnlyClass: a Nest module is a class.
export class RateLimitModule {
  /** Limits every route of the app with these options. */
  static readonly forRoot = ((options: RateLimitOptions = {}) =>
    RateLimitModule.forRootAsync({ useFactory: () => options })) as TakesOptions<Args, DynamicModule, unknown, void>;

  /** As `forRoot`, with options that come from providers. */
  static forRootAsync({ imports = [], inject = [], useFactory }: RateLimitAsyncOptions): DynamicModule {
    return {
      module: RateLimitModule,
      global: true,
      imports,
      providers: [
        {
          provide: ROUTES,
          // Optional, since an app that runs on another copy of Nest's core knows no such provider.
          inject: [{ token: ModulesContainer, optional: true }, ...inject],
          useFactory: async (modules, ...injected) =>
            new HandlerGates(createRoutes(await useFactory(...injected), origin), modules),
        },
        RateLimitGuard,
        // Nest 10 compares modules by their text, where options do not show, and would drop all but the first.
        { provide: 'headgate:module-number', useValue: ++moduleCount },
        { provide: APP_GUARD, inject: [RateLimitGuard], useFactory: appGuard },
      ],
      exports: [ROUTES, RateLimitGuard],
    };
  }
}

/** A controller's, resolver's or method's options, in place of the module's; `false` leaves it unlimited. */
export function RateLimit(options: RateLimitOptions | false): ClassDecorator & MethodDecorator {
  // The module's options are not known yet, but a mistake in these should stop the app from starting.
  // Their stand-in has a blockFor, since the module may have one for a route's forgetAfter.
  const standIn = { limits: 'unlimited', blockFor: 0 };
  if (options !== false) createRoutes<Args>(standIn, origin).checkForm('@RateLimit', options);
  return SetMetadata(OPTIONS, options);
}
