// The gate of a middleware that was given a policy in place of rules.

import { holdsPlace } from '../../decision.ts';
import { createLimiter, type Limiter } from '../../index.ts';
import { describe, isRecord } from '../../limits/check.ts';
import { PendingAnswer, parseHold } from './answer.ts';
import { createClientFinder, type Origin } from './client-address.ts';
import type { Admission, Gate, GateOptions } from './gate.ts';
import { checkFunction, configError, firstSet, isThenable, RULE_OPTIONS } from './options.ts';
import { ENFORCE, type Enforceable, type PolicyEntry, type PolicyRequest } from './policy.ts';
import type { SharedOptions } from './types.ts';

interface PolicyAdmission extends Admission {
  readonly entries: readonly PolicyEntry[];
}

const POLICY_OWN = [...RULE_OPTIONS.filter((name) => name !== 'store' && name !== 'skip'), 'rules', 'count'] as const;

export function createPolicyGate<Args extends unknown[]>(options: GateOptions<Args>, origin: Origin<Args>): Gate<Args> {
  const { store, headers, ipv6Subnet, skip, eachLimiter } = options;
  const misplaced = firstSet(options, POLICY_OWN);
  if (misplaced) throw configError(`${misplaced} cannot go beside policy. Put it in the policy's rules.`);
  checkFunction(skip, 'skip', '(request) => isInternal(request)');
  checkFunction(eachLimiter, 'eachLimiter', '(limiter) => instrument(limiter)');
  const values = readValues(options.values);
  const holdMs = parseHold(options.holdAfterDisconnect);
  const findClient = createClientFinder(options, origin);
  const valueNames = [...values.keys()];
  const enforcer = enforceable(options.policy)[ENFORCE]({ store, headers, ipv6Subnet, valueNames, eachLimiter });
  let standIn: Limiter | undefined;

  function requestOf(args: Args, address: string | undefined): PolicyRequest {
    const { method, target, host, header } = origin.sent(args);
    return { method, target, host, address, header, value: (name) => values.get(name)?.(...args) };
  }

  const denies = async (args: Args) => enforcer.denies(requestOf(args, await findClient(args)));

  async function decide(args: Args): Promise<PolicyAdmission | 'denied' | undefined> {
    if (skip !== undefined && (await skip(...args))) return (await denies(args)) ? 'denied' : undefined;
    const client = findClient(args);
    const judged = enforcer.judge(requestOf(args, isThenable(client) ? await client : client));
    const entries = isThenable(judged) ? await judged : judged;
    if (entries === 'denied') return entries;
    if (entries === 'exempt' || entries.length === 0) return undefined;
    const acquired = enforcer.acquire(entries);
    const permit = isThenable(acquired) ? await acquired : acquired;
    return {
      permit,
      entries,
      firstEntry: entries[0],
      report: enforcer.report(entries, permit),
      answer: holdMs > 0 && permit.allowed && holdsPlace(permit) ? new PendingAnswer(holdMs) : undefined,
    };
  }

  return {
    rules: [],
    skip,
    routeCost: undefined,
    // Any reload may bring a rule that does.
    mayRefund: true,
    get limiter() {
      if (enforcer.limiters.length > 0) return enforcer.limiters[0];
      standIn ??= createLimiter({ limits: 'unlimited' });
      return standIn;
    },
    onLimited: options.onLimited,
    callsFunctions: values.size > 0 || skip !== undefined || options.address !== undefined,
    needsEnding: ({ entries, permit }: PolicyAdmission) => enforcer.mayRefund(entries) || holdsPlace(permit),
    async finish({ entries, permit, answer }: PolicyAdmission, status) {
      if (answer !== undefined && status === undefined) await answer.wait();
      await enforcer.finish(entries, permit, status);
    },
    decide,
    denies,
  };
}

function enforceable(policy: unknown): Enforceable {
  if (typeof (policy as Partial<Enforceable> | null)?.[ENFORCE] === 'function') return policy as Enforceable;
  const got = typeof policy === 'string' ? 'a string' : describe(policy);
  throw configError(
    `policy is ${got}. Write policy: loadPolicy('headgate.yaml'), or parsePolicy(textOrObject), from 'headgate/policy'.`,
  );
}

function readValues<Args extends unknown[]>(values: SharedOptions<Args>['values'] = {}) {
  const example = '(request) => planOf(request)';
  if (!isRecord(values)) throw configError(`values is ${describe(values)}. Write values: { plan: ${example} }.`);
  for (const [name, value] of Object.entries(values)) {
    if (typeof value !== 'function') throw configError(`values.${name} must be a function. Write ${name}: ${example}.`);
  }
  return new Map(Object.entries(values));
}
