// Limits as people read them.

import { formatDuration } from './duration.ts';
import type { AnyLimit } from './types.ts';

const UNIT_NAMES: Record<string, string> = { '1s': 's', '1m': 'min', '1h': 'hour', '1d': 'day' };

/** Text that `limits` takes back as a sliding window: `100/min`, `5/15m`. */
export function rateText(count: number, perMs: number): string {
  const period = formatDuration(perMs);
  return `${count}/${UNIT_NAMES[period] ?? period}`;
}

export function limitText(limit: AnyLimit): string {
  switch (limit.algorithm) {
    case 'slidingWindow':
      return rateText(limit.limit, limit.per);
    case 'slidingLog':
      return `${rateText(limit.limit, limit.per)} log`;
    case 'fixedWindow':
      return `${rateText(limit.limit, limit.per)} fixed`;
    case 'calendarWindow':
      return `${limit.limit}/calendar ${limit.per}`;
    case 'gcra':
      return `${rateText(limit.limit, limit.per)} burst ${limit.burst ?? limit.limit}`;
    case 'tokenBucket':
      return `${rateText(limit.refill, limit.per)} burst ${limit.capacity}`;
    case 'concurrency':
      return `${limit.limit} at once`;
  }
}
