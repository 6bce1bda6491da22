import type { Request, Response } from 'express';
import type { Permit } from '../index.ts';
import type { Origin } from './core/client-address.ts';
import { withLimiter } from './core/gate.ts';
import { createMiddlewareGate } from './core/middleware-gate.ts';
import { believesStrangers, nodeOrigin } from './core/node-exchange.ts';
import { type NodeMiddleware, nodeMiddleware } from './core/node-middleware.ts';
import type { HasLimiter, Options, TakesOptions } from './core/types.ts';

declare global {
  namespace Express {
    interface Request {
      /** The permit from the last `rateLimit` that counted this request. */
      rateLimit?: Permit;
    }
  }
}

type Args = [req: Request, res: Response];

/** The options of `rateLimit`. */
export type RateLimitOptions = Options<Args>;

const origin: Origin<Args> = {
  ...nodeOrigin,
  client: ([req]) => req.ip,
  trustsAnyone: believesStrangers,
  trustAdvice: "app.set('trust proxy', 1)",
};

/**
 * Middleware for Express 4 and 5.
 *
 * @example
 * app.use(rateLimit({ limits: '100/min' }));
 */
export const rateLimit = ((options: RateLimitOptions) => {
  const gate = createMiddlewareGate(options, origin);
  return withLimiter(nodeMiddleware(gate), gate);
}) as TakesOptions<Args, NodeMiddleware & HasLimiter>;
