import { holdsPlace } from '../../decision.ts';
import {
  type AddressKey,
  type Decision,
  type Entry,
  type Key,
  type Limiter,
  type LimitStatus,
  type Permit,
  tryAcquireAll,
} from '../../index.ts';
import { checkJoinable } from '../../limiter/set-up.ts';
import { checkCostOption, checkOptions, describe } from '../../limits/check.ts';
import { PendingAnswer, parseHold } from './answer.ts';
import { type AddressFinder, createAddressFinder, type Origin } from './client-address.ts';
import { createFinish } from './count.ts';
import { hasQuota, parseHeaderStyles } from './headers.ts';
import { ALL_OPTIONS, checkFunction, configError, firstSet, isThenable, RULE_OPTIONS } from './options.ts';
import { createPolicyGate } from './policy-gate.ts';
import type { Report } from './report.ts';
import { ROUTE_COST, shareCost } from './route-cost.ts';
import { createRule, isFixed, KEY_SCOPE, type Rule, type ScopedRuleOptions } from './rule.ts';
import type { HasLimiter, SharedOptions } from './types.ts';

/** An adapter's options, whose rules may have a key scope. */
export interface GateOptions<Args extends unknown[]> extends ScopedRuleOptions<Args>, SharedOptions<Args> {
  rules?: readonly ScopedRuleOptions<Args>[] | undefined;
  [ROUTE_COST]?: Rule<Args>['cost'];
}

/** The outcome of a request that some rule counted. */
export interface Admission {
  readonly permit: Permit;
  readonly firstEntry: Entry;
  /** Unset if there is nothing to tell the client. */
  readonly report: Report | undefined;
  /** Set if the permit's place is held until the handler has answered. The adapter says when that is. */
  readonly answer: PendingAnswer | undefined;
}

/** One middleware's options, checked and ready to decide requests. */
export interface Gate<Args extends unknown[]> {
  readonly rules: readonly Rule<Args>[];
  /** Skips all the rules at once. */
  readonly skip: Rule<Args>['skip'];
  /** Shared among the rules, in place of their own costs. */
  readonly routeCost: Rule<Args>['cost'];
  readonly mayRefund: boolean;
  /** The first rule's. */
  readonly limiter: Limiter;
  readonly onLimited: SharedOptions<Args>['onLimited'];
  /** Whether deciding calls any of the user's functions. */
  readonly callsFunctions: boolean;
  /** Whether anything is left to do when the response ends. If not, the response need not be watched. */
  needsEnding(admission: Admission): boolean;
  /** Ends a permit, given its response's status, or `undefined` if the response was cut short. Never rejects. */
  finish(admission: Admission, status: number | undefined, args: Args): Promise<void>;
  /** Resolves to `undefined` if every rule skips the request. Only a policy denies one. */
  decide(args: Args): Promise<Admission | 'denied' | undefined>;
  /** Whether a policy's `deny` list turns the request away, whatever the rules. */
  readonly denies?: (args: Args) => Promise<boolean>;
}

const MAX_RULES = 100;

export function createGate<Args extends unknown[]>(
  options: GateOptions<Args>,
  origin: Origin<Args>,
  sharedFinder?: AddressFinder<Args>,
): Gate<Args> {
  checkOptions(options, ALL_OPTIONS, 'rateLimit', 'INVALID_CONFIG');
  checkFunction(options.onLimited, 'onLimited', "(decision, request, response) => response.end('Slow down')");
  if (options.policy !== undefined) return createPolicyGate(options, origin);
  if (options.values !== undefined) throw configError('values are for a policy to read. Add policy, or write key.');
  if (options.eachLimiter !== undefined) {
    throw configError("eachLimiter is for a policy's rules. Add policy, or use the middleware's .limiter.");
  }
  const styles = parseHeaderStyles(options.headers);
  const finishPermit = createFinish(options.count);
  const holdMs = parseHold(options.holdAfterDisconnect);
  const findAddress = sharedFinder ?? createAddressFinder(options, origin);
  const rules = options.rules === undefined ? [createRule(options)] : createRules(options);
  const skipAll = options.rules === undefined ? undefined : options.skip;
  const routeCost = options[ROUTE_COST];
  checkCostOption(routeCost);
  const statuses = enforcedStatuses(rules.map((rule) => rule.limiter));

  async function decide(args: Args): Promise<Admission | undefined> {
    if (skipAll !== undefined && (await skipAll(...args))) return undefined;
    const entries: Entry[] = [];
    let address: AddressKey | undefined;
    let isEnforced = false;

    for (const rule of rules) {
      if (rule.skip !== undefined && (await rule.skip(...args))) continue;
      let key = rule.key?.(...args);
      if (isThenable(key)) key = await key;
      if (key === undefined || key === null || key === '') {
        const found = address ?? findAddress(args);
        key = address = isThenable(found) ? await found : found;
      }
      entries.push({
        limiter: rule.limiter,
        key: scoped(key as Key, rule[KEY_SCOPE]),
        cost: isFixed(rule.cost) ? rule.cost : await rule.cost(...args),
        tier: isFixed(rule.tier) ? rule.tier : ((await rule.tier(...args)) ?? undefined),
        limits: isFixed(rule.limits) ? rule.limits : ((await rule.limits(...args)) ?? undefined),
        headroom: isFixed(rule.headroom) ? rule.headroom : ((await rule.headroom(...args)) ?? undefined),
      });
      isEnforced ||= !rule.limiter.shadow;
    }
    if (entries.length === 0) return undefined;
    if (routeCost !== undefined) {
      const shares = shareCost(isFixed(routeCost) ? routeCost : await routeCost(...args), entries, rules);
      for (const [index, entry] of entries.entries()) entry.cost = shares[index];
    }

    const permit = await (entries.length === 1 ? acquireOne(entries[0]) : tryAcquireAll(entries));
    const isReported = isEnforced && styles.length > 0 && hasQuota(permit);
    return {
      permit,
      firstEntry: entries[0],
      report: isReported ? { source: decide, decision: permit, statuses, styles } : undefined,
      answer: holdMs > 0 && permit.allowed && holdsPlace(permit) ? new PendingAnswer(holdMs) : undefined,
    };
  }

  async function finish({ permit, answer }: Admission, status: number | undefined, args: Args): Promise<void> {
    if (answer !== undefined && status === undefined) await answer.wait();
    await finishPermit(permit, status, args);
  }

  const mayRefund = options.count !== undefined && options.count !== 'all';
  const needsEnding = ({ permit }: Admission) => mayRefund || holdsPlace(permit);
  const perRequest = rules.flatMap((rule) => [rule.key, rule.cost, rule.tier, rule.limits, rule.headroom, rule.skip]);
  const callsFunctions = [...perRequest, skipAll, routeCost, options.address].some(
    (option) => typeof option === 'function',
  );
  return {
    rules,
    skip: skipAll,
    routeCost,
    mayRefund,
    limiter: rules[0].limiter,
    onLimited: options.onLimited,
    callsFunctions,
    needsEnding,
    finish,
    decide,
  };
}

function createRules<Args extends unknown[]>(options: GateOptions<Args>): Rule<Args>[] {
  const { rules, skip, ...others } = options;
  if (!Array.isArray(rules) || rules.length === 0 || rules.length > MAX_RULES) {
    throw configError(
      `rules must be a list of 1 to ${MAX_RULES} rules, such as [{ limits: '100/min' }], but is ${describe(rules)}.`,
    );
  }
  const misplaced = firstSet(others as GateOptions<Args>, RULE_OPTIONS);
  if (misplaced) throw configError(`${misplaced} cannot go beside rules. Put it in each rule that needs it.`);
  checkFunction(skip, 'skip', '(request) => isInternal(request)');
  for (const rule of rules) checkOptions(rule, RULE_OPTIONS, 'A rule', 'INVALID_CONFIG');

  const made = rules.map(createRule);
  checkJoinable(made.filter((_rule, index) => rules[index].limiter === undefined).map((rule) => rule.limiter));
  return made;
}

function scoped(key: Key, scope: string | undefined): Key {
  // An empty list is no key, and the scope must not make it one.
  return scope === undefined || (Array.isArray(key) && key.length === 0) ? key : [scope, key].flat();
}

function acquireOne({ limiter, key, cost, tier, limits, headroom }: Entry): Promise<Permit> {
  const isPlain = cost === undefined && tier === undefined && limits === undefined && headroom === undefined;
  return limiter.tryAcquire(key, isPlain ? undefined : { cost, tier, limits, headroom });
}

/** Keeps shadow rules' limits out of the headers. A status tells only its limiter's name. */
function enforcedStatuses(limiters: readonly Limiter[]): Report['statuses'] {
  const shadowNames = new Set(limiters.filter(({ shadow }) => shadow).map(({ name }) => name));
  if (shadowNames.size === 0) return (decision) => decision.limits;
  // Where a shadow limiter shares its name with another, only the binding limit is known to be enforced.
  const binds = (status: LimitStatus, { limit, remaining, resetAfterMs }: Decision) =>
    status.limit === limit && status.remaining === remaining && status.resetAfterMs === resetAfterMs;
  return (decision) => {
    const enforced = decision.limits.filter((status) => !shadowNames.has(status.limiter));
    if (enforced.some((status) => binds(status, decision))) return enforced;
    return [...decision.limits.filter((status) => binds(status, decision)).slice(0, 1), ...enforced];
  };
}

/** Gives a middleware its `limiter`, which follows a policy's reloads. */
export function withLimiter<Middleware extends object>(
  middleware: Middleware,
  gate: HasLimiter,
): Middleware & HasLimiter {
  const get = () => gate.limiter;
  return Object.defineProperty(middleware, 'limiter', { get, enumerable: true, configurable: true }) as Middleware &
    HasLimiter;
}
