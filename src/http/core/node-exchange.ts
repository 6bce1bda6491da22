// What the adapters over Node's request and response have in common.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Decision, Permit } from '../../index.ts';
import type { PendingAnswer } from './answer.ts';
import type { Origin } from './client-address.ts';
import type { Admission, Gate } from './gate.ts';
import { whenEnded } from './node-ending.ts';
import { sentByNode } from './node-request.ts';
import { retryAfter } from './refusal.ts';
import { addReport, type Report, reportsOf, writeReports } from './report.ts';

/** For frameworks whose first argument has Node's `headers` and `socket`. */
export const nodeOrigin: Origin<[request: Pick<IncomingMessage, 'headers' | 'socket'>, ...rest: unknown[]]> = {
  sent: ([request]) => sentByNode(request as IncomingMessage),
  header: ([request], name) => request.headers[name] as string | undefined,
  peer: ([request]) => request.socket?.remoteAddress,
  trustAdvice: 'trustProxy: 1',
};

/** Addresses that are kept for documentation, and more of them than any app has proxies. */
const STRANGERS = Array.from({ length: 32 }, (_, index) => `203.0.113.${index + 1}`);

/**
 * Whether Express or Fastify would believe a chain of strangers to its far end. Fastify does not show its setting, and
 * either takes a function, so this reads `ip` from a likeness of the request.
 */
export function believesStrangers([request]: [request: object, ...rest: unknown[]]): boolean {
  const socket = { remoteAddress: '198.51.100.1' };
  const raw = { headers: { 'x-forwarded-for': STRANGERS.join() }, socket, connection: socket };
  try {
    return Object.create(request, Object.getOwnPropertyDescriptors({ ...raw, raw })).ip === STRANGERS[0];
  } catch {
    // An app's own `ip` may need more of a request than this.
    return false;
  }
}

/** Writes the headers, and sees to it that an allowed permit ends when the response does. */
export function admit<Args extends unknown[]>(
  gate: Gate<Args>,
  admission: Admission,
  args: Args,
  request: IncomingMessage,
  response: ServerResponse,
): Permit {
  const { permit, report, answer } = admission;
  if (answer !== undefined) watchAnswer(answer, request, response);
  if (permit.allowed && gate.needsEnding(admission)) {
    whenEnded(request.socket, response, (status) => gate.finish(admission, status, args));
  }
  try {
    writeHeaders(response, report, permit);
  } catch (error) {
    // A timeout may have answered while the decision was pending. Asking first would slow every Express request.
    if (!response.headersSent) throw error;
  }
  return permit;
}

export function writeHeaders(response: ServerResponse, report: Report | undefined, decision: Decision): void {
  if (report !== undefined) {
    const reports = reportsOf(response);
    addReport(reports, report);
    writeReports(response, reports);
  }
  const seconds = retryAfter(decision);
  if (seconds !== undefined) response.setHeader('Retry-After', seconds);
}

/** One 'pipe' listener serves all of a response's answers, as in GraphQL, since Node warns of a leak at eleven. */
const pipes = new WeakMap<ServerResponse, Promise<unknown>>();

/** A handler has answered once it ends the response or pipes a stream to it. */
function watchAnswer(answer: PendingAnswer, request: IncomingMessage, response: ServerResponse): void {
  const piped = pipes.get(response) ?? new Promise((resolve) => response.once('pipe', resolve));
  pipes.set(response, piped);
  void piped.then(answer.give);
  whenEnded(request.socket, response, () => {
    // A response whose client has left emits nothing more. Wrapped this late, it is outside all other wrappers.
    if (response.writableEnded) answer.give();
    else answer.giveOnCall(response, 'end', 'destroy');
  });
}

/** To a `next` callback, `undefined` or `'route'` would mean "go on" and not "this failed". */
export function asFailure(thrown: unknown): object {
  if (typeof thrown === 'object' && thrown !== null) return thrown;
  return new Error('A rate limit function threw something other than an error.', { cause: thrown });
}
