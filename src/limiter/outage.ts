// What happens to calls that the store could not decide.

import { Plan, shareOf } from '../algorithms/plan.ts';
import { HeadgateError } from '../errors.ts';
import { ALLOWED, type Outcome, PEEK, UNAVAILABLE } from '../rules/call.ts';
import { leastCostTo, sumOfCosts } from '../rules/cost.ts';
import type { Backend } from '../stores/backend.ts';
import { MemoryStore } from '../stores/memory/index.ts';
import { isRecordError } from '../stores/record-error.ts';
import { warnOnce } from '../warn.ts';
import type { Core, Ruling, UserEntry } from './core.ts';
import { assumedOutcome } from './figures.ts';
import type { StoreErrorPolicy } from './types.ts';

const STRICTEST_FIRST = ['throw', 'deny', 'local', 'allow'] as const;

/** A store rejects with one error for the length of an outage, so each is warned of once. */
const warned = new WeakSet<HeadgateError>();
const localStores = new WeakMap<Backend, MemoryStore>();
const lastShares = new WeakMap<Plan, { key: string; plan: Plan }>();

/** Reports the outage that an error tells of. Any other error is thrown again. */
export function noteFailure(cores: readonly Core[], error: unknown): void {
  if (!(error instanceof HeadgateError) || error.code !== 'STORE_ERROR') throw error;
  const [{ name, config }] = cores;
  const policy = `onStoreError: '${config.onStoreError ?? 'local'}'`;
  if (isRecordError(error)) {
    warnOnce(`${name} ${error.message}`, `${error.message} For that key, limiter '${name}' follows ${policy}.`);
    return;
  }
  for (const core of cores) {
    if (core.isDegraded) continue;
    core.isDegraded = true;
    core.events.emit('degraded', error);
  }
  if (warned.has(error)) return;
  warned.add(error);
  if (cores.some((core) => core.events.isOutageHeard)) return;
  const meanwhile = `Limiter '${name}' follows ${policy} until the store answers again.`;
  const waiters = config.onStoreError === undefined ? ' Calls to acquire and run wait for it.' : '';
  console.warn(`headgate: ${error.message} ${meanwhile}${waiters}`);
}

export function noteAnswer(core: Core): void {
  if (!core.isDegraded || core.config.store.isDown) return;
  core.isDegraded = false;
  core.events.emit('recovered');
}

/** The strictest policy among the entries. A shadow limiter's counts only if there is no other. */
export function policyOf(entries: readonly UserEntry[], byDefault: StoreErrorPolicy = 'local'): StoreErrorPolicy {
  const policies = entries
    .filter(({ call }) => !call.isShadow || entries[0].call.isShadow)
    .map(({ core }) => core.config.onStoreError ?? byDefault);
  return STRICTEST_FIRST.find((policy) => policies.includes(policy)) as StoreErrorPolicy;
}

export function ruleByPolicy(entries: readonly UserEntry[], policy: StoreErrorPolicy, error: unknown): Ruling {
  if (policy === 'throw') throw error;
  if (policy === 'local') {
    const localEntries = entries.map(localEntryOf);
    return { entries: localEntries, outcomes: localStoreOf(entries[0].core).decide(localEntries), by: 'local' };
  }
  const outcomes = entries.map(({ core, call }): Outcome => {
    const outcome = assumedOutcome(call.plan, policy === 'allow' ? ALLOWED : UNAVAILABLE, core.config.store.clock);
    if (policy === 'allow' && call.mode !== PEEK) outcome.granted = call.cost.units;
    return outcome;
  });
  return { entries, outcomes, by: 'nobody' };
}

function localStoreOf({ config: { store } }: Core): MemoryStore {
  if (!localStores.has(store)) localStores.set(store, new MemoryStore({ clock: store.clock, perProcess: true }));
  return localStores.get(store) as MemoryStore;
}

function localEntryOf(entry: UserEntry): UserEntry {
  const { core, call } = entry;
  const { instances } = core.config.store;
  const table = localStoreOf(core).table(core.config.name);
  if (instances === 1) return { ...entry, table };
  // The least share in which the call fits beside its headroom of that share.
  const needs = call.plan.meters.map((meter) => Math.ceil(leastCostTo(meter, call) / (1 - call.headroom)));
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
  const cost = call.cost.byLimit === undefined ? call.cost : sumOfCosts([call], share.plan);
  return { ...entry, table, call: { ...call, plan: share.plan, cost } };
}
