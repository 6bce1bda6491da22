import { concurrency, createLimiter, gcra, slidingLog } from 'headgate';
import { throttledFetch } from 'headgate/outbound';
import { eventsOf } from './events.js';

export const MAX_REPLY_TOKENS = 4000;
/** The share of each limit that batch work leaves for interactive calls. */
export const BATCH_HEADROOM = 0.25;
/** We count a call when it leaves and the provider when it arrives, so our periods are longer by this. */
const JITTER_MS = 100;

export const guessTokens = (text) => Math.ceil(text.length / 4);

/** The provider's allowance. Every process on the store shares it. */
export function providerLimiter(store, { requests, tokens, perMs, streams, tokensPerDay }) {
  const per = perMs + JITTER_MS;
  return createLimiter({
    name: 'provider',
    store,
    limits: {
      requests: slidingLog({ limit: requests, per }),
      // Without this a backlog takes a period's requests at once, and other tenants wait for the next period.
      pace: gcra({ limit: requests, per, burst: Math.ceil(requests / 10) }),
      tokens: slidingLog({ limit: tokens, per }),
      tokensPerDay: `${tokensPerDay}/day`,
      streams: concurrency({ limit: streams }),
    },
  });
}

const isBatch = (request) => request.headers.get('x-priority') === 'batch';
const costOf = (tokens) => ({ tokens, tokensPerDay: tokens });

/** A `fetch` that waits for its share of that allowance. */
export function providerFetch(limiter, { batchHeadroom = BATCH_HEADROOM } = {}) {
  return throttledFetch(limiter, {
    key: 'chat',
    maxWait: '1m',
    // Within this process, interactive calls go first and tenants take turns.
    priority: (request) => (isBatch(request) ? 0 : 1),
    group: (request) => request.headers.get('x-tenant'),
    // Other processes cannot see this one's queue, so batch work leaves room for their interactive calls.
    headroom: (request) => (isBatch(request) ? batchHeadroom : 0),
    // The most that the call can use, so that calls in flight never add up to more than the provider allows.
    async cost(request) {
      const { prompt, max_tokens: maxTokens = MAX_REPLY_TOKENS } = await request.json();
      return costOf(guessTokens(prompt) + maxTokens);
    },
    async settle(response) {
      if (!response.ok) return costOf(0);
      for await (const { usage } of eventsOf(response)) if (usage) return costOf(usage.total_tokens);
    },
  });
}
