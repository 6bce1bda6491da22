import { HeadgateError } from '../errors.ts';
import type { Limiter, Permit } from '../limiter/types.ts';
import { kindOnly } from '../limits/check.ts';
import type { NoInfer } from '../limits/inference.ts';
import { Backoff } from './backoff.ts';
import { discardBody, watchBody } from './body.ts';
import { readHint } from './hints.ts';
import { readOptions, type ThrottledFetchOptions } from './options.ts';
import { NO_PAUSE, pauseKey, sleep } from './pause.ts';
import { type Fetch, ReplayableRequest } from './request.ts';

export type { ThrottledFetchOptions };

/**
 * A `fetch` that waits its turn on `limiter`, obeys the server's rate-limit headers, and sends a refused request again.
 * A pause that a server asks for holds for every process on the limiter's store, and by default for the whole host:
 * give a `key` if its API has several quotas, as GitHub's has.
 *
 * ```ts
 * const crm = throttledFetch(createLimiter({ limits: '100/min' }));
 * const response = await crm('https://crm.example.com/contacts/7');
 * ```
 */
export function throttledFetch<Tier extends string, Name extends string>(
  limiter: Limiter<Tier, Name>,
  options?: ThrottledFetchOptions<NoInfer<Name>>,
): Fetch;
export function throttledFetch(limiter: Limiter, options: ThrottledFetchOptions = {}): Fetch {
  if (typeof limiter?.acquire !== 'function') {
    const advice = "Write throttledFetch(createLimiter({ limits: '10/s' })).";
    throw new HeadgateError(
      'INVALID_CONFIG',
      `throttledFetch takes a limiter, but got ${kindOnly(limiter)}. ${advice}`,
    );
  }
  const settings = readOptions(options);
  const backoff = new Backoff();

  return async (input, init) => {
    const request = new ReplayableRequest(input, init);
    const { signal } = request;
    const key = await request.evaluate(settings.key ?? new URL(request.url).host);
    const cost = await request.evaluate(settings.cost);

    let waitLeftMs = settings.maxWaitMs;
    let refusal: Response | undefined;
    let pause = NO_PAUSE;
    let leastBackoffMs = 0;
    for (let retriesLeft = settings.retries; ; retriesLeft--) {
      const waitingSince = performance.now();
      let permit: Permit;
      try {
        if (pause.ownMs > 0) await sleep(pause.ownMs, signal);
        permit = await limiter.acquire(key, { cost, signal, maxWait: waitLeftMs - pause.ownMs });
      } catch (error) {
        if (refusal && !signal?.aborted) return refusal;
        void discardBody(refusal);
        throw error;
      }
      void discardBody(refusal);
      // The pause counts in full even where the limiter's clock is a manual one, and no real time has passed.
      waitLeftMs = Math.max(0, waitLeftMs - Math.max(pause.ms, Math.floor(performance.now() - waitingSince)));

      try {
        let backoffMs = Math.max(backoff.pauseMs(key), leastBackoffMs);
        const response = await request.send(settings.fetch, retriesLeft === 0);
        const hint = readHint(response, request.method);
        // A success shows that the last pause was long enough, even if it used up the quota again.
        if (response.ok || hint.pauseMs !== undefined) backoff.reset(key);
        if (response.ok) backoffMs = backoff.pauseMs(key);
        if (hint.pauseMs === undefined) {
          backoff.double(key, backoffMs);
          leastBackoffMs = backoffMs * 2;
        }
        // Pause before releasing, or the next waiter would be sent straight into the same refusal.
        pause = await pauseKey(limiter, key, Math.min(hint.pauseMs ?? backoffMs, settings.maxPauseMs));
        if (!hint.isRetryable || retriesLeft === 0 || pause.ms > waitLeftMs) {
          return await holdUntilBodyEnds(permit, response);
        }
        refusal = response;
      } catch (error) {
        await permit.release();
        throw error;
      }
      await permit.release();
    }
  };
}

function holdUntilBodyEnds(permit: Permit, response: Response): Response | Promise<Response> {
  const holdsPlace = permit.limits.some(({ perMs }) => perMs === 0);
  return holdsPlace ? watchBody(response, () => permit.release()) : response;
}
