import { keyText } from '../limits/key.ts';
import type { Key } from '../limits/types.ts';

const FIRST_PAUSE_MS = 1000;
const MAX_KEYS = 10_000;

/** The pause for a server that names none. It doubles from call to call, so it also serves an SDK's own retries. */
export class Backoff {
  readonly #nextMs = new Map<string, number>();

  /** Read this before sending, so that requests which are refused together double the pause only once. */
  pauseMs(key: Key): number {
    return this.#nextMs.get(keyText(key)) ?? FIRST_PAUSE_MS;
  }

  double(key: Key, pauseMs: number): void {
    const nextMs = Math.max(this.pauseMs(key), pauseMs * 2);
    if (this.#nextMs.size >= MAX_KEYS) this.#nextMs.clear();
    this.#nextMs.set(keyText(key), nextMs);
  }

  reset(key: Key): void {
    this.#nextMs.delete(keyText(key));
  }
}
