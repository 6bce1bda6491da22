import type { Decision, Reason } from '../decision.ts';
import { HeadgateError } from '../errors.ts';
import { CORE, type Core } from '../limiter/core.ts';
import type { Limiter } from '../limiter/types.ts';
import { kindOnly } from '../limits/check.ts';

export const DECISIONS_HELP = 'Rate-limit decisions.';
export const DEGRADED_HELP = '1 while the limiter is deciding without its store, else 0.';

/** Marks a listener that does not report an outage's cause, so that the limiter still prints its warning. */
const PASSIVE = Symbol.for('headgate.passive');

/** Every value comes from the limiter's set-up or a fixed list, so no request can add a series. */
export type DecisionLabels = {
  readonly limiter: string;
  readonly tier: string;
  readonly outcome: 'allowed' | Reason | `shadow-${Reason}`;
};

/** Watches limiters for one registry or meter. Limiters that share a name share their series. */
export class Observer {
  readonly #count: (labels: DecisionLabels) => void;
  readonly #names = new Set<string>();
  readonly #watched = new Map<Limiter, Watch>();

  constructor(count: (labels: DecisionLabels) => void) {
    this.#count = count;
  }

  /** Returns the function that stops it. A limiter added twice is counted once, until both have stopped. */
  add(limiter: Limiter): () => void {
    const watch = this.#watched.get(limiter) ?? this.#watch(limiter);
    const stop = (): void => {
      if (!watch.users.delete(stop) || watch.users.size > 0) return;
      for (const unsubscribe of watch.subscriptions) unsubscribe();
      this.#watched.delete(limiter);
    };
    watch.users.add(stop);
    return stop;
  }

  /** 1 or 0 by name. A stopped limiter stays, as 0, since OpenTelemetry would go on repeating its last value. */
  degraded(): Map<string, number> {
    const byName = new Map([...this.#names].map((name) => [name, 0]));
    for (const [{ name }, { isDegraded }] of this.#watched) if (isDegraded) byName.set(name, 1);
    return byName;
  }

  #watch(limiter: Limiter): Watch {
    const onDegraded = (): void => {
      watch.isDegraded = true;
    };
    const watch: Watch = {
      // An outage that began before the watch did sends it no event.
      isDegraded: (limiter as { [CORE]?: Core })[CORE]?.isDegraded === true,
      users: new Set(),
      subscriptions: [
        limiter.on('decision', (decision, { tier = '', reason }) => {
          const outcome = limiter.shadow ? shadowOutcomeOf(reason) : outcomeOf(decision);
          this.#count({ limiter: limiter.name, tier, outcome });
        }),
        limiter.on('degraded', Object.assign(onDegraded, { [PASSIVE]: true })),
        limiter.on('recovered', () => {
          watch.isDegraded = false;
        }),
      ],
    };
    this.#names.add(limiter.name);
    this.#watched.set(limiter, watch);
    return watch;
  }
}

interface Watch {
  isDegraded: boolean;
  readonly users: Set<unknown>;
  readonly subscriptions: readonly (() => void)[];
}

function outcomeOf({ allowed, reason }: Decision): DecisionLabels['outcome'] {
  // A joint decision that passes carries the reason of its shadow entry, which is not this limiter's.
  return allowed || reason === undefined ? 'allowed' : reason;
}

function shadowOutcomeOf(ownReason: Reason | undefined): DecisionLabels['outcome'] {
  return ownReason === undefined ? 'allowed' : `shadow-${ownReason}`;
}

export function checkLimiter(limiter: Limiter): void {
  if (typeof limiter?.on === 'function' && typeof limiter.tryConsume === 'function') return;
  const advice =
    "Pass what createLimiter returned, or a middleware's .limiter. With a policy, write eachLimiter: instrument.";
  throw new HeadgateError('INVALID_CONFIG', `instrument takes a limiter, but got ${kindOnly(limiter)}. ${advice}`);
}
