// Keeps a concurrency place after its client has left, while the handler is still at work.
import { DAY_MS, parseDuration } from '../../limits/duration.ts';
import { afterMs, cancelTimer, unref } from '../../runtime.ts';

const MAX_HOLD_MS = DAY_MS;

export function parseHold(holdAfterDisconnect: unknown = 0): number {
  return parseDuration(holdAfterDisconnect, 'holdAfterDisconnect', 'INVALID_CONFIG', { maxMs: MAX_HOLD_MS });
}

/** A handler's answer to one request, which may come after the client has left, or never. */
export class PendingAnswer {
  readonly #maxWaitMs: number;
  #isGiven = false;
  #stopWaiting: (() => void) | undefined;

  constructor(maxWaitMs: number) {
    this.#maxWaitMs = maxWaitMs;
  }

  readonly give = (): void => {
    this.#isGiven = true;
    this.#stopWaiting?.();
  };

  /** Takes a call of one of the object's methods for the answer. */
  giveOnCall(target: object, ...methods: string[]): void {
    const { give } = this;
    for (const name of methods) {
      const method = Reflect.get(target, name);
      Reflect.set(target, name, function (this: unknown, ...args: unknown[]) {
        give();
        return method.apply(this, args);
      });
    }
  }

  /** Resolves once the answer is given, or the longest wait is over. */
  async wait(): Promise<void> {
    if (this.#isGiven) return;
    const given = new Promise<void>((resolve) => {
      this.#stopWaiting = resolve;
    });
    const timer = afterMs(this.#maxWaitMs, this.give);
    unref(timer);
    await given;
    cancelTimer(timer);
  }
}
