import { ENFORCE, type Enforceable, type EnforcerOptions } from '../http/core/policy.ts';
import { PolicyEnforcer } from './enforcer.ts';
import type { RuleSet } from './types.ts';

/** Holds the rules in force. Enforcers look here on each request, so it keeps none of them alive. */
export class LivePolicy implements Enforceable {
  readonly kind = 'headgate.policy';
  #current: RuleSet;

  constructor(ruleSet: RuleSet) {
    this.#current = ruleSet;
  }

  // Not a plain property, or logging a policy would print the header values that it lets by.
  get current(): RuleSet {
    return this.#current;
  }

  set current(ruleSet: RuleSet) {
    this.#current = ruleSet;
  }

  close(): void {}

  [ENFORCE](options: EnforcerOptions): PolicyEnforcer {
    return new PolicyEnforcer(this, options);
  }
}
