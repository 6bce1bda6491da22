// The one path from a request to a decision, for the adapters, the service and the replay.
import type { Reason } from '../decision.ts';
import { isCounted } from '../http/core/count.ts';
import { hasQuota, parseHeaderStyles } from '../http/core/headers.ts';
import { isThenable } from '../http/core/options.ts';
import type { Enforcer, EnforcerOptions, PolicyRequest, Verdict } from '../http/core/policy.ts';
import type { HeaderWriter, Report } from '../http/core/report.ts';
import {
  type Decision,
  type Key,
  type Limiter,
  type LimitStatus,
  memoryStore,
  type Permit,
  type Store,
} from '../index.ts';
import { HeldPermit } from '../limiter/permit.ts';
import { acquirePrepared } from '../limiter/prepared.ts';
import { describe } from '../limits/check.ts';
import { warnOnce } from '../warn.ts';
import { RequestKeys, type Values } from './keys.ts';
import { RuleLimiters } from './limiters.ts';
import { Matcher } from './matching/matcher.ts';
import { Clients, RequestView } from './matching/request.ts';
import { tell } from './tell.ts';
import type { Rule, RuleEntry, RuleSet } from './types.ts';

/** All that is made anew when the policy changes. */
interface Version {
  readonly ruleSet: RuleSet;
  readonly matcher: Matcher;
  readonly limiters: RuleLimiters;
  readonly clients: Clients;
  readonly styles: readonly HeaderWriter[];
  readonly readsValues: boolean;
}

/** A proxy takes a few kilobytes of headers from the service, and counts more as its failure. */
const MAX_REPORTED_LIMITS = 16;

export class PolicyEnforcer implements Enforcer<RuleEntry> {
  readonly #policy: { readonly current: RuleSet };
  readonly #options: EnforcerOptions;
  readonly #store: Store;
  /** What `eachLimiter` returned for each limiter in force. */
  readonly #stops = new Map<Limiter, unknown>();
  #version: Version;

  constructor(policy: { readonly current: RuleSet }, options: EnforcerOptions = {}) {
    this.#policy = policy;
    this.#options = options;
    this.#store = options.store === undefined ? memoryStore() : options.store;
    this.#version = this.#versionOf(policy.current, undefined);
    const { eachLimiter } = options;
    if (eachLimiter) for (const limiter of this.#version.limiters.all) this.#stops.set(limiter, eachLimiter(limiter));
  }

  get limiters(): readonly Limiter[] {
    return this.#inForce().limiters.all;
  }

  limiter(name: string): Limiter | undefined {
    return this.#inForce().limiters.named(name);
  }

  /** Takes up a reload now, and not at the next request. */
  refresh(): void {
    this.#inForce();
  }

  denies(request: PolicyRequest): boolean {
    const { matcher, clients } = this.#inForce();
    return matcher.denies(new RequestView(request, clients));
  }

  judge(request: PolicyRequest): Verdict<RuleEntry> | Promise<Verdict<RuleEntry>> {
    const { matcher, clients, limiters, readsValues } = this.#inForce();
    const view = new RequestView(request, clients);
    if (matcher.denies(view)) return 'denied';
    if (matcher.exempts(view)) return 'exempt';
    const rules = matcher.rulesFor(view);
    const entriesBy = (values: Values | undefined) => {
      const keys = new RequestKeys(view, values);
      return rules.map((rule) => limiters.entry(rule, keys.keyOf(rule), keys.tierOf(rule)));
    };
    const values = readsValues ? valuesFor(rules, request) : undefined;
    return values instanceof Promise ? values.then(entriesBy) : entriesBy(values);
  }

  acquire(entries: readonly RuleEntry[]): Permit | Promise<Permit> {
    return acquirePrepared(entries);
  }

  /** The rule's own verdict: nothing if it alone would have let the request pass. */
  reasonOf({ rule }: RuleEntry, permit: Permit): Reason | undefined {
    return HeldPermit.reasonOf(permit as HeldPermit, rule.name);
  }

  report(entries: readonly RuleEntry[], permit: Permit): Report | undefined {
    const { styles } = this.#version;
    if (styles.length === 0 || !hasQuota(permit) || entries.every(isShadow)) return undefined;
    const statuses = entries.some(isShadow) ? withoutShadows(entries) : allStatuses;
    return { source: this, decision: permit, statuses, styles };
  }

  mayRefund(entries: readonly RuleEntry[]): boolean {
    return entries.some(({ rule }) => rule.count !== 'all');
  }

  finish(entries: readonly RuleEntry[], permit: Permit, status: number | undefined): Promise<void> {
    // A response that was cut short always counts, or a guesser could hang up as soon as it knew the answer.
    const refunded = status === undefined ? [] : entries.filter(({ rule }) => !isCounted(rule.count, status));
    if (refunded.length === 0) return permit.release();
    return HeldPermit.refundOnly(permit as HeldPermit, new Set(refunded.map(({ rule }) => rule.name)));
  }

  #inForce(): Version {
    const { current } = this.#policy;
    if (this.#version.ruleSet !== current) {
      this.#version = this.#versionOf(current, this.#version.limiters);
      this.#tellOfLimiters();
    }
    return this.#version;
  }

  /** It runs within a request, which a listener's fault must not fail. */
  #tellOfLimiters(): void {
    const { eachLimiter } = this.#options;
    if (eachLimiter === undefined) return;
    const inForce = new Set(this.#version.limiters.all);
    for (const [limiter, stop] of this.#stops) {
      if (inForce.has(limiter)) continue;
      this.#stops.delete(limiter);
      if (typeof stop === 'function') void tell(() => stop());
    }
    for (const limiter of inForce) {
      if (this.#stops.has(limiter)) continue;
      this.#stops.set(limiter, undefined);
      void tell(() => this.#stops.set(limiter, eachLimiter(limiter)).get(limiter));
    }
  }

  #versionOf(ruleSet: RuleSet, earlier: RuleLimiters | undefined): Version {
    const { headers = ruleSet.headers, ipv6Subnet = ruleSet.ipv6Subnet, valueNames } = this.#options;
    const needed = ruleSet.rules.flatMap((rule) => rule.valueNames);
    for (const name of needed) if (valueNames?.includes(name) === false) warnOfMissingValue(name);
    return {
      ruleSet,
      matcher: new Matcher(ruleSet),
      limiters: new RuleLimiters(ruleSet.rules, this.#store, earlier),
      clients: new Clients(ipv6Subnet),
      styles: parseHeaderStyles(headers),
      readsValues: needed.length > 0,
    };
  }
}

const isShadow = ({ rule }: RuleEntry): boolean => rule.shadow;
const allStatuses = ({ limits }: Decision) => tightest(limits);

function withoutShadows(entries: readonly RuleEntry[]): Report['statuses'] {
  const names = new Set(entries.filter(isShadow).map(({ rule }) => rule.name));
  return ({ limits }) => tightest(limits.filter(({ limiter }) => !names.has(limiter)));
}

function tightest(statuses: readonly LimitStatus[]): readonly LimitStatus[] {
  if (statuses.length <= MAX_REPORTED_LIMITS) return statuses;
  const byTightness = (a: LimitStatus, b: LimitStatus) => b.retryAfterMs - a.retryAfterMs || a.remaining - b.remaining;
  return [...statuses].sort(byTightness).slice(0, MAX_REPORTED_LIMITS);
}

/** Asks for one at a time, so that none is left to reject unheard when another throws. */
function valuesFor(rules: readonly Rule[], request: PolicyRequest): Values | Promise<Values> {
  const values = new Map<string, Key | null | undefined>();
  const askForRest = (): Values | Promise<Values> => {
    for (const { valueNames } of rules) {
      for (const name of valueNames) {
        if (values.has(name)) continue;
        const value = request.value?.(name);
        if (isThenable(value)) return Promise.resolve(value).then((found) => values.set(name, found) && askForRest());
        values.set(name, value);
      }
    }
    return values;
  };
  return askForRest();
}

function warnOfMissingValue(name: string): void {
  warnOnce(
    `policy value ${name}`,
    `the policy reads ${describe(`value:${name}`)}, but values has no function of that name, so it is always missing: ` +
      'a key becomes the address, and a tier gets limits. Pass values: { NAME: (request) => ... } beside the policy.',
  );
}
