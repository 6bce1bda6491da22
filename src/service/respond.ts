import type { ServerResponse } from 'node:http';
import { JSON_TYPE } from '../http/core/refusal.ts';

export type Log = (line: string) => void;

const waiting: [response: ServerResponse, body: string | undefined][] = [];

function endAll(): void {
  for (const [response, body] of waiting.splice(0)) response.end(body);
}

/** Waking the proxy costs more than a decision, so the answers of one turn of the event loop leave together. */
export function endWithTurn(response: ServerResponse, body?: string): void {
  if (waiting.push([response, body]) === 1) setImmediate(endAll);
}

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.statusCode = status;
  response.setHeader('Content-Type', JSON_TYPE);
  endWithTurn(response, JSON.stringify(body));
}

const ERRORS = {
  400: 'bad_request',
  401: 'unauthorized',
  403: 'forbidden',
  404: 'not_found',
  405: 'method_not_allowed',
  408: 'request_timeout',
  413: 'body_too_large',
  415: 'unsupported_media_type',
  431: 'headers_too_large',
} as const;

export type ErrorStatus = keyof typeof ERRORS;

export function errorBody(status: ErrorStatus, message: string): { error: string; message: string } {
  return { error: ERRORS[status], message };
}

export function sendError(response: ServerResponse, status: ErrorStatus, message: string): void {
  sendJson(response, status, errorBody(status, message));
}
