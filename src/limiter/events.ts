import { HeadgateError } from '../errors.ts';
import { checkChoice, describe } from '../limits/check.ts';
import type { LimiterEvents } from './types.ts';

interface Subscription {
  readonly listener: (...args: never[]) => unknown;
  hasFailed: boolean;
}

/**
 * A limiter's listeners. Each list is replaced when it changes, so a listener may unsubscribe while it is being called.
 */
export class Events {
  decision: readonly Subscription[] = [];
  degraded: readonly Subscription[] = [];
  recovered: readonly Subscription[] = [];

  /** Whether a listener takes on reporting outages. Those of the telemetry entries only measure, and say so. */
  get isOutageHeard(): boolean {
    return this.degraded.some(({ listener }) => !(Symbol.for('headgate.passive') in listener));
  }

  on(name: unknown, listener: unknown): () => void {
    const event = checkChoice(name, 'The event', ['decision', 'degraded', 'recovered'], 'INVALID_ARGUMENT');
    if (typeof listener !== 'function') {
      throw new HeadgateError('INVALID_ARGUMENT', `The listener must be a function, but is ${describe(listener)}.`);
    }
    const subscription = { listener: listener as Subscription['listener'], hasFailed: false };
    this[event] = [...this[event], subscription];
    return () => {
      this[event] = this[event].filter((other) => other !== subscription);
    };
  }

  emit<Event extends keyof LimiterEvents>(event: Event, ...args: Parameters<LimiterEvents[Event]>): void {
    for (const subscription of this[event]) {
      try {
        const { listener } = subscription;
        const result = listener(...(args as never[])) as PromiseLike<unknown> | undefined;
        if (typeof result?.then === 'function') result.then(undefined, (error) => report(event, subscription, error));
      } catch (error) {
        report(event, subscription, error);
      }
    }
  }
}

function report(event: string, subscription: Subscription, error: unknown): void {
  if (subscription.hasFailed) return;
  subscription.hasFailed = true;
  console.warn(`headgate: a '${event}' listener threw. Its later errors will not be shown.`, error);
}
