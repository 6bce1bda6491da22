// Where a key stands, in words and as JSON.
import type { Inspection, LimitStatus } from '../index.ts';
import { formatDuration } from '../limits/duration.ts';
import { jsonOfKey } from '../limits/key-json.ts';
import { limitText } from '../limits/limit-text.ts';
import type { AnyLimit } from '../limits/types.ts';
import { count, duration, plural } from './text.ts';

export function inspectionJson(inspection: Inspection): object {
  const { key, label, limits, blockedForMs, strikes, storedLimits, storedLimitsForMs } = inspection;
  return { key: jsonOfKey(key), label, limits, blockedForMs, strikes, storedLimits, storedLimitsForMs };
}

/** `for 5m`, or `until lifted`. */
export function howLong(ms: number, until: string): string {
  return ms === Infinity ? `until ${until}` : `for ${duration(ms)}`;
}

export function usageText(limits: readonly LimitStatus[]): string {
  return limits.map(({ name, used, limit }) => `${count(used)} of ${count(limit)} (${name})`).join(', ');
}

/** A limit is shown with its name, unless that is only its period. */
export function limitsText(limits: Readonly<Record<string, AnyLimit | 'unlimited'>>): string {
  const texts = Object.entries(limits).map(([name, limit]) => {
    if (limit === 'unlimited') return `${name}: unlimited`;
    const isNamedByPeriod = 'per' in limit && typeof limit.per === 'number' && name === formatDuration(limit.per);
    return isNamedByPeriod ? limitText(limit) : `${name}: ${limitText(limit)}`;
  });
  return texts.join('; ') || 'unlimited';
}

export function storedText({ storedLimits, storedLimitsForMs = Infinity }: Inspection): string {
  return storedLimits === undefined ? '' : `${limitsText(storedLimits)} ${howLong(storedLimitsForMs, 'cleared')}`;
}

/** What `reset` would forget, each as a phrase. */
export function penaltiesOf({ blockedForMs, strikes }: Inspection): string[] {
  return [
    ...(blockedForMs > 0 ? [`a block ${howLong(blockedForMs, 'lifted')}`] : []),
    ...(strikes > 0 ? [plural(strikes, 'strike')] : []),
  ];
}
