import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Permit } from '../../index.ts';
import type { Gate } from './gate.ts';
import { admit, asFailure } from './node-exchange.ts';
import { DENIED_BODY, DENIED_STATUS, JSON_TYPE, refusalBody, refusalStatus } from './refusal.ts';

export type NodeMiddleware = (req: IncomingMessage, res: ServerResponse, next: (error?: unknown) => void) => void;

/** The `(req, res, next)` form of a gate. It returns no promise, since Express 4 would not catch a rejected one. */
export function nodeMiddleware<Req extends IncomingMessage & { rateLimit?: Permit }, Res extends ServerResponse>(
  gate: Gate<[Req, Res]>,
): NodeMiddleware {
  async function refuse(permit: Permit, req: Req, res: Res): Promise<void> {
    if (res.headersSent) return;
    res.statusCode = refusalStatus(permit);
    if (gate.onLimited) {
      await gate.onLimited(permit, req, res);
    } else {
      res.setHeader('Content-Type', JSON_TYPE);
      res.end(JSON.stringify(refusalBody(permit)));
    }
  }

  return (req, res, next) => {
    const args = [req, res] as [Req, Res];
    const fail = (error: unknown) => next(asFailure(error));
    gate.decide(args).then((admission) => {
      if (admission === undefined) return next();
      if (admission === 'denied') return deny(res);
      const permit = admit(gate, admission, args, req, res);
      args[0].rateLimit = permit;
      return permit.allowed ? next() : refuse(permit, ...args).catch(fail);
    }, fail);
  };
}

function deny(res: ServerResponse): void {
  if (res.headersSent) return;
  res.statusCode = DENIED_STATUS;
  res.setHeader('Content-Type', JSON_TYPE);
  res.end(JSON.stringify(DENIED_BODY));
}
