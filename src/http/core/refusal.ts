import type { Decision } from '../../index.ts';

/** `undefined` for a wait with no end. Rounds up, or a client that obeys it returns early and is refused again. */
export function wholeSeconds(ms: number): number | undefined {
  return Number.isFinite(ms) ? Math.ceil(ms / 1000) : undefined;
}

export function refusalStatus(decision: Decision): 429 | 503 {
  return decision.reason === 'unavailable' ? 503 : 429;
}

/** The value of `Retry-After`, if the decision calls for one. */
export function retryAfter(decision: Decision): string | undefined {
  return decision.allowed ? undefined : wholeSeconds(decision.retryAfterMs)?.toString();
}

export function refusalBody(decision: Decision): { error: 'too_many_requests'; retryAfter: number | null } {
  return { error: 'too_many_requests', retryAfter: wholeSeconds(decision.retryAfterMs) ?? null };
}

export const JSON_TYPE = 'application/json; charset=utf-8';

/** The answer to a request that a policy's `deny` list turns away. */
export const DENIED_STATUS = 403;
export const DENIED_BODY = { error: 'forbidden' } as const;
