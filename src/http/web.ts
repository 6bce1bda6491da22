import type { Limits, Permit } from '../index.ts';
import type { Origin } from './core/client-address.ts';
import { type Admission, withLimiter } from './core/gate.ts';
import { createMiddlewareGate } from './core/middleware-gate.ts';
import { checkFunction } from './core/options.ts';
import { addReport, forgetReports, reportsOf } from './core/report.ts';
import { withSharedBody } from './core/shared-body.ts';
import type { Awaitable, HasLimiter, Options, Tiers } from './core/types.ts';
import { denialResponse, type Lifetime, refusalResponse, watchEnding, withHeaders } from './core/web-exchange.ts';
import { sentByWeb } from './core/web-request.ts';

export { rateLimitHeaders } from './core/header-record.ts';

type AnyArgs = [request: Request, ...rest: unknown[]];

/** The options of `withRateLimit`. */
export type RateLimitOptions<Args extends AnyArgs = [request: Request]> = Options<Args, Awaitable<Response>>;

const origin: Origin<AnyArgs> = {
  sent: ([request]) => sentByWeb(request),
  header: ([request], name) => request.headers.get(name),
  peer: () => undefined,
  trustAdvice: 'trustProxy: 1',
};

// A shared symbol, so that `rateLimitOf` works across the ES module and CommonJS builds.
const PERMIT = Symbol.for('headgate.permit');

type Counted = Request & { [PERMIT]?: Permit | undefined };

/** The permit from the last `withRateLimit` that counted this request. */
export function rateLimitOf(request: Request): Permit | undefined {
  return (request as Counted)[PERMIT];
}

/**
 * Limits a handler from `Request` to `Response`, as Workers, Bun, Deno and Next.js take them.
 *
 * @example
 * const address = (request) => request.headers.get('cf-connecting-ip');
 * export default { fetch: withRateLimit(handler, { limits: '100/min', address }) };
 */
export function withRateLimit<
  Req extends Request = Request,
  Rest extends unknown[] = [],
  Result extends Response | undefined = Response,
  Tier extends string = never,
  Name extends string = never,
  const L extends Limits = never,
  const T extends Tiers = never,
  Sources extends readonly unknown[] = readonly unknown[],
>(
  handler: (request: Req, ...rest: Rest) => Awaitable<Result>,
  options: Options<[request: Req, ...rest: Rest], Awaitable<Response>, Tier, Name, L, T, Sources>,
): ((request: Req, ...rest: Rest) => Promise<Result | Response>) & HasLimiter;
export function withRateLimit(
  handler: (...args: AnyArgs) => Awaitable<Response>,
  options: RateLimitOptions<AnyArgs>,
): (...args: AnyArgs) => Promise<Response> {
  checkFunction(handler ?? null, 'handler', '(request) => new Response(), before the options');
  const gate = createMiddlewareGate(options, origin);

  async function serve(admission: Admission, args: AnyArgs): Promise<Response> {
    const { permit, answer } = admission;
    if (!gate.needsEnding(admission)) return handler(...args);
    const ending = watchEnding(
      args[0],
      permit,
      (status) => gate.finish(admission, status, args),
      args.find(isLifetime),
    );
    try {
      return ending(await handler(...args)) as Response;
    } catch (error) {
      ending(undefined);
      throw error;
    } finally {
      answer?.give();
    }
  }

  async function refuse(permit: Permit, args: AnyArgs): Promise<Response> {
    return ((await gate.onLimited?.(permit, ...args)) as Response | undefined) ?? refusalResponse(permit);
  }

  async function limited(...args: AnyArgs): Promise<Response> {
    const admission = await (gate.callsFunctions
      ? withSharedBody(args[0], () => gate.decide(args))
      : gate.decide(args));
    if (admission === undefined) return handler(...args);
    if (admission === 'denied') return denialResponse();
    const { permit, report } = admission;
    const request: Counted = args[0];
    request[PERMIT] = permit;
    // Unlike a framework's context, one Request may be sent many times, even at once.
    if (reportsOf(request).some(({ source }) => source === report?.source)) forgetReports(request);
    const reports = reportsOf(request);
    const isOutermost = reports.length === 0;
    if (report) addReport(reports, report);
    try {
      const response = await (permit.allowed ? serve(admission, args) : refuse(permit, args));
      // Bun's handlers return nothing once they have upgraded the connection.
      return response && withHeaders(response, reports, permit);
    } finally {
      if (isOutermost) forgetReports(request);
    }
  }

  return withLimiter(limited, gate);
}

function isLifetime(value: unknown): value is Lifetime {
  // On the Edge runtime of Next.js the request has a waitUntil too, which only throws.
  return !(value instanceof Request) && typeof (value as Lifetime | undefined)?.waitUntil === 'function';
}
