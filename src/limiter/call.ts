// Turns a call's options into what a store is asked.

import type { Meter } from '../algorithms/meter.ts';
import { Plan } from '../algorithms/plan.ts';
import { HeadgateError } from '../errors.ts';
import {
  checkBoolean,
  checkCount,
  checkHeadroom,
  checkOptions,
  describe,
  isRecord,
  kindOnly,
} from '../limits/check.ts';
import { resolveLimits } from '../limits/resolve.ts';
import { type Call, CONSUME, HOLD, PEEK } from '../rules/call.ts';
import { type Cost, DEFAULT_COST } from '../rules/cost.ts';
import { MAX_OTHER_LIMITS } from '../rules/slots.ts';
import type { Config } from './config.ts';
import type { CallOptions, Cost as WrittenCost } from './types.ts';

const CODE = 'INVALID_ARGUMENT';
const MAX_LABEL_LENGTH = 1024;
const MAX_CACHED_RATES = 1000;

/** A way of calling: what it does, and the options that it takes. */
export interface Method {
  readonly id: number;
  readonly name: string;
  readonly mode: number;
  readonly options: readonly string[];
  /** Whether `blockFor` applies. */
  readonly blocks: boolean;
}

const OPTIONS = ['cost', 'tier', 'limits', 'label', 'partial', 'headroom'];
const ENTRY_OPTIONS = ['limiter', 'key', ...OPTIONS];
export const WAIT_OPTIONS: readonly string[] = ['maxWait', 'signal', 'priority', 'group'];
const ACQUIRE_OPTIONS = [...OPTIONS, ...WAIT_OPTIONS];
export const TRY_CONSUME: Method = { id: 0, name: 'tryConsume', mode: CONSUME, options: OPTIONS, blocks: true };
export const TRY_ACQUIRE: Method = { id: 1, name: 'tryAcquire', mode: HOLD, options: OPTIONS, blocks: true };
export const PEEK_AT: Method = { id: 2, name: 'peek', mode: PEEK, options: OPTIONS, blocks: false };
export const ACQUIRE: Method = { id: 3, name: 'acquire', mode: HOLD, options: ACQUIRE_OPTIONS, blocks: false };
export const CONSUME_ENTRY: Method = { id: 4, name: 'An entry', mode: CONSUME, options: ENTRY_OPTIONS, blocks: true };
export const ACQUIRE_ENTRY: Method = { id: 5, name: 'An entry', mode: HOLD, options: ENTRY_OPTIONS, blocks: true };
export const WAIT_ENTRY: Method = { id: 6, name: 'An entry', mode: HOLD, options: ENTRY_OPTIONS, blocks: false };

/** A call, with the tier that its event reports. */
export interface UserCall extends Call {
  readonly tier: string | undefined;
  /** Its one limit, if it is plain enough for `Table.spendNow`. */
  readonly leanMeter: Meter | undefined;
}

export function readCall(config: Config, method: Method, options: CallOptions = {}): UserCall {
  checkOptions(options, method.options, method.name, CODE);
  const { tier, label, partial = false } = options;
  const plan = readPlan(config, tier, options.limits);
  if (method.mode === CONSUME && plan.hasConcurrency) throw needsPermitError();
  const cost = options.cost === undefined ? DEFAULT_COST : readCallCost(config, plan, options.cost);
  if (checkBoolean(partial, 'partial', CODE) && cost.byLimit !== undefined) {
    throw new HeadgateError(CODE, 'partial needs a numeric cost, but the cost is by name. Drop one or the other.');
  }
  if (label !== undefined && (typeof label !== 'string' || label.length > MAX_LABEL_LENGTH)) {
    throw new HeadgateError(CODE, `label must be a string of at most 1,024 characters, but is ${kindOnly(label)}.`);
  }
  const headroom = options.headroom === undefined ? 0 : checkHeadroom(options.headroom, CODE);
  const isPlain = plan.meters.length === 1 && cost.units > 0 && cost.byLimit === undefined && label === undefined;
  return {
    plan,
    mode: method.mode,
    cost,
    isPartial: partial,
    headroom,
    isShadow: config.isShadow,
    blockForMs: method.blocks ? config.blockForMs : 0,
    growth: config.growth,
    label,
    tier: config.allowsUnknownTier && !config.tiers.has(tier as string) ? undefined : tier,
    // A shadow call's outcome has to be looked at.
    leanMeter: isPlain && headroom === 0 && !config.isShadow ? plan.meters[0] : undefined,
  };
}

function readCallCost(config: Config, plan: Plan, cost: unknown): Cost {
  return typeof cost === 'number' ? numericCost(cost) : readCost(cost, hasLimitNamed.bind(undefined, config, plan));
}

const numericCost = (cost: unknown): Cost => ({ units: checkCount(cost, 'cost', CODE), byLimit: undefined });

export function hasLimitNamed(config: Config, plan: Plan, name: string): boolean {
  return config.limitNames.has(name) || plan.meters.some((meter) => meter.name === name);
}

export function readCost(cost: unknown, isLimitName: (name: string) => boolean): Cost {
  if (!isRecord(cost)) return numericCost(cost);
  const byLimit = new Map<string, number>();
  for (const name of Object.keys(cost)) {
    if (!isLimitName(name)) {
      const advice = "Use a name from the limits, as in limits: { tokens: '10k/min' } with cost: { tokens: 500 }.";
      throw new HeadgateError(CODE, `cost names ${describe(name)}, but no limit has that name. ${advice}`);
    }
    byLimit.set(name, checkCount(cost[name], `cost.${name}`, CODE));
  }
  return { units: DEFAULT_COST.units, byLimit };
}

/** A cost from `readCost`, as it was written. */
export function writtenCost({ units, byLimit }: Cost): WrittenCost {
  return byLimit === undefined ? units : Object.fromEntries(byLimit);
}

/** The call's limits, or else its tier's, or else the limiter's. */
export function readPlan(config: Config, tier: unknown, limits: unknown): Plan {
  const tierPlan = tier === undefined ? undefined : config.tiers.get(tier as string);
  if (tier !== undefined && tierPlan === undefined && !(config.allowsUnknownTier && isTierLike(tier))) {
    const advice = config.tiers.size > 0 ? `Use one of ${tierList(config)}` : 'Give createLimiter its tiers';
    throw new HeadgateError(
      CODE,
      `tier is ${describe(tier)}, which is unknown. ${advice}, or set onUnknownTier: 'default'.`,
    );
  }
  const plan = limits === undefined ? (tierPlan ?? config.plan) : planOf(limits);
  if (plan !== undefined) return plan;
  throw new HeadgateError(
    CODE,
    `This limiter has only tiers, so a call must name one. Pass tier: one of ${tierList(config)}.`,
  );
}

// A database gives null for a user with no plan; a promise or an object is a mistake.
const isTierLike = (tier: unknown): boolean => typeof tier === 'string' || tier === null;
const tierList = (config: Config): string => [...config.tiers.keys()].map(describe).join(', ');

const plansByRate = new Map<string, Plan>();

export function planOf(limits: unknown): Plan {
  if (typeof limits !== 'string') return new Plan(resolveLimits(limits, CODE));
  let plan = plansByRate.get(limits);
  if (plan === undefined) {
    plan = new Plan(resolveLimits(limits, CODE));
    if (plansByRate.size === MAX_CACHED_RATES) plansByRate.clear();
    plansByRate.set(limits, plan);
  }
  return plan;
}

export function needsPermitError(): HeadgateError {
  return new HeadgateError(
    CODE,
    'A concurrency limit applies to this call, and its slot must be released. Use tryAcquire, acquire or run in place of tryConsume.',
  );
}

export function tooManyLimitsError(): HeadgateError {
  return new HeadgateError(
    CODE,
    `This key has usage under ${MAX_OTHER_LIMITS} other limits, which is the most that it keeps. Each period and name ` +
      'counts apart, so choose limits from a fixed set, and vary only their counts.',
  );
}
