import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils.js';
import { memoryStore } from '../../index.ts';
import { LIMITER_OPTIONS } from '../../limiter/config.ts';
import { hasTiers } from '../../limiter/set-up.ts';
import { checkOptions, isRecord } from '../../limits/check.ts';
import { createAddressFinder, type Origin } from './client-address.ts';
import { createGate, type Gate, type GateOptions } from './gate.ts';
import { checkForMistakes } from './mistakes.ts';
import { ALL_OPTIONS, configError, firstSet, pick, SHARED_OPTIONS } from './options.ts';
import { ROUTE_COST } from './route-cost.ts';
import { KEY_SCOPE, type Rule, type ScopedRuleOptions } from './rule.ts';
import type { Options } from './types.ts';

/** For frameworks where an app has one set of options, and a route may have its own in their place. */
export interface Routes<Args extends unknown[]> {
  /** For routes with no options of their own. Unset if the app's options name no limits. */
  readonly appGate: Gate<Args> | undefined;
  /** For routes that are left unlimited. Set only for a policy, whose `deny` list holds on every route. */
  readonly unlimitedGate: Gate<Args> | undefined;
  /** `route` must be the same in every process, since it names the route's count in the store. */
  gateFor(route: string, options: Options<Args>): Gate<Args>;
  /** Checks a route's options as far as that can be done when the app's are only a stand-in. */
  checkForm(route: string, options: Options<Args>): void;
  /** Whether the app has tiers and names none, which may be left to its routes. */
  readonly leavesTierOpen: boolean;
  /** Checks the app's options again, once it is known that no route has any to complete or replace them. */
  checkAppAlone(): void;
}

const LIMIT_SOURCES = ['limits', 'tiers', 'limiter', 'rules', 'policy'] as const;

/** With a digest after it, this much still fits in a limiter's name. */
const MAX_PLAIN_NAME_LENGTH = 160;

export function createRoutes<Args extends unknown[]>(app: GateOptions<Args>, origin: Origin<Args>): Routes<Args> {
  checkOptions(app, ALL_OPTIONS, 'rateLimit', 'INVALID_CONFIG');
  const findAddress = createAddressFinder(app, origin);
  // `limits: process.env.RATE` with nothing set must be an error, not an unlimited app.
  const appGate = LIMIT_SOURCES.some((option) => option in app) ? createGate(app, origin, findAddress) : undefined;
  if (appGate) checkForMistakes(appGate, { mayGetTier: true });
  // With no limits to make a gate of, the other options must still be checked now.
  if (!appGate) createGate({ ...app, name: app.name ?? 'app', limits: 'unlimited' }, origin);

  const denies = appGate?.denies;
  const appRule = app.rules?.find((rule) => !rule.shadow && !rule.limiter?.shadow) ?? app.rules?.[0] ?? app;
  const store = appRule.store ?? memoryStore();

  /** Gives a route's rule a count of its own, in the app's store. */
  function ownCount(rule: ScopedRuleOptions<Args>, name: string): ScopedRuleOptions<Args> {
    if (!isRecord(rule as unknown) || rule.limiter !== undefined) return rule;
    const ownName = rule.name ?? shortened(appRule.name === undefined ? name : `${appRule.name} ${name}`);
    if (appRule.limiter === undefined || rule.store !== undefined) {
      const inherited = pick(app, ['blockFor', 'forgetAfter', 'onStoreError', 'shadow']);
      return { ...inherited, ...rule, store: rule.store ?? store, name: ownName };
    }
    // A limiter does not show its store, so the route borrows the limiter itself, under keys of its own.
    const borrowing = { ...rule, name: undefined, limiter: appRule.limiter, [KEY_SCOPE]: ownName };
    const option = firstSet(borrowing, LIMITER_OPTIONS);
    if (option === undefined && rule.limits !== undefined) return borrowing;
    throw configError(
      `A route with ${option ?? 'a count'} of its own needs limits and a store, or a limiter, since the app's options ` +
        'hold a limiter and no store. Add them to the route.',
    );
  }

  function uncheckedGateFor(route: string, routeOptions: Options<Args>): Gate<Args> {
    checkOptions(routeOptions, ALL_OPTIONS, `rateLimit on ${route}`, 'INVALID_CONFIG');
    const own: GateOptions<Args> = pick(routeOptions, ALL_OPTIONS);
    const shared = pick(app, [...SHARED_OPTIONS, 'skip']);
    let options: GateOptions<Args>;
    if (own.policy !== undefined) {
      options = { ...shared, count: undefined, store, ...pick(app, ['values', 'eachLimiter']), ...own };
    } else if (own.rules !== undefined) {
      const named = (rule: ScopedRuleOptions<Args>, index: number) => ownCount(rule, `${route} ${index + 1}`);
      options = { ...shared, ...own, rules: Array.isArray(own.rules) ? own.rules.map(named) : own.rules };
    } else if (appGate === undefined || firstSet(own, [...LIMIT_SOURCES, ...LIMITER_OPTIONS])) {
      options = { ...shared, ...pick(app, ['key']), ...ownCount(own, route) };
    } else if (app.policy !== undefined) {
      throw configError(
        `rateLimit on ${route} has no limits, and cannot draw on a policy's. Give it limits, or a rule in the policy.`,
      );
    } else {
      // Only a cost, say: the route draws on the app's count.
      options = { ...shared, ...(app.rules ? drawingOn(appGate.rules, own) : { ...appGate.rules[0], ...own }) };
    }
    const hasOwnAddressing = firstSet(own, ['address', 'trustProxy', 'ipv6Subnet']);
    return createGate(options, origin, hasOwnAddressing ? undefined : findAddress);
  }

  function gateFor(route: string, routeOptions: Options<Args>): Gate<Args> {
    const gate = uncheckedGateFor(route, routeOptions);
    checkForMistakes(gate);
    return denies ? behindDenyList(gate, denies) : gate;
  }

  const leavesTierOpen = appGate?.rules.some(({ limiter, tier }) => tier === undefined && hasTiers(limiter)) ?? false;
  return {
    appGate,
    unlimitedGate: denies && behindDenyList({ ...appGate, decide: async () => undefined }, denies),
    gateFor,
    leavesTierOpen,
    checkForm: uncheckedGateFor,
    checkAppAlone: () => appGate && checkForMistakes(appGate),
  };
}

function behindDenyList<Args extends unknown[]>(
  gate: Gate<Args>,
  denies: (args: Args) => Promise<boolean>,
): Gate<Args> {
  return { ...gate, decide: async (args) => ((await denies(args)) ? 'denied' : gate.decide(args)) };
}

/** The options of a route that draws on the app's rules. Its cost and headroom go to all, its tier to those with tiers. */
function drawingOn<Args extends unknown[]>(appRules: readonly Rule<Args>[], own: GateOptions<Args>): GateOptions<Args> {
  const { cost, tier, headroom, ...others } = own;
  if (others.key !== undefined) {
    throw configError(
      "A route's key cannot replace those of the app's rules. Give the route limits or rules of its own.",
    );
  }
  if (tier !== undefined && !appRules.some(({ limiter }) => hasTiers(limiter))) {
    throw configError("A route's tier needs tiers, but none of the app's rules has any. Add tiers to one of them.");
  }
  const rules = appRules.map((rule) => ({
    ...rule,
    cost: cost === undefined ? rule.cost : undefined,
    tier: tier !== undefined && hasTiers(rule.limiter) ? tier : rule.tier,
    headroom: headroom ?? rule.headroom,
  }));
  return { ...others, rules, [ROUTE_COST]: cost };
}

/** Whether a route with these options counts under its own name, under that name and a rule's number, or neither. */
export function useOfRouteName<Args extends unknown[]>(options: Options<Args>): 'whole' | 'numbered' | undefined {
  const isUnnamed = ({ name, limiter }: { name?: unknown; limiter?: unknown }) => (name ?? limiter) === undefined;
  if (options.rules !== undefined) return options.rules.some(isUnnamed) ? 'numbered' : undefined;
  return isUnnamed(options) && firstSet(options, ['limits', 'tiers']) ? 'whole' : undefined;
}

function shortened(name: string): string {
  if (name.length <= MAX_PLAIN_NAME_LENGTH) return name;
  return `${name.slice(0, MAX_PLAIN_NAME_LENGTH)} ${bytesToHex(sha256(utf8ToBytes(name)))}`;
}
