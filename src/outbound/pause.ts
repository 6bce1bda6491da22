import type { Limiter } from '../limiter/types.ts';
import type { Key } from '../limits/types.ts';
import { MAX_TIMER_MS } from '../runtime.ts';

export interface Pause {
  readonly ms: number;
  /** How much of it the limiter will not enforce, so that a retry must wait by itself. */
  readonly ownMs: number;
}

export const NO_PAUSE: Pause = { ms: 0, ownMs: 0 };

/** Pauses the key for every process on the store. */
export async function pauseKey(limiter: Limiter, key: Key, ms: number): Promise<Pause> {
  if (ms === 0) return NO_PAUSE;
  try {
    await limiter.block(key, ms);
    return { ms, ownMs: limiter.shadow ? ms : 0 };
  } catch {
    // The store is down, which must not cost the caller a response that has already come.
    return { ms, ownMs: ms };
  }
}

/** Ends early on abort, which the `acquire` that follows reports. */
export function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : Math.min(ms, MAX_TIMER_MS));
    signal?.addEventListener('abort', wake);
  });
}
