import type { Decision, Reason } from '../decision.ts';
import { keyText } from '../limits/key.ts';
import type { Key } from '../limits/types.ts';
import type { Outcome } from '../rules/call.ts';
import type { Entry, Table } from '../stores/backend.ts';
import { type Method, readCall, type UserCall, writtenCost } from './call.ts';
import type { Config } from './config.ts';
import { Events } from './events.ts';
import { noteLimiter } from './shadow.ts';
import type { CallOptions } from './types.ts';

/** Where a limiter keeps its core. A registered symbol, so that both builds of the package find it. */
export const CORE: unique symbol = Symbol.for('headgate.core');

/** The state behind one limiter. */
export class Core {
  readonly config: Config;
  readonly name: string;
  readonly table: Table;
  readonly events = new Events();
  /** Whether `'degraded'` has been emitted and `'recovered'` not yet. */
  isDegraded = false;
  waiterCount = 0;
  /** Each method's call with no options, by the method's id. */
  private readonly plainCalls: UserCall[] = [];

  constructor(config: Config) {
    this.config = config;
    this.name = config.name ?? 'default';
    this.table = config.store.table(config.name);
    noteLimiter(this.table, config);
  }

  readCall(method: Method, options: CallOptions | undefined): UserCall {
    if (options !== undefined) return readCall(this.config, method, options);
    this.plainCalls[method.id] ??= readCall(this.config, method);
    return this.plainCalls[method.id];
  }

  readEntry(method: Method, userKey: Key, options: CallOptions | undefined): UserEntry {
    return new UserEntry(this, userKey, this.readCall(method, options));
  }

  /** `reason` is this limiter's own, which in a joint decision may not be the decision's. */
  announce(decision: Decision, key: Key, { tier, cost }: UserCall, reason: Reason | undefined): void {
    if (this.events.decision.length === 0) return;
    this.events.emit('decision', decision, { key, tier, cost: writtenCost(cost), reason });
  }
}

/** An entry, with the limiter and the key that the user gave. */
export class UserEntry implements Entry {
  readonly core: Core;
  readonly table: Table;
  readonly userKey: Key;
  readonly key: string;
  readonly call: UserCall;

  constructor(core: Core, userKey: Key, call: UserCall) {
    this.core = core;
    this.table = core.table;
    this.userKey = userKey;
    this.key = keyText(userKey);
    this.call = call;
  }
}

/** What was decided for some entries, by their store or by the outage policy. */
export interface Ruling {
  /** In an outage these name the local store's tables and shares of the limits. */
  readonly entries: readonly UserEntry[];
  readonly outcomes: readonly (Outcome | undefined)[];
  /** `'nobody'` if the outage policy answered without counting. */
  readonly by: 'store' | 'local' | 'nobody';
}
