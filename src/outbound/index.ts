import { holdsPlace } from '../decision.ts';
import { HeadgateError } from '../errors.ts';
import type { AcquireOptions, Limiter, Permit } from '../limiter/types.ts';
import { kindOnly } from '../limits/check.ts';
import type { NoInfer } from '../limits/inference.ts';
import { Backoff } from './backoff.ts';
import { discardBody, watchBody } from './body.ts';
import { readHint } from './hints.ts';
import { ACQUIRE_OPTIONS, readOptions, type Settings, type ThrottledFetchOptions } from './options.ts';
import { NO_PAUSE, pauseKey, sleep } from './pause.ts';
import { type Fetch, ReplayableRequest } from './request.ts';
import { settleFromBody } from './settle.ts';

export type { ThrottledFetchOptions };

interface Try {
  readonly response: Response;
  readonly permit: Permit;
}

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
  options?: ThrottledFetchOptions<NoInfer<Name>, NoInfer<Tier>>,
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
  const { settle } = settings;
  const backoff = new Backoff();

  /** The response as the caller gets it. Its permit ends with its body. */
  function deliver(request: ReplayableRequest, { response, permit }: Try): Response | Promise<Response> {
    if (!settle) return holdsPlace(permit) ? watchBody(response, () => permit.release()) : response;
    const findCost = (copy: Response) => request.evaluate((sent) => settle(copy, sent));
    return settleFromBody(response, { limiterName: limiter.name, permit, holdsPlace: holdsPlace(permit), findCost });
  }

  return async (input, init) => {
    const request = new ReplayableRequest(input, init);
    const { signal } = request;
    const key = await request.evaluate(settings.key ?? new URL(request.url).host);
    const call = await callOptionsOf(request, settings);

    let waitLeftMs = settings.maxWaitMs;
    let refusal: Try | undefined;
    let pause = NO_PAUSE;
    let leastBackoffMs = 0;
    for (let retriesLeft = settings.retries; ; retriesLeft--) {
      const waitingSince = performance.now();
      let permit: Permit;
      try {
        if (pause.ownMs > 0) await sleep(pause.ownMs, signal);
        permit = await limiter.acquire(key, { ...call, signal, maxWait: waitLeftMs - pause.ownMs });
      } catch (error) {
        if (refusal && !signal?.aborted) return settle ? deliver(request, refusal) : refusal.response;
        void discardBody(refusal?.response);
        throw error;
      }
      void discardBody(refusal?.response);
      // The pause counts in full even where the limiter's clock is a manual one, and no real time has passed.
      waitLeftMs = Math.max(0, waitLeftMs - Math.max(pause.ms, Math.floor(performance.now() - waitingSince)));

      try {
        let backoffMs = Math.max(backoff.pauseMs(key), leastBackoffMs);
        const response = await request.send(settings.fetch, retriesLeft === 0 && !settle);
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
          return await deliver(request, { response, permit });
        }
        refusal = { response, permit };
      } catch (error) {
        await permit.release();
        throw error;
      }
      await permit.release();
    }
  };
}

/** Found once, and used for every try. */
async function callOptionsOf(request: ReplayableRequest, settings: Settings): Promise<AcquireOptions> {
  const call: Record<string, unknown> = {};
  for (const option of ACQUIRE_OPTIONS) {
    if (settings[option] !== undefined) call[option] = await request.evaluate<unknown>(settings[option]);
  }
  if (call.group === null) call.group = undefined;
  return call;
}
