// Node's request, as a policy reads it.
import type { IncomingMessage } from 'node:http';
import type { SentRequest } from './policy.ts';

/** Express keeps the whole path in `originalUrl` under a mount, as Fastify does after a rewrite. */
export function sentByNode(request: IncomingMessage & { originalUrl?: string }, url = request.url): SentRequest {
  const { headers } = request;
  return {
    method: request.method ?? 'GET',
    target: request.originalUrl ?? url ?? '/',
    host: (headers[':authority'] as string | undefined) ?? headers.host,
    header: (name) => headerOf(request, name),
  };
}

/** A list if it was sent twice, which `headers` hides by joining the values or keeping the first. */
export function headerOf({ headers, rawHeaders = [] }: IncomingMessage, name: string): string | string[] | undefined {
  const value = Object.hasOwn(headers, name) ? headers[name] : undefined;
  if (value === undefined || value === null) return undefined;
  if (Array.isArray(value)) return value.map(String);
  const sent: string[] = [];
  for (let index = 0; index < rawHeaders.length; index += 2) {
    const rawName = rawHeaders[index];
    if (rawName.length === name.length && rawName.toLowerCase() === name) sent.push(rawHeaders[index + 1]);
  }
  // Earlier middleware may have set the header, and then its word stands.
  const isAsSent = sent.length > 1 && [sent[0], sent.join(', '), sent.join('; ')].includes(value);
  return isAsSent ? sent : String(value);
}
