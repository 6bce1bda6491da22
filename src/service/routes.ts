// Routes match the target as sent: a client's `/../v1/consume` behind `/check` stays a check.
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { apiGuard } from './access.ts';
import type { Api } from './api.ts';
import { CHECK_PATH } from './check.ts';
import { METRICS_TYPE } from './metrics.ts';
import { sendError, sendJson } from './respond.ts';

export interface Parts {
  readonly check: RequestListener;
  readonly isEnvoy: boolean;
  readonly api: Api;
  readonly token: string | undefined;
  metricsText(): string;
  onFault(error: unknown): void;
}

const NOT_FOUND = 'The routes are /check, /v1/consume, /v1/peek, /healthz and /metrics.';
const NOT_ENVOY = 'Paths below /check are for Envoy. Ask /check itself, or start the service with --proxy envoy.';

function hasMethod(request: IncomingMessage, response: ServerResponse, ...methods: string[]): boolean {
  if (methods.includes(request.method as string)) return true;
  response.setHeader('Allow', methods.join(', '));
  sendError(response, 405, `Use ${methods[0]}.`);
  return false;
}

export function createRouter({ check, isEnvoy, api, token, metricsText, onFault }: Parts): RequestListener {
  const admits = apiGuard(token);
  return (request, response) => {
    const target = request.url as string;
    const queryAt = target.indexOf('?');
    const path = queryAt < 0 ? target : target.slice(0, queryAt);
    if (path === CHECK_PATH) return check(request, response);
    if (path.startsWith(`${CHECK_PATH}/`)) {
      return isEnvoy ? check(request, response) : sendError(response, 404, NOT_ENVOY);
    }
    if (path === '/v1/consume' || path === '/v1/peek') {
      if (!hasMethod(request, response, 'POST') || !admits(request, response)) return;
      api.answer(request, response, path === '/v1/peek').catch((error) => {
        onFault(error);
        sendJson(response, 500, { error: 'internal', message: "The service's log has the cause." });
      });
    } else if (path === '/healthz') {
      if (hasMethod(request, response, 'GET', 'HEAD')) response.setHeader('Content-Type', 'text/plain').end('ok\n');
    } else if (path === '/metrics') {
      if (hasMethod(request, response, 'GET', 'HEAD'))
        response.setHeader('Content-Type', METRICS_TYPE).end(metricsText());
    } else {
      sendError(response, 404, NOT_FOUND);
    }
  };
}
