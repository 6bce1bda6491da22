import type { Cost, Decision, Duration, Key, Limiter, LimiterOptions, Limits } from '../../index.ts';
import type { LimitNames } from '../../limiter/types.ts';
import type { NoInfer } from '../../limits/inference.ts';
import type { Policy } from './policy.ts';

// Throughout, `Args` is what a framework passes to its handlers, such as `[req, res]`.

export type Awaitable<T> = T | PromiseLike<T>;

/** A value, or a function that finds it for each request. */
export type PerRequest<Args extends unknown[], T> = T | ((...args: Args) => Awaitable<T | undefined>) | undefined;

export type Tiers = Record<string, Limits>;

// biome-ignore lint/suspicious/noExplicitAny: `string` would refuse a limiter with tiers from the other build's types.
type AnyLimiter = Limiter<any, any>;

export type HeaderStyle = 'draft-6' | 'draft-7' | 'draft-8' | 'legacy';

/** Whose request it is, what it costs, and the limits: a `limiter`, or `createLimiter`'s own options. */
export interface RuleOptions<
  Args extends unknown[],
  Tier extends string = string,
  Name extends string = string,
  L extends Limits = Limits,
  T extends Tiers = Tiers,
> extends Omit<LimiterOptions<L, T>, 'limits'> {
  /** The limiter to count in, in place of options that make one. */
  limiter?: Limiter<Tier, Name> | (string extends Tier ? AnyLimiter : never) | undefined;
  /** Left out, or returning `undefined`, `null` or `''`: the client's address. */
  key?: ((...args: Args) => Awaitable<Key | null | undefined>) | undefined;
  /** What a request spends: a number, costs by limit name, or a function that gives either. Default: 1. */
  cost?: PerRequest<Args, Cost<NoInfer<Name | LimitNames<L | T[keyof T]>>>>;
  /** One of the tiers, or a function that picks it for a request. */
  tier?: PerRequest<Args, NoInfer<Tier | ([T] extends [never] ? never : keyof T & string)>>;
  /** Such as `'100/min'`, or a function that gives a request's limits. */
  limits?: PerRequest<Args, L>;
  /** A share from 0 to under 1. The request passes only if it leaves that much of every limit for other requests. */
  headroom?: PerRequest<Args, number>;
  /** True lets the request by uncounted. */
  skip?: ((...args: Args) => Awaitable<boolean | undefined>) | undefined;
}

/** What holds for a middleware as a whole, however many rules it has. */
export interface SharedOptions<Args extends unknown[], Refusal = unknown> {
  /** From `loadPolicy` or `parsePolicy`, in place of rules. Its usage is kept in `store`. */
  policy?: Policy | undefined;
  /** What the policy's `value:NAME` reads, by name. Each is called only if a rule that applies needs it. */
  values?: Readonly<Record<string, (...args: Args) => Awaitable<Key | null | undefined>>> | undefined;
  /**
   * Called with the limiter of each of the policy's rules, and of each that a reload makes, as for `instrument`.
   * If it returns a function, that is called when a reload drops the limiter.
   */
  eachLimiter?: ((limiter: Limiter) => unknown) | undefined;
  /** Which responses keep their charge; the others are refunded. Default: `'all'`. */
  count?: 'all' | 'failures' | 'successes' | ((status: number, ...args: Args) => Awaitable<boolean>) | undefined;
  /** Default: `'draft-6'`. */
  headers?: HeaderStyle | readonly HeaderStyle[] | false | undefined;
  /** Writes the refusal in place of the default. */
  onLimited?: ((decision: Decision, ...args: Args) => Refusal) | undefined;
  /** Gives the client's address, where the framework has none. */
  address?: ((...args: Args) => Awaitable<string | null | undefined>) | undefined;
  /** The proxies whose `X-Forwarded-For` entries are believed: how many there are, or their addresses and CIDRs. */
  trustProxy?: number | string | readonly string[] | false | undefined;
  /** IPv6 clients count by subnets of this many bits. Default: 56. */
  ipv6Subnet?: number | undefined;
  /** When a client leaves, its concurrency slot is held until the handler has answered, for at most this long. */
  holdAfterDisconnect?: Duration | undefined;
}

/** One of `rules`. `Source` is inferred from its `limiter` or its `tiers`. */
interface ListedRule<Args extends unknown[], Source> extends Omit<RuleOptions<Args>, 'limiter' | 'tiers' | 'tier'> {
  /** The limiter to count in, in place of options that make one. */
  limiter?: (Source & AnyLimiter) | undefined;
  /** Limits by tier name, such as a plan. A call picks one with `tier`. */
  tiers?: (Source & Tiers) | undefined;
  /** One of the tiers, or a function that picks it for a request. */
  tier?: PerRequest<Args, NoInfer<TiersOf<Source>>>;
}

type TiersOf<Source> = unknown extends Source
  ? string
  : Source extends Limiter<infer Tier, infer _Name>
    ? Tier
    : keyof Source & string;

/** The options of every adapter: one rule, `rules`, or a `policy`. */
export interface Options<
  Args extends unknown[],
  Refusal = unknown,
  Tier extends string = string,
  Name extends string = string,
  L extends Limits = Limits,
  T extends Tiers = Tiers,
  Sources extends readonly unknown[] = readonly unknown[],
> extends RuleOptions<Args, Tier, Name, L, T>,
    SharedOptions<Args, Refusal> {
  /** Several rules, decided as one: a request that any of them refuses spends nothing. */
  rules?: { readonly [Index in keyof Sources]: ListedRule<Args, Sources[Index]> } | undefined;
}

/** A function of an adapter's options that checks their tiers and cost names against the limiter's. */
export type TakesOptions<Args extends unknown[], Result, Refusal = unknown, Otherwise = never> = <
  Tier extends string = never,
  Name extends string = never,
  const L extends Limits = never,
  const T extends Tiers = never,
  Sources extends readonly unknown[] = readonly unknown[],
>(
  options: Options<Args, Refusal, Tier, Name, L, T, Sources> | Otherwise,
) => Result;

export interface HasLimiter {
  /** With several rules or a policy, the first one's. */
  readonly limiter: Limiter;
}
