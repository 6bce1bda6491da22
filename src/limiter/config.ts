import { Plan } from '../algorithms/plan.ts';
import { HeadgateError } from '../errors.ts';
import { checkBoolean, checkChoice, checkOptions, describe, isRecord } from '../limits/check.ts';
import { resolveLimits } from '../limits/resolve.ts';
import type { Backend } from '../stores/backend.ts';
import { memoryStore } from '../stores/memory/index.ts';
import { type Penalty, readPenalty } from './penalty.ts';
import type { LimiterOptions, StoreErrorPolicy } from './types.ts';

const CODE = 'INVALID_CONFIG';
/** `createLimiter`'s options, bar `limits`, which a middleware's rule takes with or without a `limiter`. */
export const LIMITER_OPTIONS = [
  'tiers',
  'onUnknownTier',
  'store',
  'name',
  'blockFor',
  'forgetAfter',
  'onStoreError',
  'shadow',
] as const;
const OPTIONS = ['limits', ...LIMITER_OPTIONS];
export const MAX_NAME_LENGTH = 256;

/** `createLimiter`'s options, checked. */
export interface Config extends Penalty {
  readonly name: string | undefined;
  readonly store: Backend;
  readonly plan: Plan | undefined;
  readonly tiers: ReadonlyMap<string, Plan>;
  readonly allowsUnknownTier: boolean;
  /** The names of the limits in every tier. */
  readonly limitNames: ReadonlySet<string>;
  readonly onStoreError: StoreErrorPolicy | undefined;
  readonly isShadow: boolean;
}

export function readConfig(options: LimiterOptions): Config {
  checkOptions(options, OPTIONS, 'createLimiter', CODE);
  const { limits, onUnknownTier = 'throw', onStoreError, shadow = false } = options;
  const plan = limits === undefined ? undefined : new Plan(resolveLimits(limits, CODE));
  const tiers = readTiers(options.tiers);
  if (plan === undefined && tiers.size === 0) {
    throw new HeadgateError(CODE, "createLimiter needs limits or tiers. Write, for example, limits: '100/min'.");
  }
  const allowsUnknownTier = checkChoice(onUnknownTier, 'onUnknownTier', ['throw', 'default'], CODE) === 'default';
  if (allowsUnknownTier && plan === undefined) {
    throw new HeadgateError(CODE, "onUnknownTier: 'default' applies limits, but there are none. Add limits.");
  }
  const store = readStore(options.store);
  return {
    name: readName(options.name, store),
    store,
    plan,
    tiers,
    allowsUnknownTier,
    limitNames: new Set([plan, ...tiers.values()].flatMap((each) => each?.meters.map(({ name }) => name) ?? [])),
    ...readPenalty(options),
    onStoreError:
      onStoreError === undefined
        ? undefined
        : checkChoice(onStoreError, 'onStoreError', ['local', 'allow', 'deny', 'throw'], CODE),
    isShadow: checkBoolean(shadow, 'shadow', CODE),
  };
}

function readTiers(tiers: unknown): Map<string, Plan> {
  if (tiers === undefined) return new Map();
  if (!isRecord(tiers)) {
    throw new HeadgateError(CODE, `tiers is ${describe(tiers)}. Write tiers: { free: '100/hour', pro: '1000/hour' }.`);
  }
  return new Map(
    Object.entries(tiers).map(([tier, limits]) => {
      try {
        return [tier, new Plan(resolveLimits(limits, CODE))];
      } catch (error) {
        throw error instanceof HeadgateError
          ? new HeadgateError(CODE, `Tier ${describe(tier)}: ${error.message}`)
          : error;
      }
    }),
  );
}

function readStore(store: unknown = memoryStore()): Backend {
  if (typeof (store as Partial<Backend> | null)?.canDecideWith === 'function') return store as Backend;
  const advice = "Write store: memoryStore(), or store: redisStore({ client }) from 'headgate/redis'.";
  // A string here is most likely a URL, which may hold a password.
  throw new HeadgateError(CODE, `store is ${typeof store === 'string' ? 'a string' : describe(store)}. ${advice}`);
}

function readName(name: unknown, store: Backend): string | undefined {
  if (name === undefined && !store.isShared) return undefined;
  if (typeof name === 'string' && name !== '' && name.length <= MAX_NAME_LENGTH) return name;
  const problem =
    name === undefined
      ? 'A limiter on a shared store needs a name, by which processes share its usage'
      : `name must be a string of 1 to ${MAX_NAME_LENGTH} characters, but is ${describe(name)}`;
  throw new HeadgateError(CODE, `${problem}. Write, for example, name: 'api'.`);
}
