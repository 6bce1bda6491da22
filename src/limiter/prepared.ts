// For a caller that makes the same few calls over and over, as a policy does: their options are read once.

import type { Key } from '../limits/types.ts';
import type { MaybePromise } from '../stores/backend.ts';
import { ACQUIRE_ENTRY, type UserCall } from './call.ts';
import { CORE, type Core, UserEntry } from './core.ts';
import { decide } from './decide.ts';
import { forgetLimiters } from './shadow.ts';
import type { CallOptions, Limiter, Permit } from './types.ts';

export interface PreparedCall {
  readonly core: Core;
  readonly call: UserCall;
}

export interface PreparedEntry {
  readonly prepared: PreparedCall;
  readonly key: Key;
}

const coreOf = (limiter: Limiter): Core => (limiter as Limiter & { [CORE]: Core })[CORE];

export function prepareCall(limiter: Limiter, options: CallOptions): PreparedCall {
  const core = coreOf(limiter);
  return { core, call: core.readCall(ACQUIRE_ENTRY, options) };
}

/** As `tryAcquireAll`, for limiters that are known to share a store. */
export function acquirePrepared(entries: readonly PreparedEntry[]): MaybePromise<Permit> {
  const read = entries.map(({ prepared: { core, call }, key }) => new UserEntry(core, key, call));
  return decide(read) as MaybePromise<Permit>;
}

/** For a limiter that another of its name is about to replace, which may be a shadow one. */
export function forgetEnforcedLimits(limiter: Limiter): void {
  forgetLimiters(coreOf(limiter).table);
}
