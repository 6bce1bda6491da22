// What happens to calls that the store could not decide.
import { Plan, shareOf } from '../algorithms/plan.ts';
import { HeadgateError } from '../errors.ts';
import { ALLOWED, type Backend, needOf, type Outcome, PEEK } from '../stores/backend.ts';
import { MemoryStore } from '../stores/memory/index.ts';
import { assumedOutcome, UNAVAILABLE } from './answer.ts';
import type { Core, Part, Ruling } from './core.ts';
import type { StoreErrorPolicy } from './types.ts';

const STRICTEST_FIRST = ['throw', 'deny', 'local', 'allow'] as const;

/** A store rejects with one error for the length of an outage, so each is warned of once. */
const warned = new WeakSet<HeadgateError>();
const localStores = new WeakMap<Backend, MemoryStore>();
const lastShares = new WeakMap<Plan, { key: string; plan: Plan }>();

/** Reports the outage that an error tells of. Any other error is thrown again. */
export function noteFailure(cores: readonly Core[], error: unknown): void {
  if (!(error instanceof HeadgateError) || error.code !== 'STORE_ERROR') throw error;
  for (const core of cores) {
    if (core.isDegraded) continue;
    core.isDegraded = true;
    core.events.emit('degraded', error);
  }
  if (warned.has(error)) return;
  warned.add(error);
  if (cores.some((core) => core.events.isOutageHeard)) return;
  const [{ name, config }] = cores;
  const policy = `onStoreError: '${config.onStoreError ?? 'local'}'`;
  console.warn(`headgate: ${error.message} Limiter '${name}' follows ${policy} until the store answers again.`);
}

export function noteAnswer(core: Core): void {
  if (!core.isDegraded || core.config.store.isDown) return;
  core.isDegraded = false;
  core.events.emit('recovered');
}

/** The strictest policy among the parts. A shadow limiter's counts only if there is no other. */
export function policyOf(parts: readonly Part[]): StoreErrorPolicy {
  const policies = parts
    .filter(({ call }) => !call.isShadow || parts[0].call.isShadow)
    .map(({ core }) => core.config.onStoreError ?? 'local');
  return STRICTEST_FIRST.find((policy) => policies.includes(policy)) as StoreErrorPolicy;
}

export function ruleByPolicy(parts: readonly Part[], policy: StoreErrorPolicy, error: unknown): Ruling {
  if (policy === 'throw') throw error;
  if (policy === 'local') {
    const localParts = parts.map(localPartOf);
    return { parts: localParts, outcomes: localStoreOf(parts[0].core).decide(localParts), by: 'local' };
  }
  const outcomes = parts.map(({ call }): Outcome => {
    const outcome = assumedOutcome(call.plan, policy === 'allow' ? ALLOWED : UNAVAILABLE);
    if (policy === 'allow' && call.mode !== PEEK) outcome.granted = call.cost;
    return outcome;
  });
  return { parts, outcomes, by: 'nobody' };
}

function localStoreOf({ config: { store } }: Core): MemoryStore {
  if (!localStores.has(store)) localStores.set(store, new MemoryStore(store.clock));
  return localStores.get(store) as MemoryStore;
}

function localPartOf(part: Part): Part {
  const { core, call } = part;
  const { instances } = core.config.store;
  const table = localStoreOf(core).table(core.config.name);
  if (instances === 1) return { ...part, table };
  const needs = call.plan.meters.map((meter) => needOf(meter, call, call.plan));
  const key = `${instances}:${needs}`;
  let share = lastShares.get(call.plan);
  if (share?.key !== key) {
    const limits = call.plan.limits.map(({ name, limit }, index) => ({
      name,
      limit: shareOf(limit, instances, needs[index]),
    }));
    share = { key, plan: new Plan(limits) };
    lastShares.set(call.plan, share);
  }
  return { ...part, table, call: { ...call, plan: share.plan } };
}
