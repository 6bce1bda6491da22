import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Permit } from '../index.ts';
import { withLimiter } from './core/gate.ts';
import { createMiddlewareGate } from './core/middleware-gate.ts';
import { nodeOrigin } from './core/node-exchange.ts';
import { type NodeMiddleware, nodeMiddleware } from './core/node-middleware.ts';
import type { HasLimiter, Options, TakesOptions } from './core/types.ts';

declare module 'http' {
  interface IncomingMessage {
    /** The permit from the last `rateLimit` that counted this request. */
    rateLimit?: Permit;
  }
}

type Args = [req: IncomingMessage, res: ServerResponse];

/** The options of `rateLimit`. */
export type RateLimitOptions = Options<Args>;

/**
 * Middleware for plain `http` servers. It calls `next()` to serve a request, and `next(error)` if deciding failed.
 *
 * @example
 * const limit = rateLimit({ limits: '100/min' });
 * createServer((req, res) => limit(req, res, () => res.end('Hello')));
 */
export const rateLimit = ((options: RateLimitOptions) => {
  const gate = createMiddlewareGate<Args>(options, nodeOrigin);
  const limit = nodeMiddleware(gate);
  const middleware: NodeMiddleware = (req, res, next) => {
    // A callback that takes no error would serve the request all the same.
    limit(req, res, next.length > 0 ? next : (error) => (error ? answerError(error, res) : next()));
  };
  return withLimiter(middleware, gate);
}) as TakesOptions<Args, NodeMiddleware & HasLimiter>;

function answerError(error: unknown, res: ServerResponse): void {
  console.error(error);
  if (!res.headersSent) res.statusCode = 500;
  res.end();
}
