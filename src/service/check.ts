// `/check`: whether a proxy may pass a request on. Proxies pass on a 5xx, so it never gives one.
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { holdsPlace } from '../decision.ts';
import { writeHeaders } from '../http/core/node-exchange.ts';
import type { PolicyRequest, Verdict } from '../http/core/policy.ts';
import { DENIED_BODY, DENIED_STATUS, refusalBody } from '../http/core/refusal.ts';
import { type HeaderSink, type Report, writeReports } from '../http/core/report.ts';
import type { Permit } from '../index.ts';
import type { Range } from '../limits/ranges.ts';
import type { PolicyEnforcer } from '../policy/enforcer.ts';
import type { RuleEntry } from '../policy/types.ts';
import { peerCheck } from './access.ts';
import { ForwardedRequest, type Forwarding, lastHeader } from './forwarded.ts';
import type { CheckCounts } from './metrics.ts';
import { endWithTurn, sendError, sendJson } from './respond.ts';

export const CHECK_PATH = '/check';

export interface CheckSettings extends Forwarding {
  readonly isEnvoy: boolean;
  readonly allowFrom: readonly Range[];
}

const LACKS_URI =
  "The request has no X-Forwarded-Uri. Have the proxy set it to the client's path and query; " +
  'for Envoy, start the service with --proxy envoy.';

/** `logRarely` is for what any request could cause again and again. */
export function checkRoute(
  enforcer: PolicyEnforcer,
  settings: CheckSettings,
  counts: CheckCounts,
  logRarely: (topic: string, line: string) => void,
): RequestListener {
  const isAllowedPeer = peerCheck(settings.allowFrom);
  const describe = settings.isEnvoy ? describedByEnvoy : describedByHeaders;

  function decide(client: PolicyRequest, response: ServerResponse): void {
    const verdict = enforcer.judge(client) as Verdict<RuleEntry>;
    if (verdict === 'denied') {
      counts.denied++;
      sendJson(response, DENIED_STATUS, DENIED_BODY);
    } else if (verdict === 'exempt' || verdict.length === 0) {
      counts[verdict === 'exempt' ? 'exempt' : 'allowed']++;
      allow(response, undefined);
    } else {
      const permit = enforcer.acquire(verdict);
      if (!(permit instanceof Promise)) answer(verdict, permit, response);
      else permit.then((given) => answer(verdict, given, response)).catch((error) => fail(error, response));
    }
  }

  function answer(entries: readonly RuleEntry[], permit: Permit, response: ServerResponse): void {
    const report = enforcer.report(entries, permit);
    counts[permit.allowed ? 'allowed' : 'refused']++;
    // A key's stored limits can bring a concurrency limit, whose place nobody else would free.
    if (holdsPlace(permit)) void permit.release();
    if (permit.allowed) {
      allow(response, report);
    } else {
      writeHeaders(response, report, permit);
      sendJson(response, 429, refusalBody(permit));
    }
  }

  function fail(error: unknown, response: ServerResponse): void {
    // A client that has left has no address, and needs no answer.
    if (response.headersSent || response.destroyed) return;
    logRarely('fault', `Refused a request that could not be decided: ${(error as Error).message}`);
    counts.refused++;
    response.setHeader('Retry-After', '1');
    sendJson(response, 429, { error: 'too_many_requests', retryAfter: 1 });
  }

  return (request, response) => {
    // A proxy may pass on a body's length without the body, and the next request would be read in its place.
    if (Number(request.headers['content-length']) > 0 || request.headers['transfer-encoding'] !== undefined) {
      response.shouldKeepAlive = false;
    }
    if (!isAllowedPeer(request.socket)) {
      const problem = `${request.socket.remoteAddress} may not ask /check. If it is your proxy, add it to --allow-from.`;
      logRarely('peer', problem);
      counts.invalid++;
      return sendError(response, 403, problem);
    }
    const client = describe(request, settings);
    if (client === undefined) {
      logRarely('uri', LACKS_URI);
      counts.invalid++;
      return sendError(response, 400, LACKS_URI);
    }
    try {
      decide(client, response);
    } catch (error) {
      fail(error, response);
    }
  };
}

/** Node writes headers that come all at once faster than those set one by one. */
class Fields implements HeaderSink {
  readonly byName: Record<string, string> = { 'Content-Length': '0' };

  setHeader(name: string, value: string): void {
    this.byName[name] = value;
  }

  removeHeader(name: string): void {
    delete this.byName[name];
  }
}

/** Empty, since a body costs nginx and Caddy their connection, and 200, since Envoy takes 204 for a refusal. */
function allow(response: ServerResponse, report: Report | undefined): void {
  const fields = new Fields();
  if (report !== undefined) writeReports(fields, [report]);
  endWithTurn(response.writeHead(200, fields.byName));
}

function describedByHeaders(request: IncomingMessage, forwarding: Forwarding): PolicyRequest | undefined {
  const target = lastHeader(request, 'x-forwarded-uri');
  if (!target) return undefined;
  const method = lastHeader(request, 'x-forwarded-method') || (request.method as string);
  const host = lastHeader(request, 'x-forwarded-host') || request.headers.host;
  return new ForwardedRequest(request, forwarding, method, target, host);
}

/** Envoy passes on the client's X-Forwarded-Uri and its kin if asked to, and sets none of them. */
function describedByEnvoy(request: IncomingMessage, forwarding: Forwarding): PolicyRequest {
  const rest = (request.url as string).slice(CHECK_PATH.length);
  const target = rest.startsWith('/') ? rest : `/${rest}`;
  return new ForwardedRequest(request, forwarding, request.method as string, target, request.headers.host);
}
