// Who may ask the service.
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { parseRange, type Range, RangeSet } from '../limits/ranges.ts';
import { sendError } from './respond.ts';

const LOOPBACK = ['127.0.0.0/8', '::1'].map((text) => parseRange(text) as Range);
const loopback = new RangeSet(LOOPBACK);

const isLoopback = (address: string | undefined): boolean => loopback.hasAddress(address);

/** Whether a connection comes from loopback or from one of the ranges. */
export function peerCheck(ranges: readonly Range[]): (socket: Socket) => boolean {
  const allowed = new RangeSet([...LOOPBACK, ...ranges]);
  const known = new WeakSet<Socket>();
  return (socket) => known.has(socket) || (allowed.hasAddress(socket.remoteAddress) && Boolean(known.add(socket)));
}

/** Of one length whatever the text, so that comparing takes the same time. */
const digestOf = (text: string): Buffer => createHash('sha256').update(text).digest();

/** The guard of `/v1`. It answers the request itself if it returns false. */
export function apiGuard(token: string | undefined): (request: IncomingMessage, response: ServerResponse) => boolean {
  if (token === undefined) return admitsLocal;
  const expected = digestOf(token);
  return (request, response) => {
    const given = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? '')?.[1];
    if (given !== undefined && timingSafeEqual(digestOf(given), expected)) return true;
    response.setHeader('WWW-Authenticate', 'Bearer');
    sendError(response, 401, "Send the service's HEADGATE_TOKEN as Authorization: Bearer TOKEN.");
    return false;
  };
}

/** `Host` keeps out a web page whose own name has been pointed at loopback, and a proxy that passes on a public name. */
function admitsLocal({ socket, headers: { host = '' } }: IncomingMessage, response: ServerResponse): boolean {
  if (isLoopback(socket.remoteAddress) && (/^localhost(:\d+)?$/i.test(host) || isLoopback(host))) return true;
  const rule = 'With no token, /v1 answers only a loopback peer that calls it by a loopback name, such as 127.0.0.1.';
  sendError(response, 403, `${rule} Set HEADGATE_TOKEN for the service, and send that as a bearer token.`);
  return false;
}
