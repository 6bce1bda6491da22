// The one interface by which limiters know stores. It is not public.

import type { Gauge, Meter } from '../algorithms/meter.ts';
import type { Plan } from '../algorithms/plan.ts';
import { isDigestText } from '../limits/digest.ts';
import type { Adjustment } from '../rules/adjust.ts';
import type { Call, Outcome } from '../rules/call.ts';
import type { HistoryEntry, HistoryQuery } from '../rules/history.ts';
import type { StoredLimits, StoredPart } from '../rules/record.ts';
import type { Clock, Store } from './types.ts';

export type MaybePromise<T> = T | Promise<T>;

/** A call, and the record that it is on. */
export interface Entry {
  readonly table: Table;
  readonly key: string;
  readonly call: Call;
}

export interface DecideOptions {
  /** For a waiter, which must not be refused on an old answer. */
  readonly skipsDenyCache: boolean;
  /** Decisions that are given the same object reach their last entry's record in the order in which they were made. */
  readonly sequence?: object;
}

/** The records of one limiter name. A store that cannot answer rejects with `STORE_ERROR`. */
export interface Table {
  /** On a store that answers at once and cannot fail. The outcome is reused by the next call. */
  decideNow?(key: string, call: Call): Outcome;
  /**
   * On such a store, the lean path: spends `units` of a key's one limit if that plainly passes. In any other case it
   * changes nothing and gives nothing. The gauge is reused by the next call.
   */
  spendNow?(key: string, meter: Meter, units: number): Gauge | undefined;
  /** Decides calls in order, and stops after the first refusal. It may stop sooner, but not before the first call. */
  decideInTurn(key: string, calls: readonly Call[]): MaybePromise<Outcome[]>;
  /** A store that rejects this for an outage still delivers it, once, when it can; but not a renewal. */
  adjust(key: string, adjustment: Adjustment): MaybePromise<void>;
  reset(key: string): MaybePromise<void>;
  block(key: string, durationMs: number): MaybePromise<void>;
  unblock(key: string): MaybePromise<void>;
  /** No plan clears them. */
  setLimits(key: string, plan: Plan | undefined, ttlMs: number): MaybePromise<void>;
  /** False, with nothing changed, if the key would have too many merges. */
  mergeLimits(key: string, merges: readonly StoredPart[], ttlMs: number): MaybePromise<boolean>;
  getLimits(key: string): MaybePromise<StoredLimits<StoredPart> | undefined>;
  /** `undefined` if the limits in force have no log. */
  history(key: string, query: HistoryQuery): MaybePromise<HistoryEntry[] | undefined>;
  /** What stands for the key in a store that may hold a digest in its place. */
  spell?(key: string): string;
  /** Whether the key has usage under any limit at all. */
  hasUsage(key: string): MaybePromise<boolean>;
  /**
   * Pages of the texts of its keys, or of their digests, each read when it is asked for. They hold every key that is
   * there throughout, and may hold repeats, keys that have ended, and texts that are no key's.
   */
  keys(): Iterable<readonly string[]> | AsyncIterable<readonly string[]>;
}

export interface Backend extends Store {
  readonly clock: Clock | undefined;
  /** Whether other processes see its records. They know a limiter by its name, so it must have one. */
  readonly isShared: boolean;
  /** How many processes share the store, for dividing limits in an outage. */
  readonly instances: number;
  /** Whether any part of the store is known to be down. */
  readonly isDown: boolean;
  /** Whether the user's client is closed for good, so that an outage will not end by itself. */
  readonly isClosed: boolean;
  /** A table with no name is shared with nobody. */
  table(name: string | undefined): Table;
  /** Whether `decide` can take entries of the other store together with its own. */
  canDecideWith(other: Backend): boolean;
  /**
   * Charges every entry or none. Shadow entries come last and refuse only themselves, and no two others have the same
   * record. An entry that was never reached, on Cluster or behind the deny cache, has no outcome.
   */
  decide(entries: readonly Entry[], options?: DecideOptions): MaybePromise<(Outcome | undefined)[]>;
}

/** Whether two entries are on one key, which one of them may name by its digest. */
export function isSameKey({ table, key }: Entry, other: Entry): boolean {
  if (table !== other.table) return false;
  if (table.spell === undefined || isDigestText(key) === isDigestText(other.key)) return key === other.key;
  return table.spell(key) === table.spell(other.key);
}
