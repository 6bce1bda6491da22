// The drafts are versions of https://datatracker.ietf.org/doc/draft-ietf-httpapi-ratelimit-headers/
import { isConcurrency } from '../../decision.ts';
import { HeadgateError, type InputCode } from '../../errors.ts';
import type { Decision, LimitStatus } from '../../index.ts';
import { checkChoice, MAX_READ_LENGTH } from '../../limits/check.ts';
import { wholeSeconds } from './refusal.ts';
import { type HeaderSink, type HeaderWriter, type Report, statusesOf } from './report.ts';
import type { HeaderStyle } from './types.ts';

const WRITERS: Record<HeaderStyle, HeaderWriter> = {
  'draft-6': writeDraft6,
  'draft-7': writeDraft7,
  'draft-8': writeDraft8,
  legacy: writeLegacy,
};

/** `name` is what the user knows the value as. */
export function parseHeaderStyles(
  headers: unknown = 'draft-6',
  name = 'headers',
  code: InputCode = 'INVALID_CONFIG',
): HeaderWriter[] {
  if (headers === false) return [];
  const choices = Object.keys(WRITERS) as HeaderStyle[];
  const given: unknown[] = Array.isArray(headers) && headers.length <= MAX_READ_LENGTH ? headers : [headers];
  const styles = new Set(Array.from(given, (style) => checkChoice(style, name, choices, code)));
  if (styles.has('draft-8') && (styles.has('draft-6') || styles.has('draft-7'))) {
    throw new HeadgateError(
      code,
      `${name} cannot have 'draft-8' with an earlier draft: they write the same fields. Keep one.`,
    );
  }
  return [...styles].map((style) => WRITERS[style]);
}

/** Whether the decision knows of a limit to tell the client about. */
export function hasQuota({ limit, reason }: Decision): boolean {
  return limit !== Infinity && reason !== 'unavailable';
}

function writeDraft6(sink: HeaderSink, binding: Decision, reports: readonly Report[]): void {
  write(sink, 'RateLimit-Policy', quotaPolicies(statusesOf(reports)));
  write(sink, 'RateLimit-Limit', binding.limit);
  write(sink, 'RateLimit-Remaining', binding.remaining);
  write(sink, 'RateLimit-Reset', wholeSeconds(resetMs(binding, binding)));
}

function writeDraft7(sink: HeaderSink, binding: Decision, reports: readonly Report[]): void {
  const reset = parameter(', reset=', wholeSeconds(resetMs(binding, binding)));
  write(sink, 'RateLimit-Policy', quotaPolicies(statusesOf(reports)));
  write(sink, 'RateLimit', `limit=${binding.limit}, remaining=${binding.remaining}${reset}`);
}

function writeDraft8(sink: HeaderSink, binding: Decision, reports: readonly Report[]): void {
  const statuses = statusesOf(reports);
  const names = uniqueNames(statuses).map(structuredString);
  const policies = statuses.map((status, index) => {
    const unit = isConcurrency(status) ? 'qu="concurrent-requests"' : `w=${wholeSeconds(status.perMs)}`;
    return `${names[index]};q=${status.limit};${unit}`;
  });
  const states = statuses.map(
    (status, index) =>
      `${names[index]};r=${status.remaining}${parameter(';t=', wholeSeconds(resetMs(status, binding)))}`,
  );
  write(sink, 'RateLimit-Policy', policies.join(', ') || undefined);
  write(sink, 'RateLimit', states.join(', ') || undefined);
}

function writeLegacy(sink: HeaderSink, binding: Decision): void {
  write(sink, 'X-RateLimit-Limit', binding.limit);
  write(sink, 'X-RateLimit-Remaining', binding.remaining);
  write(sink, 'X-RateLimit-Reset', wholeSeconds(Date.now() + resetMs(binding, binding)));
}

/** With no value, it takes back what an earlier middleware wrote. */
function write(sink: HeaderSink, name: string, value: string | number | undefined): void {
  if (value === undefined) sink.removeHeader(name);
  else sink.setHeader(name, `${value}`);
}

function parameter(prefix: string, value: number | undefined): string {
  return value === undefined ? '' : prefix + value;
}

/** A limit that refuses resets when the request would pass, so that the headers agree with `Retry-After`. */
function resetMs({ retryAfterMs, resetAfterMs }: Decision | LimitStatus, binding: Decision): number {
  if (binding.allowed || retryAfterMs === 0) return resetAfterMs;
  // No wait makes room for a cost that is too large, but the limit itself still resets.
  return binding.reason === 'too-large' ? resetAfterMs : retryAfterMs;
}

/** Drafts 6 and 7 need a window for each policy, and allow no two with one quota: the longer window says more. */
function quotaPolicies(statuses: readonly LimitStatus[]): string | undefined {
  let policies: string | undefined;
  for (const status of statuses) {
    if (isConcurrency(status)) continue;
    let longest: LimitStatus | undefined;
    for (const other of statuses)
      if (other.limit === status.limit && other.perMs > (longest?.perMs ?? 0)) longest = other;
    if (longest !== status) continue;
    const policy = quotaPolicy(status);
    policies = policies === undefined ? policy : `${policies}, ${policy}`;
  }
  return policies;
}

let lastPolicy = { limit: 0, perMs: 0, text: '' };

/** Most requests meet the same limit as the one before. */
function quotaPolicy({ limit, perMs }: LimitStatus): string {
  if (limit !== lastPolicy.limit || perMs !== lastPolicy.perMs) {
    lastPolicy = { limit, perMs, text: `${limit};w=${wholeSeconds(perMs)}` };
  }
  return lastPolicy.text;
}

/** Limits that share a name are told apart by their limiters' names, and failing that by number. */
function uniqueNames(statuses: readonly LimitStatus[]): string[] {
  const taken = new Set<string>();
  return statuses.map(({ limiter, name }) => {
    const isShared = statuses.some((other) => other.name === name && other.limiter !== limiter);
    const stem = isShared ? `${limiter}:${name}` : name;
    let unique = stem;
    for (let copy = 2; taken.has(unique); copy++) unique = `${stem}-${copy}`;
    taken.add(unique);
    return unique;
  });
}

/** A structured field's string holds only printable ASCII (RFC 9651), so the rest is percent-encoded. */
function structuredString(text: string): string {
  const ascii = text.replace(/[^\x20-\x24\x26-\x7e]+/g, (run) =>
    Array.from(new TextEncoder().encode(run), (byte) => `%${byte.toString(16).padStart(2, '0')}`).join(''),
  );
  return `"${ascii.replace(/["\\]/g, '\\$&')}"`;
}
