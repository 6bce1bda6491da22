// One line when the store goes down and one when it is back, however many rules notice.
import { createLimiter, type Limiter, type Store } from '../index.ts';
import type { Log } from './respond.ts';

const PROBE_EVERY_MS = 500;

export class Outages {
  readonly #log: Log;
  readonly #probe: Limiter;
  /** Each says so itself when it is answered again. */
  readonly #degraded = new Set<Limiter>();
  #timer: NodeJS.Timeout | undefined;

  constructor(store: Store, log: Log) {
    this.#log = log;
    this.#probe = createLimiter({ name: 'headgate', limits: '1/s', store, onStoreError: 'allow' });
    this.watch(this.#probe);
  }

  get isStoreUp(): boolean {
    return this.#timer === undefined;
  }

  watch(limiter: Limiter): void {
    limiter.on('degraded', ({ message }) => {
      this.#degraded.add(limiter);
      this.begin(message);
    });
    limiter.on('recovered', () => this.#degraded.delete(limiter));
  }

  begin(cause: string): void {
    if (!this.isStoreUp) return;
    this.#log(`The store is down. ${cause} Each rule follows its onStoreError until the store answers.`);
    // Without it, a rule that no request meets would stay degraded.
    this.#timer = setInterval(() => void this.#tryStore(), PROBE_EVERY_MS).unref();
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  async #tryStore(): Promise<void> {
    const peek = (limiter: Limiter) => limiter.peek('probe', { limits: '1/s' }).catch(() => undefined);
    if ((await peek(this.#probe))?.degraded !== false) return;
    await Promise.all([...this.#degraded].map(peek));
    if (this.#degraded.size > 0 || this.isStoreUp) return;
    this.stop();
    this.#log('The store is back.');
  }
}
