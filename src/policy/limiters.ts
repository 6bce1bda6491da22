// Each rule is the limiter of its name.
import { createLimiter, type Key, type Limiter, type Store } from '../index.ts';
import { forgetEnforcedLimits, type PreparedCall, prepareCall } from '../limiter/prepared.ts';
import type { Rule, RuleEntry } from './types.ts';

interface Made {
  readonly limiter: Limiter;
  readonly optionsText: string;
  /** By tier, read when first needed. */
  readonly calls: Map<string | undefined, PreparedCall>;
}

export class RuleLimiters {
  readonly all: readonly Limiter[];
  readonly #byName = new Map<string, Made>();

  /** A rule whose options are as they were keeps its limiter, and so its listeners. Usage is the store's, by name. */
  constructor(rules: readonly Rule[], store: Store, earlier: RuleLimiters | undefined) {
    // A wrong store must show at set-up, and not on the reload that adds the first rule.
    if (rules.length === 0) createLimiter({ name: 'policy', limits: 'unlimited', store });
    const madeBefore = earlier === undefined ? undefined : earlier.#byName;
    for (const { name, options } of rules) {
      const optionsText = JSON.stringify(options);
      const old = madeBefore?.get(name);
      const isSame = old?.optionsText === optionsText;
      if (old && !isSame) forgetEnforcedLimits(old.limiter);
      const limiter = isSame ? old.limiter : createLimiter({ ...options, store });
      this.#byName.set(name, { limiter, optionsText, calls: new Map() });
    }
    this.all = [...this.#byName.values()].map(({ limiter }) => limiter);
  }

  named(name: string): Limiter | undefined {
    return this.#byName.get(name)?.limiter;
  }

  entry(rule: Rule, key: Key, tier: string | undefined): RuleEntry {
    const { limiter, calls } = this.#byName.get(rule.name) as Made;
    const { cost } = rule;
    let prepared = calls.get(tier);
    if (prepared === undefined) {
      prepared = prepareCall(limiter, { cost, tier });
      calls.set(tier, prepared);
    }
    return { rule, limiter, key, cost, tier, prepared };
  }
}
