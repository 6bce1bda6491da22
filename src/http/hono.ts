import type { Context, MiddlewareHandler } from 'hono';
import type { Permit } from '../index.ts';
import type { Origin } from './core/client-address.ts';
import { type Admission, withLimiter } from './core/gate.ts';
import { createMiddlewareGate } from './core/middleware-gate.ts';
import { type NodeResponse, type NodeSocket, whenEnded } from './core/node-ending.ts';
import type { SentRequest } from './core/policy.ts';
import { DENIED_BODY, DENIED_STATUS, refusalBody, refusalStatus } from './core/refusal.ts';
import { addReport, reportsOf } from './core/report.ts';
import { withSharedBody } from './core/shared-body.ts';
import type { Awaitable, HasLimiter, Options, TakesOptions } from './core/types.ts';
import { type Ending, type Lifetime, watchEnding, withHeaders } from './core/web-exchange.ts';
import { sentByWeb } from './core/web-request.ts';

declare module 'hono' {
  interface ContextVariableMap {
    /** The permit from the last `rateLimit` that counted this request. */
    rateLimit: Permit | undefined;
  }
}

type Args = [c: Context];

/** The options of `rateLimit`. */
export type RateLimitOptions = Options<Args, Awaitable<Response>>;

/** What `@hono/node-server` puts in `c.env`. */
interface NodeBindings {
  incoming?: { socket?: NodeSocket; url?: string; originalUrl?: string };
  outgoing?: NodeResponse;
}

const origin: Origin<Args> = {
  sent: ([c]) => sentTo(c),
  header: ([c], name) => c.req.header(name),
  peer: ([c]) => nodeBindings(c)?.incoming?.socket?.remoteAddress,
  trustAdvice: 'trustProxy: 1',
};

/**
 * Middleware for Hono. Off Node it needs `address` or `key`.
 *
 * @example
 * app.use(rateLimit({ limits: '100/min' }));
 */
export const rateLimit = ((options: RateLimitOptions) => {
  const gate = createMiddlewareGate(options, origin);

  function watch(c: Context, admission: Admission): Ending | undefined {
    const { permit } = admission;
    if (!gate.needsEnding(admission)) return undefined;
    const finish = (status: number | undefined) => gate.finish(admission, status, [c]);
    const { incoming, outgoing } = nodeBindings(c) ?? {};
    if (!incoming?.socket || !outgoing) return watchEnding(c.req.raw, permit, finish, lifetimeOf(c));
    whenEnded(incoming.socket, outgoing, finish);
    return undefined;
  }

  const middleware: MiddlewareHandler = async (c, next) => {
    const admission = await (gate.callsFunctions
      ? withSharedBody(c.req.raw, () => gate.decide([c]))
      : gate.decide([c]));
    if (admission === undefined) return next();
    if (admission === 'denied') return c.json(DENIED_BODY, DENIED_STATUS);
    const { permit, report } = admission;
    const reports = reportsOf(c);
    if (report) addReport(reports, report);
    c.set('rateLimit', permit);

    if (!permit.allowed) {
      c.status(refusalStatus(permit));
      const refusal = (await gate.onLimited?.(permit, c)) as Response | undefined;
      c.res = refusal ?? (c.finalized ? c.res : c.json(refusalBody(permit)));
      return replaceResponse(c, withHeaders(c.res, reports, permit));
    }
    const ending = watch(c, admission);
    try {
      await next();
    } finally {
      admission.answer?.give();
      const response = c.finalized ? withHeaders(c.res, reports, permit) : undefined;
      replaceResponse(c, ending ? ending(response) : response);
    }
  };
  return withLimiter(middleware, gate);
}) as TakesOptions<Args, MiddlewareHandler & HasLimiter, Awaitable<Response>>;

function nodeBindings(c: Context): NodeBindings | undefined {
  return c.env?.server ?? c.env;
}

/** A Request's URL has lost its dot segments, and under `app.mount` its start. Node's has neither. */
function sentTo(c: Context): SentRequest {
  const sent = sentByWeb(c.req.raw);
  const incoming = nodeBindings(c)?.incoming;
  const target = incoming?.originalUrl ?? incoming?.url;
  return target === undefined ? sent : { ...sent, target };
}

function lifetimeOf(c: Context): Lifetime | undefined {
  try {
    return c.executionCtx;
  } catch {
    // Hono has no way to ask whether the runtime gave one.
    return undefined;
  }
}

function replaceResponse(c: Context, response: Response | undefined): void {
  if (response === undefined || response === c.res) return;
  // Else Hono would copy the old response's headers over the new one's.
  c.res = undefined;
  c.res = response;
}
