// For each limit of a rule, how the peaks of its keys lie around it.

import { limitText } from '../limits/limit-text.ts';
import type { NamedLimit } from '../limits/types.ts';
import { limitsOf } from '../policy/rule-limits.ts';
import type { Rule } from '../policy/types.ts';
import { type Band, bandsOf, isBucket, Peaks } from './peaks.ts';

export interface Spread {
  readonly tier: string | undefined;
  readonly limitText: string;
  /** The highest peak that is within the limit. */
  readonly limit: number;
  readonly isBucket: boolean;
  readonly bands: readonly Band[];
}

interface Watched extends NamedLimit {
  readonly peaks: Peaks;
  readonly cost: number;
}

export class Spreads {
  readonly #rule: Rule;
  readonly #byTier = new Map<string | undefined, Watched[]>();

  constructor(rule: Rule) {
    this.#rule = rule;
  }

  add(tier: string | undefined, keyNumber: number, nowMs: number): void {
    for (const { peaks, cost } of this.#byTier.get(tier) ?? this.#watch(tier)) peaks.add(keyNumber, nowMs, cost);
  }

  /** Only for tiers that some request had. */
  list(): Spread[] {
    const tiers = [undefined, ...Object.keys(this.#rule.options.tiers ?? {})];
    return tiers.flatMap((tier) =>
      (this.#byTier.get(tier) ?? []).map(({ limit, peaks }) => {
        const bands = bandsOf(peaks.sorted(), peaks.limit);
        return { tier, limitText: limitText(limit), limit: peaks.limit, isBucket: isBucket(limit), bands };
      }),
    );
  }

  #watch(tier: string | undefined): Watched[] {
    const { cost = 1 } = this.#rule;
    const watched = limitsOf(this.#rule, tier).flatMap(({ name, limit }) => {
      const units = typeof cost === 'number' ? cost : Object.hasOwn(cost, name) ? (cost[name] ?? 1) : 1;
      const hasPeaks = limit.algorithm !== 'concurrency' && units > 0;
      return hasPeaks ? { name, limit, peaks: new Peaks(limit), cost: units } : [];
    });
    this.#byTier.set(tier, watched);
    return watched;
  }
}
