import type { Decision, LimitStatus, Reason } from '../decision.ts';
import type { HeadgateError } from '../errors.ts';
import type { NoInfer } from '../limits/inference.ts';
import type { CalendarUnit, CalendarWindow, Duration, Key, Limit, Limits } from '../limits/types.ts';
import type { HistoryEntry } from '../rules/history.ts';
import type { Store } from '../stores/types.ts';

declare global {
  // Lets these types compile in programs whose `lib` predates `await using`.
  interface SymbolConstructor {
    readonly asyncDispose: unique symbol;
  }
}

/** A number for every limit, or numbers by limit name. */
export type Cost<Name extends string = string> = number | { readonly [N in Name]?: number };

/** The names in a record of limits. Limits in any other form are named at run time. */
export type LimitNames<L> = L extends string | readonly unknown[] | { readonly algorithm: string }
  ? L extends 'unlimited'
    ? never
    : `${number}${'ms' | 's' | 'm' | 'h' | 'd'}` | 'concurrency' | CalendarUnit
  : Extract<keyof L, string>;

export type StoreErrorPolicy = 'local' | 'allow' | 'deny' | 'throw';

/** The options of `createLimiter`. */
export interface LimiterOptions<L extends Limits = Limits, T extends Record<string, Limits> = Record<string, Limits>> {
  /** What applies when a call names no tier. Required unless there are `tiers`. */
  limits?: L | undefined;
  /** Limits by tier name, such as a plan. A call picks one with `tier`. */
  tiers?: T | undefined;
  /** `'default'` applies `limits` to a tier that is not in `tiers`. Default: `'throw'`. */
  onUnknownTier?: 'throw' | 'default' | undefined;
  /** Default: a `memoryStore()` of its own. */
  store?: Store | undefined;
  /** Limiters with one name on one store share usage. Required on all but the memory store. */
  name?: string | undefined;
  /** A `limited` refusal also blocks the key this long. With a list, each strike takes the next length. */
  blockFor?: Duration | readonly Duration[] | undefined;
  /** With a list in `blockFor`, strikes are forgotten this long after the latest block ends. Default: 1 day. */
  forgetAfter?: Duration | undefined;
  /** How calls are decided while the store is down. Default: `'local'`. */
  onStoreError?: StoreErrorPolicy | undefined;
  /** Count and report as usual, but refuse nothing. */
  shadow?: boolean | undefined;
}

/** The options of a call that decides. */
export interface CallOptions<Tier extends string = string, Name extends string = string, L = Limits> {
  /** Default: 1. By name, limits left out cost 1. */
  cost?: Cost<Name> | undefined;
  /** One of the limiter's `tiers`. */
  tier?: Tier | undefined;
  /** Limits for this call, in place of the tier's. Stored limits still win. */
  limits?: L | undefined;
  /** Kept with the entry in a sliding log. */
  label?: string | undefined;
  /** Grant as much of a numeric cost as every limit has left. */
  partial?: boolean | undefined;
  /** A share from 0 to under 1. The call passes only if it leaves that much of every limit for other calls. */
  headroom?: number | undefined;
}

export interface WaitOptions {
  /** Reject as soon as the wait is known to be longer. Default: wait for as long as it takes. */
  maxWait?: Duration | undefined;
  /** Ends the wait, with the signal's reason. Nothing is spent. */
  signal?: AbortSignal | undefined;
  /** Higher goes first, within this process. Default: 0. */
  priority?: number | undefined;
  /** Such as a tenant. At one priority groups take turns, a call each. Calls with none are one group. */
  group?: string | number | undefined;
}

/** The options of `acquire` and `run`. */
export interface AcquireOptions<Tier extends string = string, Name extends string = string, L = Limits>
  extends CallOptions<Tier, Name, L>,
    WaitOptions {}

export interface SetLimitsOptions {
  /** How long they apply. Default: until they are cleared or replaced. */
  ttl?: Duration | undefined;
  /** Override only the limits named, and keep the rest of whatever applies. */
  merge?: boolean | undefined;
}

export interface HistoryOptions<Tier extends string = string> {
  /** The tier whose sliding log to read. A store does not know a key's tier. */
  tier?: Tier | undefined;
  /** The limits whose sliding log to read, in place of a tier's. */
  limits?: Limits | undefined;
  /** The most entries to return. Default: all. */
  max?: number | undefined;
  /** How many of the newest entries to pass over. */
  offset?: number | undefined;
}

export interface InspectOptions<Tier extends string = string> {
  /** The tier whose limits to show usage under. A store does not know a key's tier. */
  tier?: Tier | undefined;
  /** The limits to show usage under, in place of the tier's. Stored limits still win. */
  limits?: Limits | undefined;
}

export type KeyState = 'all' | 'blocked' | 'limited' | 'custom';

export interface ListOptions<Tier extends string = string> extends InspectOptions<Tier> {
  /** `'limited'`: a call of cost 1 would be refused now. `'custom'`: it has stored limits. Default: `'all'`. */
  state?: KeyState | undefined;
}

/** Where one key stands. */
export interface Inspection {
  /** Works in any method. Where the store holds only a digest (`keySecret`, a long key), `list` gives an opaque value. */
  readonly key: Key;
  /** For people to read. It holds the key's own text, so escape it as you would that. */
  readonly label: string;
  /** As in a decision. */
  readonly limits: readonly LimitStatus[];
  /** 0 if it is not blocked, and `Infinity` if it is until lifted. */
  readonly blockedForMs: number;
  /** How far along a list in `blockFor` it is. */
  readonly strikes: number;
  /** As from `getLimits`. */
  readonly storedLimits: Record<string, Limit | CalendarWindow | 'unlimited'> | undefined;
  /** Until the first of them ends: `Infinity` with no `ttl`, and `undefined` with no stored limits. */
  readonly storedLimitsForMs: number | undefined;
}

/**
 * A decision whose charge can be corrected. Its methods do nothing if it was refused, and never reject in an outage.
 */
export interface Permit<Name extends string = string> extends Decision {
  /** Corrects the charge to what the work really cost, and releases. */
  settle(cost: Cost<Name>): Promise<void>;
  /** Gives everything back, and releases. Only the first `settle` or `refund` counts. */
  refund(): Promise<void>;
  /** Frees the concurrency slot. */
  release(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/** The call that a `'decision'` event is about. */
export interface DecisionContext {
  readonly key: Key;
  /** The tier that applied: `undefined` if the call named none, or an unknown one. */
  readonly tier: string | undefined;
  readonly cost: Cost;
  /** Why this entry was refused, or in shadow would have been: `undefined` if it alone would have passed. */
  readonly reason?: Reason | undefined;
}

export interface LimiterEvents {
  decision: (decision: Decision, context: DecisionContext) => unknown;
  degraded: (error: HeadgateError) => unknown;
  recovered: () => unknown;
}

/** The names that a call's cost may use: the limiter's, and those of the call's own limits. */
type CostNames<Name extends string, L> = Name | NoInfer<LimitNames<L>>;

/** Decides calls by key. Made by `createLimiter`. */
export interface Limiter<Tier extends string = string, Name extends string = string> {
  /** `'default'` if none was given. */
  readonly name: string;
  /** Whether it only counts and reports, and refuses nothing. */
  readonly shadow: boolean;

  /** Decides and spends. A refusal is a value, and spends nothing. */
  tryConsume<const L extends Limits = never>(
    key: Key,
    options?: CallOptions<Tier, CostNames<Name, L>, L>,
  ): Promise<Decision>;
  /** `tryConsume` with no promise, on the memory store. */
  tryConsumeSync<const L extends Limits = never>(
    key: Key,
    options?: CallOptions<Tier, CostNames<Name, L>, L>,
  ): Decision;
  /** Whether that call would pass, and what is left now. Changes nothing. */
  peek<const L extends Limits = never>(key: Key, options?: CallOptions<Tier, CostNames<Name, L>, L>): Promise<Decision>;

  /** Decides like `tryConsume`, and returns a permit to settle, refund or release. */
  tryAcquire<const L extends Limits = never>(
    key: Key,
    options?: CallOptions<Tier, CostNames<Name, L>, L>,
  ): Promise<Permit<CostNames<Name, L>>>;
  /** Waits its turn for an allowed permit. */
  acquire<const L extends Limits = never>(
    key: Key,
    options?: AcquireOptions<Tier, CostNames<Name, L>, L>,
  ): Promise<Permit<CostNames<Name, L>>>;
  /** Acquires, runs `work`, releases, and returns the result. */
  run<Result, const L extends Limits = never>(
    key: Key,
    work: (permit: Permit<CostNames<Name, L>>) => Result,
    options?: AcquireOptions<Tier, CostNames<Name, L>, L>,
  ): Promise<Awaited<Result>>;

  /** Forgets the key's usage and strikes, and lifts its block. Stored limits stay. */
  reset(key: Key): Promise<void>;
  /** Refuses the key for that long; `Infinity` is until lifted. A shorter block never cuts a longer one. */
  block(key: Key, duration: Duration): Promise<void>;
  /** Lifts the key's block. Its usage and strikes stay. */
  unblock(key: Key): Promise<void>;

  /** Gives the key limits of its own, for every process on the store: in place of all others, unless `merge`. */
  setLimits(key: Key, limits: Limits, options?: SetLimitsOptions): Promise<void>;
  /** All that is stored, by name. That may hold calendar windows and `'unlimited'`: `inspect` has the type for those. */
  getLimits(key: Key): Promise<Record<string, Limit> | undefined>;
  /** Removes the key's stored limits, merged ones too. */
  clearLimits(key: Key): Promise<void>;

  /** The key's usage, block, strikes and stored limits. Changes nothing, and rejects while the store is down. */
  inspect(key: Key, options?: InspectOptions<Tier>): Promise<Inspection>;
  /**
   * Inspects each key that has any of those, once, in no order. It reads a few at a time as you iterate, and may leave
   * out keys that come or go meanwhile. If the store fails on the way, the loop throws `STORE_ERROR`.
   */
  list(options?: ListOptions<Tier>): AsyncIterable<Inspection>;

  /** The sliding log's live entries, newest first. With several logs, the longest. */
  history(key: Key, options?: HistoryOptions<Tier>): Promise<HistoryEntry[]>;

  /** Returns the function that unsubscribes. A listener that throws changes no decision. */
  on<Event extends keyof LimiterEvents>(event: Event, listener: LimiterEvents[Event]): () => void;
}

/** One part of a `tryConsumeAll`, `tryAcquireAll` or `acquireAll` decision. */
export interface Entry<Tier extends string = string, Name extends string = string>
  extends Omit<CallOptions<NoInfer<Tier>, NoInfer<Name>>, 'partial'> {
  /** The limiter that this entry counts in. All of a decision's share a store, or are all in memory. */
  limiter: Limiter<Tier, Name>;
  /** Whose usage it counts against. */
  key: Key;
}
