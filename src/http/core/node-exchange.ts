// What the adapters over Node's request and response have in common.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Permit } from '../../index.ts';
import type { Origin } from './client-address.ts';
import type { Admission, Gate } from './gate.ts';
import { whenEnded } from './node-ending.ts';
import { retryAfter } from './refusal.ts';
import { addReport, reportsOf, writeReports } from './report.ts';

/** For frameworks whose first argument has Node's `headers` and `socket`. */
export const nodeOrigin: Origin<[request: Pick<IncomingMessage, 'headers' | 'socket'>, ...rest: unknown[]]> = {
  header: ([request], name) => request.headers[name] as string | undefined,
  peer: ([request]) => request.socket?.remoteAddress,
  trustAdvice: 'trustProxy: 1',
};

/** Writes the headers, and sees to it that an allowed permit ends when the response does. */
export function admit<Args extends unknown[]>(
  gate: Gate<Args>,
  { permit, report }: Admission,
  args: Args,
  request: IncomingMessage,
  response: ServerResponse,
): Permit {
  if (permit.allowed && gate.needsEnding(permit)) {
    whenEnded(request.socket, response, (status) => gate.finish(permit, status, args));
  }
  try {
    if (report !== undefined) {
      const reports = reportsOf(response);
      addReport(reports, report);
      writeReports(response, reports);
    }
    const seconds = retryAfter(permit);
    if (seconds !== undefined) response.setHeader('Retry-After', seconds);
  } catch (error) {
    // A timeout may have answered while the decision was pending. Asking first would slow every Express request.
    if (!response.headersSent) throw error;
  }
  return permit;
}

/** To a `next` callback, `undefined` or `'route'` would mean "go on" and not "this failed". */
export function asFailure(thrown: unknown): object {
  if (typeof thrown === 'object' && thrown !== null) return thrown;
  return new Error('A rate limit function threw something other than an error.', { cause: thrown });
}
