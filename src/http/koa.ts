import type { Context, Middleware } from 'koa';
import type { Permit } from '../index.ts';
import type { PendingAnswer } from './core/answer.ts';
import type { Origin } from './core/client-address.ts';
import { withLimiter } from './core/gate.ts';
import { createMiddlewareGate } from './core/middleware-gate.ts';
import { admit, asFailure, nodeOrigin } from './core/node-exchange.ts';
import { sentByNode } from './core/node-request.ts';
import { DENIED_BODY, DENIED_STATUS, refusalBody, refusalStatus } from './core/refusal.ts';
import { reportsOf, writeReports } from './core/report.ts';
import type { HasLimiter, Options, TakesOptions } from './core/types.ts';

declare module 'koa' {
  interface DefaultState {
    /** The permit from the last `rateLimit` that counted this request. */
    rateLimit?: Permit;
  }
}

type Args = [ctx: Context];

/** The options of `rateLimit`. */
export type RateLimitOptions = Options<Args>;

const origin: Origin<Args> = {
  ...nodeOrigin,
  sent: ([ctx]) => sentByNode(ctx.req, ctx.originalUrl),
  client: ([ctx]) => ctx.ip,
  trustsAnyone: ([ctx]) => ctx.app.proxy && !ctx.app.maxIpsCount,
  trustAdvice: 'new Koa({ proxy: true, maxIpsCount: 1 })',
};

/**
 * Middleware for Koa.
 *
 * @example
 * app.use(rateLimit({ limits: '100/min' }));
 */
export const rateLimit = ((options: RateLimitOptions) => {
  const gate = createMiddlewareGate(options, origin);
  const middleware: Middleware = async (context, next) => {
    const ctx = context as Context;
    let isServing = false;
    let answer: PendingAnswer | undefined;
    try {
      const admission = await gate.decide([ctx]);
      if (admission === 'denied') {
        ctx.status = DENIED_STATUS;
        ctx.body = { ...DENIED_BODY };
        return;
      }
      const permit = admission && admit(gate, admission, [ctx], ctx.req, ctx.res);
      answer = admission?.answer;
      if (permit) ctx.state.rateLimit = permit;
      isServing = !permit || permit.allowed;
      if (!permit || isServing) return await next();
      ctx.status = refusalStatus(permit);
      if (gate.onLimited) await gate.onLimited(permit, ctx);
      else ctx.body = refusalBody(permit);
    } catch (error) {
      // What a later middleware throws stays what it was.
      if (isServing && Object(error) !== error) throw error;
      throw keepHeaders(asFailure(error), ctx);
    } finally {
      // Koa does not end the response of a client that has left. With `respond` off, the handler does.
      if (ctx.respond !== false) answer?.give();
    }
  };
  return withLimiter(middleware, gate);
}) as TakesOptions<Args, Middleware & HasLimiter>;

/** Koa answers an error with no headers but those in `error.headers`. */
function keepHeaders(error: { headers?: object }, ctx: Context): object {
  const ours: Record<string, string> = {};
  const setHeader = (name: string, value: string) => Object.assign(ours, { [name]: value });
  writeReports({ setHeader, removeHeader: (name) => delete ours[name] }, reportsOf(ctx.res));
  // An HTTP client's error may hold its response's `Headers`, which are not Koa's to send nor ours to replace.
  const isReplaceable = !(error.headers instanceof Headers) && Object.keys(ours).length > 0;
  if (isReplaceable) Reflect.set(error, 'headers', { ...error.headers, ...ours });
  return error;
}
