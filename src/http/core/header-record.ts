import { type Decision, HeadgateError } from '../../index.ts';
import { kindOnly } from '../../limits/check.ts';
import { hasQuota, parseHeaderStyles } from './headers.ts';
import { retryAfter } from './refusal.ts';
import { type HeaderSink, writeReports } from './report.ts';
import type { HeaderStyle } from './types.ts';

const CODE = 'INVALID_ARGUMENT';

/**
 * The headers that an adapter would send for a decision, with `Retry-After` on a refusal. Default style: `'draft-6'`.
 *
 * @example
 * const decision = await limiter.tryConsume(userId);
 * if (!decision.allowed) return new Response(null, { status: 429, headers: rateLimitHeaders(decision) });
 */
export function rateLimitHeaders(
  decision: Decision,
  style?: HeaderStyle | readonly HeaderStyle[] | false,
): Record<string, string> {
  if (typeof decision?.allowed !== 'boolean' || !Array.isArray(decision.limits)) {
    const advice =
      'Pass the result of await limiter.tryConsume(key) itself: a copy by { ...decision } lacks its limits.';
    throw new HeadgateError(CODE, `rateLimitHeaders takes a decision, but got ${kindOnly(decision)}. ${advice}`);
  }
  const styles = parseHeaderStyles(style, 'style', CODE);
  const headers = new Map<string, string>();
  const sink: HeaderSink = {
    setHeader: (name, value) => headers.set(name, value),
    removeHeader: (name) => headers.delete(name),
  };
  if (hasQuota(decision)) writeReports(sink, [{ source: sink, decision, statuses: ({ limits }) => limits, styles }]);
  const seconds = retryAfter(decision);
  if (seconds !== undefined) headers.set('Retry-After', seconds);
  return Object.fromEntries(headers);
}
